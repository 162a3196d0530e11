// Package hub downloads files from Hugging Face. It has the cache and the environment variables of Python's huggingface_hub.
//
// The client in gomlx/go-huggingface would not do: it has no timeout and no retries, keeps a file that is cut short,
// and ignores HF_HOME and HF_HUB_OFFLINE.
package hub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const branch = "main"

// Fetch returns the path of a repository's file. Unless the cache has it, it downloads it, and draws a bar on progress.
func Fetch(ctx context.Context, repository, name string, progress io.Writer) (string, error) {
	cache, err := cacheOf(repository)
	if err != nil {
		return "", err
	}
	if path := cache.find(name); path != "" {
		return path, nil
	}
	if slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))) {
		return "", fmt.Errorf("%s of %s is not in %s, and HF_HUB_OFFLINE forbids a download", name, repository, cache.folder)
	}
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	file := remote{url: endpoint + "/" + repository + "/resolve/" + branch + "/" + name, token: token(), progress: progress}
	if err = file.describe(ctx); err == nil {
		err = file.download(ctx, cache.path(file.commit, name))
	}
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w", file.url, err)
	}
	return cache.path(file.commit, name), cache.setBranch(file.commit)
}

// folderFrom returns the path in the first of some variables that is set, or else fallback. A leading ~ is the user's home.
func folderFrom(fallback string, variables ...string) string {
	for _, variable := range slices.Backward(variables) {
		fallback = cmp.Or(os.Getenv(variable), fallback)
	}
	if user, err := os.UserHomeDir(); err == nil && strings.HasPrefix(fallback, "~") {
		return user + fallback[1:]
	}
	return fallback
}

func home() string {
	return folderFrom(filepath.Join(folderFrom("~/.cache", "XDG_CACHE_HOME"), "huggingface"), "HF_HOME")
}

// token is HF_TOKEN, or else what "hf auth login" has saved.
func token() string {
	saved, _ := os.ReadFile(folderFrom(filepath.Join(home(), "token"), "HF_TOKEN_PATH")) // most users have none
	return strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved)))
}

// A cache is one repository's folder. A file is in snapshots/COMMIT, and refs/main names that commit.
type cache struct {
	folder string
	flat   bool // the files are in the folder itself
}

func cacheOf(repository string) (cache, error) {
	if folder := os.Getenv("TENON_MODELS_DIR"); folder != "" {
		return cache{filepath.Join(folder, repository), true}, nil
	}
	folder := folderFrom(filepath.Join(home(), "hub"), "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
	if strings.HasPrefix(folder, "~") {
		return cache{}, fmt.Errorf("there is no home folder for %s; set HF_HOME", folder)
	}
	return cache{folder: filepath.Join(folder, "models--"+strings.ReplaceAll(repository, "/", "--"))}, nil
}

// path takes an empty commit for the files of a mirror that names none.
func (c cache) path(commit, name string) string {
	if c.flat {
		return filepath.Join(c.folder, name)
	}
	return filepath.Join(c.folder, "snapshots", cmp.Or(commit, branch), name)
}

// find returns the path of a cached file, or "".
func (c cache) find(name string) string {
	head, _ := os.ReadFile(filepath.Join(c.folder, "refs", branch)) // there is none before the first download
	for _, commit := range []string{strings.TrimSpace(string(head)), ""} {
		if _, err := os.Stat(c.path(commit, name)); err == nil {
			return c.path(commit, name)
		}
	}
	return ""
}

func (c cache) setBranch(commit string) error {
	if c.flat || commit == "" {
		return nil
	}
	return save(filepath.Join(c.folder, "refs", branch), func(file *os.File) error {
		_, err := file.WriteString(commit)
		return err
	})
}
