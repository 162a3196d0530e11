package hub

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const commit, snapshot = "0123abcd", "hub/models--owner--model/snapshots/0123abcd/model.bin"

var content = strings.Repeat("weights ", 20_000) + strings.Repeat("biases ", 20_000)

// A testHub redirects to a second server for the file, as the hub does. That answers with the faults in order, and then rightly.
type testHub struct {
	home string

	mu     sync.Mutex
	faults []http.HandlerFunc
	tokens []string // that the hub saw
	ranges []string // of the requests for the file
}

func serve(t *testing.T, faults ...http.HandlerFunc) *testHub {
	h := &testHub{home: t.TempDir(), faults: faults}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token followed a redirect to another server")
		}
		answer := func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		}
		h.mu.Lock()
		if h.ranges = append(h.ranges, r.Header.Get("Range")); len(h.faults) > 0 {
			answer, h.faults = h.faults[0], h.faults[1:]
		}
		h.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(store.Close)
	useEndpoint(t, h.home, func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.tokens = append(h.tokens, r.Header.Get("Authorization")); r.URL.Path != "/owner/model/resolve/main/model.bin" {
			t.Errorf("the path is %s", r.URL.Path)
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r, store.URL, http.StatusFound)
	})
	return h
}

func useEndpoint(t *testing.T, home string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name := range strings.FieldsSeq("TENON_MODELS_DIR HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_TOKEN HF_TOKEN_PATH HF_HUB_OFFLINE TRANSFORMERS_OFFLINE") {
		t.Setenv(name, "")
	}
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_HOME", home)
	firstWait = time.Millisecond
}

func filesIn(t *testing.T, folder string) (names []string) {
	if err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names
}

func wantContent(t *testing.T, progress io.Writer) {
	t.Helper()
	path, err := Fetch(t.Context(), "owner/model", "model.bin", progress)
	if got, _ := os.ReadFile(path); err != nil || string(got) != content {
		t.Errorf("the file has %d bytes (error: %v), want %d", len(got), err, len(content))
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s are %q, want %q", what, got, want)
	}
}

func wantFailure(ctx context.Context, t *testing.T, home, cause string) {
	t.Helper()
	_, err := Fetch(ctx, "owner/model", "model.bin", io.Discard)
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "owner/model") {
		t.Errorf("the error is %v, want %q and the repository", err, cause)
	}
	wantList(t, "the files", filesIn(t, home))
}

func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
	}
}

// cutOff sends the start of the file with no length, so the reply looks whole.
func cutOff(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, content[:100_000])
	w.(http.Flusher).Flush()
}

func stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestAFileIsDownloadedOnceIntoPythonsCache(t *testing.T) {
	h := serve(t)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFailure(t.Context(), t, h.home, "HF_HUB_OFFLINE")
	t.Setenv("HF_HUB_OFFLINE", "0")
	var first, second strings.Builder
	wantContent(t, &first)
	t.Setenv("HF_HUB_OFFLINE", "true")
	wantContent(t, &second)
	if !strings.Contains(first.String(), "model.bin 100%") || second.Len() > 0 {
		t.Errorf("the progress was %q and then %q, want a full bar and then nothing", &first, &second)
	}
	wantList(t, "the requests", h.ranges, "")
	wantList(t, "the files", filesIn(t, h.home), "hub/models--owner--model/refs/main", snapshot)
}

func TestDownloadsMayRaceIntoAFolderOfTheirOwn(t *testing.T) {
	h := serve(t)
	t.Setenv("TENON_MODELS_DIR", h.home)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { wantContent(t, io.Discard) })
	}
	group.Wait()
	wantList(t, "the files", filesIn(t, h.home), "owner/model/model.bin")
}

func TestTheTokenGoesOnlyToTheHub(t *testing.T) {
	for variable, want := range map[string]string{"": "Bearer saved", "given": "Bearer given"} {
		h := serve(t)
		t.Setenv("HF_TOKEN", variable)
		if err := os.WriteFile(filepath.Join(h.home, "token"), []byte("saved\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		wantContent(t, io.Discard)
		wantList(t, "the tokens", h.tokens, want, want)
	}
}

func TestADownloadResumesAfterFaults(t *testing.T) {
	cutOffAndStall := func(w http.ResponseWriter, r *http.Request) {
		cutOff(w, r)
		stall(w, r)
	}
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")
	h := serve(t, status(429, "Retry-After", "0"), status(503), cutOff, status(429, "RateLimit", `"api";r=0;t=0`), status(502), stall, cutOffAndStall)
	wantContent(t, io.Discard)
	wantList(t, "the ranges", slices.Compact(h.ranges), "", "bytes=100000-")
}

func TestAFailureLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for cause, fault := range map[string]http.HandlerFunc{
		"404 Not Found": http.NotFound,
		"429 Too Many":  status(429),
		"HF_TOKEN":      status(401),
		"at 100000 of":  cutOff,
		"more than":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content+".") },
		"a web page":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Log in</html>") },
	} {
		wantFailure(ctx, t, serve(t, slices.Repeat([]http.HandlerFunc{fault}, 20)...).home, cause)
	}
	home := t.TempDir()
	useEndpoint(t, home, cutOff)
	wantFailure(ctx, t, home, "no length")

	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.01")
	useEndpoint(t, home, stall)
	wantFailure(ctx, t, home, "sent nothing for 10ms")

	t.Setenv("HF_HUB_ETAG_TIMEOUT", "")
	wantFailure(ctx, t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		cutOff(w, r)
		cancel()
		stall(w, r)
	}).home, "context canceled")
}
