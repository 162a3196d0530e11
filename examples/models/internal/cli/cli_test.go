package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

func TestADamagedDownloadSaysHowToMendIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "\x40\x00\x00\x00\x00\x00\x00\x00{")
	}))
	defer server.Close()
	cache := t.TempDir()
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("TENON_MODELS_DIR", cache)
	_, err := Load(Settings{}, resnet.Repository, resnet.New)
	for _, want := range []string{cache, "cut short", "delete it"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}

func TestWeightsMayBeSharded(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(
		safetensors.Save("shard", map[string]*tensor.Tensor{"w": tensor.Scalar(1.5)}, nil),
		os.WriteFile("model.safetensors.index.json", []byte(`{"weight_map": {"w": "shard"}}`), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	build := func(file map[string]*tensor.Tensor, _ *device.Device, _ tensor.DType) (*tensor.Tensor, error) {
		return file["w"], nil
	}
	for _, weights := range []string{".", "model.safetensors.index.json", "shard"} {
		var w *tensor.Tensor
		err := command("", Extras{}, func(_ io.Writer, s Settings, _ []string) (err error) {
			w, err = Load(s, "", build)
			return err
		}).Run(t.Context(), []string{"embed", "-device", "cpu", "-weights", weights, "text"})
		if err != nil || w.String() != "1.5" {
			t.Errorf("-weights %s gives %v and %v, want 1.5", weights, w, err)
		}
	}
}

func TestFlagsMayComeAnywhere(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("w", 0o700); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"-weights w help b":     "w float32 [help b]",
		"a -dtype float16 b":    " float16 [a b]",
		"a - b --weights=w":     "w float32 [a - b]",
		"a -- -weights w -- -b": " float32 [a -weights w -- -b]",
	} {
		var got string
		err := command("", Extras{}, func(_ io.Writer, s Settings, args []string) error {
			got = fmt.Sprint(s.Folder, " ", s.DType, args)
			return nil
		}).Run(t.Context(), strings.Fields("embed -device cpu "+line))
		if err != nil || got != want {
			t.Errorf("%q gives %q and %v, want %q", line, got, err, want)
		}
	}
}
