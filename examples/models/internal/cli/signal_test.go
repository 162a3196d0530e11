//go:build unix

package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"example.com/models/internal/modeltest"
)

func TestASignalLeavesNoPartOfADownload(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cache := t.TempDir()
		files := func() []string { return modeltest.Must(filepath.Glob(cache + "/model/*")) }
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Content-Length", "100"); r.Method == http.MethodHead {
				return
			}
			w.(http.Flusher).Flush()
			for len(files()) == 0 && r.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			if err := syscall.Kill(os.Getpid(), signal); err != nil {
				t.Error(err)
			}
			<-r.Context().Done()
		}))
		t.Cleanup(server.Close)
		t.Setenv("HF_ENDPOINT", server.URL)
		t.Setenv("TENON_MODELS_DIR", cache)
		if _, err := (Settings{}).Path("model", "weights"); err == nil || len(files()) > 0 {
			t.Errorf("after %v the error is %v, and the files are %v", signal, err, files())
		}
	}
}
