package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon/internal/gpu"
)

const suffix = ".ptx.gz"

// A folder holds one compressed file for each module.
type folder string

func (f folder) path(m *gpu.Module) string { return filepath.Join(string(f), m.Name+suffix) }

func (f folder) read(m *gpu.Module) (string, error) {
	packed, err := os.ReadFile(f.path(m))
	if err != nil {
		return "", err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return "", err
	}
	return string(text), nil
}

func (f folder) write(m *gpu.Module, text string) error {
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	return os.WriteFile(f.path(m), packed.Bytes(), 0o644)
}

// orphans returns the files that belong to none of modules.
func (f folder) orphans(modules []*gpu.Module) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(string(f), "*"+suffix))
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(modules, func(m *gpu.Module) bool { return f.path(m) == path })
	}), err
}
