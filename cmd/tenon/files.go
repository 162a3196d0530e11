package main

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/gguf"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

// The formats, as their files' extensions.
const (
	formatNpy         = "npy"
	formatNpz         = "npz"
	formatSafetensors = "safetensors"
	formatGGUF        = "gguf"
)

// formatByName returns the format that a path's extension names, or "".
func formatByName(path string) string {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{formatNpy, formatNpz, formatSafetensors, formatGGUF}, format) {
		return ""
	}
	return format
}

// formatOf goes by a file's content before its name, since a download cache names files by their hashes.
func formatOf(path string) string {
	byName := cmp.Or(formatByName(strings.TrimSuffix(path, ".index.json")), formatNpy)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a look would consume a pipe
		return byName
	}
	start := make([]byte, 256)
	if file, err := os.Open(path); err == nil {
		n, _ := file.Read(start) // the format's own reader will report a failure
		start = start[:n]
		file.Close()
	}
	switch {
	case bytes.HasPrefix(start, []byte("\x93NUMPY")):
		return formatNpy
	case bytes.HasPrefix(start, []byte("GGUF")):
		return formatGGUF
	case len(start) > 8 && string(start[4:9]) == "\x00\x00\x00\x00{", tensorfile.IsIndex(start):
		return formatSafetensors
	case bytes.HasPrefix(start, []byte("PK")):
		return formatNpz
	}
	return byName
}

// tensorFiles loads the inputs of a call. It opens each archive once, however many of them it holds.
type tensorFiles struct {
	wanted   map[string][]string // the names that the call takes from each path
	archives map[string]*archive
	mapped   []io.Closer
}

// An archive is an open file of named tensors.
type archive struct {
	names    []string // sorted
	metadata map[string]string
	tensor   func(name string) (*tensor.Tensor, error)
}

func (f *tensorFiles) close() {
	for _, file := range f.mapped {
		file.Close()
	}
}

// expect takes the text of every input, before the first is loaded.
func (f *tensorFiles) expect(texts []string) {
	f.wanted, f.archives = map[string][]string{}, map[string]*archive{}
	for _, text := range texts {
		text, _ = cutDevice(text)
		path, name := cutName(text)
		f.wanted[path] = append(f.wanted[path], name)
	}
}

// cutName takes a path, or an archive's path and a tensor's name with a colon between. Both may have colons too.
func cutName(text string) (path, name string) {
	path = text
	for i := range len(text) {
		if text[i] == ':' && !exists(path) && exists(text[:i]) {
			path, name = text[:i], text[i+1:]
		}
	}
	return path, name
}

func (f *tensorFiles) load(text string) (_ *tensor.Tensor, err error) {
	path, name := cutName(text)
	a := f.archives[path]
	switch format := formatOf(path); {
	case a != nil:
	case format == formatSafetensors:
		a, err = f.openSafetensors(path)
	case format == formatGGUF:
		a, err = f.openGGUF(path)
	case format == formatNpz:
		a, err = f.openNpz(path)
	case name != "":
		return nil, usagef("%s is a single array, so it has no tensor %q", path, name)
	default:
		return npy.Load(path)
	}
	if err != nil {
		return nil, err
	}
	f.archives[path] = a
	if stored, found := a.find(name); found {
		return a.tensor(stored)
	}
	if stored := a.metadata[name]; stored != "" && slices.Contains(a.names, stored) {
		return nil, usagef("%s has no tensor %q, which is a tied weight that is stored as %q", path, name, stored)
	}
	shown := make([]string, len(a.names))
	for i, name := range a.names {
		shown[i] = printable(name)
	}
	if name == "" {
		return nil, usagef("%s has %s, so add a name, as in %[1]s:name; %[3]s", path, count(len(shown), "tensor"), offer(shown))
	}
	return nil, usagef("%s has no tensor %q; %s", path, name, suggest(name, shown))
}

// find returns the name of the tensor that is meant. An archive of one needs no name.
func (a *archive) find(name string) (stored string, found bool) {
	if name == "" && len(a.names) == 1 {
		return a.names[0], true
	}
	_, found = slices.BinarySearch(a.names, name)
	return name, found
}

func (f *tensorFiles) openSafetensors(path string) (*archive, error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	f.mapped = append(f.mapped, file)
	return &archive{file.Names(), file.Metadata(), file.Tensor}, nil
}

func (f *tensorFiles) openGGUF(path string) (*archive, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	f.mapped = append(f.mapped, file)
	return &archive{names: file.Names(), tensor: file.Tensor}, nil
}

// openNpz reads only the arrays that are wanted, since the others may be large, or hold strings.
func (f *tensorFiles) openNpz(path string) (*archive, error) {
	listing, err := tensorfile.ListArchive(path)
	if err != nil {
		return nil, err
	}
	var loaded map[string]*tensor.Tensor
	a := &archive{tensor: func(name string) (*tensor.Tensor, error) { return loaded[name], nil }}
	for _, e := range listing.Entries {
		a.names = append(a.names, e.Name)
	}
	slices.Sort(a.names)
	var names []string
	for _, name := range f.wanted[path] {
		if stored, found := a.find(name); found {
			names = append(names, stored)
		}
	}
	if len(names) > 0 {
		loaded, err = npy.LoadArrays(path, names...)
	}
	return a, err
}

func checkOutputPaths(paths []string) error {
	given := map[string]bool{}
	for _, path := range paths {
		switch format := formatByName(path); {
		case format == "" || format == formatGGUF:
			return usagef("-o %s: want a name that ends in .npy, .npz or .safetensors", path)
		case format != formatNpy && len(paths) > 1:
			return usagef("-o %s takes every output, so it must be the only -o", path)
		case given[path]:
			return usagef("-o %s is given twice", path)
		}
		given[path] = true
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
