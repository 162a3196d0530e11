package models

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/modeltest"
	"example.com/models/minilm"
	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

// These tests use the real weights. What they expect comes from testdata/reference.py.

type sentence struct {
	Text   string
	Tokens []int32
}

func readSentences() (sentences []sentence) {
	return must(sentences, json.Unmarshal(must(os.ReadFile("testdata/sentences.json")), &sentences))
}

func TestTokensArePythons(t *testing.T) {
	tokenizer := must(minilm.LoadTokenizer(modeltest.File(t, minilm.Repository, "tokenizer.json")))
	for _, s := range readSentences() {
		if got := tokenizer.Encode(s.Text); !slices.Equal(got, s.Tokens) {
			t.Errorf("%.60q gives %v, want %v", s.Text, got, s.Tokens)
		}
	}
	for text, want := range map[string]int{"\xff\xfe": 2, strings.Repeat("a", 1<<18): 3, strings.Repeat("中,", 1<<16): minilm.MaxTokens} {
		if got := len(tokenizer.Encode(text)); got != want {
			t.Errorf("%.10q gives %d tokens, want %d", text, got, want)
		}
	}
}

func TestEmbeddingsAreThoseOfSentenceTransformers(t *testing.T) {
	file := must(safetensors.Load(modeltest.File(t, minilm.Repository, "model.safetensors")))
	want := must(npy.Load("testdata/embeddings.npy"))
	var sentences [][]int32
	for _, s := range readSentences()[:want.Dim(0)] {
		sentences = append(sentences, s.Tokens)
	}
	longest := len(sentences) - 1
	try := func(t *testing.T, d *device.Device, dt tensor.DType, tolerance float64) {
		model := must(minilm.New(file, d, dt))
		defer model.Close()
		wantClose(t, "a padded batch in "+dt.String(), must(model.Embed(sentences[:longest])), must(want.Narrow(0, 0, longest)), tolerance)
		for _, i := range []int{1, longest} {
			if i != longest || !isEmulated(d) {
				wantClose(t, "one sentence in "+dt.String(), must(model.Embed(sentences[i:i+1])), must(want.Narrow(0, i, 1)), tolerance)
			}
		}
	}
	modeltest.On(t, everywhere, func(t *testing.T, d *device.Device) { try(t, d, tensor.F32, embeddingTolerance) })
	for dt, tolerance := range map[tensor.DType]float64{tensor.F64: 1e-5, tensor.F16: 2e-3, tensor.BF16: 1e-2} {
		try(t, device.Host(), dt, tolerance)
	}
}

func TestLogitsAreTimms(t *testing.T) {
	file := must(safetensors.Load(modeltest.File(t, resnet.Repository, "model.safetensors")))
	logits := must(npy.Load("testdata/logits.npy"))
	var images []*tensor.Tensor
	for _, path := range must(filepath.Glob("testdata/[0-9]-*.png")) {
		images = append(images, must(resnet.Preprocess(must(resnet.LoadImage(path)))))
	}
	try := func(t *testing.T, d *device.Device, dt tensor.DType, count int, tolerance float64) {
		model := must(resnet.New(file, d, dt))
		defer model.Close()
		got := must(model.Logits(must(ops.Concat(images[:count], 0))))
		wantClose(t, "logits in "+dt.String(), got, must(logits.Narrow(0, 0, count)), tolerance)
	}
	modeltest.On(t, everywhere, func(t *testing.T, d *device.Device) { try(t, d, tensor.F32, len(images), logitTolerance) })
	for dt, tolerance := range map[tensor.DType]float64{tensor.F64: 1e-4, tensor.F16: 0.05, tensor.BF16: 0.4} {
		try(t, device.Host(), dt, 1, tolerance)
	}
}
