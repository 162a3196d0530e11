package cli

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/models/resnet"
)

// A response with no length can end early and still look whole.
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
		"-device cpu a b":        "cpu: a b",
		"a -device cpu b":        "cpu: a b",
		"a - b --device=cpu":     "cpu: a - b",
		"a -- -device cpu -- -b": ": a -device cpu -- -b",
	} {
		flags := flag.NewFlagSet("", flag.PanicOnError)
		device := flags.String("device", "", "")
		others := parse(flags, strings.Fields(line))
		if got := *device + ": " + strings.Join(others, " "); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}
