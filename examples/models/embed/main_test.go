package main

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/models/internal/cli"
	"example.com/models/internal/modeltest"
	"example.com/models/minilm"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

func TestSimilarities(t *testing.T) {
	modeltest.File(t, minilm.Repository, "tokenizer.json")
	folder := filepath.Dir(modeltest.File(t, minilm.Repository, "model.safetensors"))
	// The cosines are those of sentence-transformers.
	want := regexp.MustCompile(`^ 1.000  0.711 -0.048  "A cat sleeps."
 0.711  1.000 -0.06[34]  "The kitten is napping."
-0.048 -0.06[34]  1.000  "Rates rose again."
$`)
	for _, folder := range []string{"", folder} {
		var out strings.Builder
		settings := cli.Settings{Device: device.Host(), DType: tensor.F32, Folder: folder}
		if err := run(&out, settings, []string{"A cat sleeps.", "The kitten is napping.", "Rates rose again."}); err != nil || !want.MatchString(out.String()) {
			t.Errorf("the error is %v, and the output:\n%s\nwant:\n%s", err, &out, want)
		}
	}
}

func TestAnEmptyFolder(t *testing.T) {
	if err := run(io.Discard, cli.Settings{Folder: t.TempDir()}, []string{"text"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the error is %v, want a missing file", err)
	}
}
