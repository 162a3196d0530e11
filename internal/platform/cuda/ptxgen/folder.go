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
	"github.com/tenon/tenon/internal/gpu/ptx"
)

// A folder holds one compressed file for each module.
type folder string

func (f folder) path(m *gpu.Module) string { return filepath.Join(string(f), m.Name+ptx.Suffix) }

func (f folder) read(m *gpu.Module) (string, error) {
	return ptx.Read(os.DirFS(string(f)), m.Name+ptx.Suffix)
}

func (f folder) write(m *gpu.Module, text string) error {
	var compressed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression) // the level is valid
	_, err := io.WriteString(w, text)
	if err = errors.Join(err, w.Close()); err != nil {
		return err
	}
	return os.WriteFile(f.path(m), compressed.Bytes(), 0o644)
}

// orphans returns the files that belong to none of modules.
func (f folder) orphans(modules []*gpu.Module) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(string(f), "*"+ptx.Suffix))
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(modules, func(m *gpu.Module) bool { return f.path(m) == path })
	}), err
}
