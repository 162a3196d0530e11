package hub

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var content = strings.Repeat("weights ", 40_000)

// serve makes a server the endpoint, and a new folder the cache. It returns a function that counts the cache's files.
func serve(t *testing.T, handler http.HandlerFunc) (files func() int) {
	server, cache := httptest.NewServer(handler), t.TempDir()
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("TENON_MODELS_DIR", cache)
	return func() (count int) {
		if err := filepath.WalkDir(cache, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				count++
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
		return count
	}
}

func send(w http.ResponseWriter, part string) {
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = io.WriteString(w, part)
}

func wantContent(t *testing.T, progress io.Writer) {
	path, err := Fetch(t.Context(), "owner/model", "model.bin", progress)
	if got, _ := os.ReadFile(path); err != nil || string(got) != content {
		t.Errorf("the file has %d bytes (error: %v), want %d", len(got), err, len(content))
	}
}

func TestAFileIsDownloadedOnce(t *testing.T) {
	var downloads atomic.Int32
	files := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/owner/model/resolve/main/model.bin":
			http.Redirect(w, r, "/blob", http.StatusFound)
		case "/blob":
			downloads.Add(1)
			send(w, content)
		default:
			http.NotFound(w, r)
		}
	})
	var first, second strings.Builder
	wantContent(t, &first)
	wantContent(t, &second)
	if !strings.Contains(first.String(), "model.bin 100%") || second.Len() > 0 {
		t.Errorf("the progress was %q and then %q, want a full bar and then nothing", &first, &second)
	}
	if downloads.Load() != 1 || files() != 1 {
		t.Errorf("%d downloads left %d files, want 1 and 1", downloads.Load(), files())
	}
}

func TestDownloadsOfUnknownLengthMayRace(t *testing.T) {
	files := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { wantContent(t, io.Discard) })
	}
	if group.Wait(); files() != 1 {
		t.Errorf("there are %d files, want 1", files())
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"404 Not Found", http.NotFound},
		{"unexpected EOF", func(w http.ResponseWriter, _ *http.Request) { send(w, content[:100_000]) }},
		{"a web page", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Log in</html>") }},
		{"context canceled", func(w http.ResponseWriter, r *http.Request) {
			send(w, content[:100_000])
			cancel()
			<-r.Context().Done()
		}},
	} {
		files := serve(t, c.handler)
		_, err := Fetch(ctx, "owner/model", "model.bin", io.Discard)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "owner/model") || files() > 0 {
			t.Errorf("the error is %v, with %d files left; want %q and the address, with none", err, files(), c.want)
		}
	}
}
