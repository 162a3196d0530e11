package main

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/ptx/packing"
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
	return packing.Unpack(packed)
}

func (f folder) write(m *gpu.Module, text string) error {
	packed, err := packing.Pack(text)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(m), packed, 0o644)
}

// orphans returns the files that belong to none of modules.
func (f folder) orphans(modules []*gpu.Module) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(string(f), "*"+suffix))
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(modules, func(m *gpu.Module) bool { return f.path(m) == path })
	}), err
}
