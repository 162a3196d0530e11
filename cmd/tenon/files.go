package main

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

// The formats, as their files' extensions.
const (
	formatNpy         = "npy"
	formatNpz         = "npz"
	formatSafetensors = "safetensors"
)

// formatByName returns the format that a path's extension names, or "".
func formatByName(path string) string {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if format != formatNpy && format != formatNpz && format != formatSafetensors {
		return ""
	}
	return format
}

// formatOf goes by a file's content before its name, since a download cache names files by their hashes.
func formatOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a look would consume a pipe
		return cmp.Or(formatByName(path), formatNpy)
	}
	var start [9]byte
	if file, err := os.Open(path); err == nil {
		_, _ = file.Read(start[:]) // the format's own reader will report a failure
		file.Close()
	}
	switch {
	case bytes.HasPrefix(start[:], []byte("\x93NUMPY")):
		return formatNpy
	case string(start[4:]) == "\x00\x00\x00\x00{":
		return formatSafetensors
	case bytes.HasPrefix(start[:], []byte("PK")):
		return formatNpz
	}
	return cmp.Or(formatByName(path), formatNpy)
}

// tensorFiles loads tensors, and keeps open the files that they are mapped from.
type tensorFiles []*safetensors.File

func (f tensorFiles) close() {
	for _, file := range f {
		file.Close()
	}
}

// load takes a path, or an archive's path and a tensor's name with a colon between. Both may have colons too.
func (f *tensorFiles) load(text string) (*tensor.Tensor, error) {
	path, name := text, ""
	for i := range len(text) {
		if text[i] == ':' && !exists(path) && exists(text[:i]) {
			path, name = text[:i], text[i+1:]
		}
	}
	switch format := formatOf(path); {
	case format == formatSafetensors:
		file, err := safetensors.Open(path)
		if err != nil {
			return nil, err
		}
		*f = append(*f, file)
		if name, err = pick(path, name, file.Names()); err != nil {
			return nil, err
		}
		return file.Tensor(name)
	case format == formatNpz:
		return loadFromArchive(path, name)
	case name != "":
		return nil, usagef("%s is a single array, so it has no tensor %q", path, name)
	}
	return npy.Load(path)
}

// loadFromArchive reads no other array, since those may be large, or hold strings.
func loadFromArchive(path, name string) (*tensor.Tensor, error) {
	listing, err := tensorfile.ListArchive(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range listing.Entries {
		names = append(names, e.Name)
	}
	if name, err = pick(path, name, names); err != nil {
		return nil, err
	}
	loaded, err := npy.LoadArrays(path, name)
	return loaded[name], err
}

// pick returns the name of the tensor that is meant, among an archive's.
func pick(path, name string, names []string) (string, error) {
	switch {
	case slices.Contains(names, name):
		return name, nil
	case name == "" && len(names) == 1:
		return names[0], nil
	}
	shown := make([]string, len(names))
	for i := range names {
		shown[i] = printable(names[i])
	}
	if name == "" {
		return "", usagef("%s has %s, so add a name, as in %[1]s:name; %[3]s", path, count(len(names), "tensor"), offer(shown))
	}
	return "", usagef("%s has no tensor %q; %s", path, name, suggest(name, shown))
}

func checkOutputPaths(paths []string) error {
	for i, path := range paths {
		switch format := formatByName(path); {
		case format == "":
			return usagef("-o %s: want a name that ends in .npy, .npz or .safetensors", path)
		case format != formatNpy && len(paths) > 1:
			return usagef("-o %s takes every output, so it must be the only -o", path)
		case slices.Contains(paths[:i], path):
			return usagef("-o %s is given twice", path)
		}
	}
	return nil
}

// save writes outputs to paths that checkOutputPaths has passed, and notes in results where each went.
func save(paths []string, outputs []*tensor.Tensor, results []tensorResult) error {
	byName := map[string]*tensor.Tensor{}
	for i, t := range outputs {
		byName[results[i].Name], results[i].File = t, paths[min(i, len(paths)-1)]
	}
	switch formatByName(paths[0]) {
	case formatNpz:
		return npy.SaveArchive(paths[0], byName)
	case formatSafetensors:
		return safetensors.Save(paths[0], byName, nil)
	}
	if len(paths) != len(outputs) {
		return usagef("the op gave %s for %s; give -o once for each, or one .npz or .safetensors",
			count(len(outputs), "output"), count(len(paths), ".npy file"))
	}
	for i, t := range outputs {
		if err := npy.Save(paths[i], t); err != nil {
			return err
		}
	}
	return nil
}
