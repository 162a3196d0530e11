package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/cli"
	"example.com/models/internal/modeltest"
	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

// timmsBest returns a pattern for the first lines about one of the images in testdata.
func timmsBest(image, lines int, name string) (pattern string) {
	logits := modeltest.Must(tensor.Values[float32](modeltest.Must(npy.Load("../testdata/logits.npy"))))[image*1000:][:1000]
	for _, logit := range slices.SortedFunc(slices.Values(logits), func(a, b float32) int { return cmp.Compare(b, a) })[:lines] {
		pattern += fmt.Sprintf(` +\d+\.\d%% +%d  %s\n`, slices.Index(logits, logit), name)
	}
	return pattern
}

// JPEG decoders differ, so of that file only the first class must agree.
func TestTheTopFiveAreTimms(t *testing.T) {
	modeltest.File(t, namesRepository, "config.json")
	withoutNames := filepath.Dir(modeltest.File(t, resnet.Repository, "model.safetensors"))
	paths := []string{"../testdata/1-wide.png", "../testdata/4-photo.jpg"}
	for folder, name := range map[string]string{"": `\w.+`, withoutNames: ""} {
		want := "^" + paths[0] + "\n" + timmsBest(0, top, name) + paths[1] + "\n" + timmsBest(3, 1, name) + `(.+\n){4}$`
		var out strings.Builder
		err := run(&out, cli.Settings{Device: device.Host(), DType: tensor.F32, Folder: folder}, paths)
		if err != nil || !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("the error is %v, and the output:\n%s\nwant: %s", err, &out, want)
		}
	}
}

func TestWhatIsNoImageIsRefusedFirst(t *testing.T) {
	err := run(io.Discard, cli.Settings{Folder: t.TempDir()}, []string{"main.go"})
	if err == nil || !strings.Contains(err.Error(), "main.go: it is not a JPEG or a PNG") {
		t.Errorf("the error is %v, want one about the file's format", err)
	}
}
