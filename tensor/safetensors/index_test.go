package safetensors_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

// inShardFolder moves the test to a folder whose subfolder has two shards, which both hold "y".
func inShardFolder(t *testing.T) (x, y *tensor.Tensor) {
	t.Chdir(t.TempDir())
	x, y = check.Iota[float32](2, 3), check.Iota[int8](5)
	check.OK(t, os.Mkdir("model", 0o700))
	check.OK(t, safetensors.Save("model/1", map[string]*tensor.Tensor{"x": x, "y": x}, map[string]string{"format": "pt", "head": "x"}))
	check.OK(t, safetensors.Save("model/2", map[string]*tensor.Tensor{"y": y, "unlisted": x}, nil))
	return x, y
}

func writeIndex(t *testing.T, text string) string {
	check.OK(t, os.WriteFile("model/index", []byte(text), 0o600))
	return "model/index"
}

func TestShardedModel(t *testing.T) {
	x, y := inShardFolder(t)
	path := writeIndex(t, "\ufeff\r\n"+`{"metadata": {"total_size": 29, "tail": "y"}, "weight_map": {"y": "2", "x": "1"}}`)
	want := map[string]*tensor.Tensor{"x": x, "y": y}
	check.Tensors(t, check.Must(safetensors.Load(path)), want)

	file := check.Must(safetensors.Open(path))
	check.Equal(t, "the names and metadata", fmt.Sprint(file.Names(), file.Metadata()), "[x y] map[format:pt head:x tail:y]")
	check.Tensors(t, map[string]*tensor.Tensor{"x": check.Must(file.Tensor("x")), "y": check.Must(file.Tensor("y"))}, want)
	check.Fails(t, check.ErrOf(file.Tensor("tail")), tensor.ErrArgument, `stored as "y"`)
	check.OK(t, file.Close())
	check.Fails(t, check.ErrOf(file.Tensor("x")), tensor.ErrReleased)
}

func TestATiedWeightsAliasNamesTheStoredTensor(t *testing.T) {
	inShardFolder(t)
	file := check.Must(safetensors.Open("model/1"))
	defer file.Close()
	check.Fails(t, check.ErrOf(file.Tensor("head")), tensor.ErrArgument, `stored as "x"`)
	check.Fails(t, check.ErrOf(file.Tensor("format")), tensor.ErrArgument, "Names lists them")
}

func TestAWrongIndexNamesTheCause(t *testing.T) {
	inShardFolder(t)
	for weights, cause := range map[string]string{
		`{"x": "1", "z": "3"}`: "a shard is missing: open model",
		`{"x": "2"}`:           `does not match the shard 2: it has no tensor "x"`,
		`{"head": "1"}`:        `stored as "x"`,
		`{"x": "../model/1"}`:  "not inside its folder",
		`{"x": "index"}`:       "it is the JSON index",
		`{"x": "1", "x": "2"}`: "appears twice",
		`{"x": 1}`:             "damaged",
		`null`:                 "damaged",
		`{"x": "1"`:            "damaged",
	} {
		path := writeIndex(t, `{"weight_map": `+weights+`}`)
		check.Fails(t, check.ErrOf(safetensors.Load(path)), tensor.ErrArgument, path, cause)
		check.Fails(t, check.ErrOf(safetensors.Open(path)), tensor.ErrArgument, path, cause)
	}
}
