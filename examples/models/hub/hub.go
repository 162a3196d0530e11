// Package hub downloads files from Hugging Face, and keeps them in the user's cache.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Fetch returns the path of a repository's file. The first call downloads it, and draws a bar on progress.
//
// Files come from $HF_ENDPOINT, or else Hugging Face. They are kept in $TENON_MODELS_DIR, or else in
// tenon-models under [os.UserCacheDir].
func Fetch(ctx context.Context, repository, name string, progress io.Writer) (string, error) {
	cache := os.Getenv("TENON_MODELS_DIR")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set TENON_MODELS_DIR", err)
		}
		cache = filepath.Join(user, "tenon-models")
	}
	path := filepath.Join(cache, repository, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	url := endpoint + "/" + repository + "/resolve/main/" + name
	if err := download(ctx, url, path, progress); err != nil {
		return "", fmt.Errorf("downloading %s: %w", url, err)
	}
	return path, nil
}

func download(ctx context.Context, url, path string, progress io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") { // a proxy's login page must not be kept
		return errors.New("the server sent a web page")
	}
	bar := progressbar.NewOptions64(response.ContentLength,
		progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription(filepath.Base(path)),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0))
	defer fmt.Fprintln(progress)
	return save(path, io.TeeReader(response.Body, bar))
}

// save gives the file its name only when it is whole, so neither a failure nor a second process can leave part of one.
func save(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil { // a shared cache has other readers
		return err
	}
	return os.Rename(file.Name(), path)
}
