package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/models/resnet"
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

func TestFlagsMayComeAnywhere(t *testing.T) {
	for line, want := range map[string]string{
		"-weights w help b":     "w float32 [help b]",
		"a -dtype float16 b":    " float16 [a b]",
		"a - b --weights=w":     "w float32 [a - b]",
		"a -- -weights w -- -b": " float32 [a -weights w -- -b]",
	} {
		var got string
		err := command("", func(_ io.Writer, s Settings, args []string) error {
			got = fmt.Sprint(s.Folder, " ", s.DType, args)
			return nil
		}).Run(t.Context(), strings.Fields("embed -device cpu "+line))
		if err != nil || got != want {
			t.Errorf("%q gives %q and %v, want %q", line, got, err, want)
		}
	}
}
