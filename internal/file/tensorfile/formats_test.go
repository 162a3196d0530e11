package tensorfile_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/cases"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/gguf"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

type tensors = map[string]*tensor.Tensor

// An expectation is what expected.json says of a file. The one array of a .npy file is named "".
type expectation struct {
	Tensors map[string]*cases.Array
	Refused string
}

func load(path string) (tensors, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npz":
		return npy.LoadArchive(path)
	case ".gguf":
		return gguf.Load(path)
	case ".safetensors", ".json":
		return safetensors.Load(path)
	}
	x, err := npy.Load(path)
	return tensors{"": x}, err
}

// mapped takes every tensor of an open file, and closes it.
func mapped(file interface {
	Names() []string
	Tensor(name string) (*tensor.Tensor, error)
	Close() error
},
) tensors {
	defer file.Close()
	all := tensors{}
	for _, name := range file.Names() {
		all[name] = check.Must(file.Tensor(name))
	}
	return all
}

// checkFolder loads the files that a folder's expected.json lists, and returns the tensors of those that load.
func checkFolder(t *testing.T, folder string) map[string]tensors {
	var expected map[string]expectation
	check.OK(t, json.Unmarshal(check.Must(os.ReadFile(filepath.Join(folder, "expected.json"))), &expected))
	for _, file := range check.Must(os.ReadDir(folder)) {
		if _, listed := expected[file.Name()]; !listed && file.Name() != "expected.json" && !strings.Contains(file.Name(), "-of-") { // a shard
			t.Errorf("expected.json does not list %s", file.Name())
		}
	}
	loaded := map[string]tensors{}
	for name, e := range expected {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(folder, name)
			got, err := load(path)
			if e.Refused != "" {
				check.Fails(t, err, tensor.ErrArgument, e.Refused)
				return
			}
			check.OK(t, err)
			want := tensors{}
			for name, array := range e.Tensors {
				want[name] = check.Must(array.Tensor())
			}
			check.Tensors(t, got, want)
			loaded[name] = got
			if strings.Contains(name, ".safetensors") {
				check.Tensors(t, mapped(check.Must(safetensors.Open(path))), want)
			} else if filepath.Ext(name) == ".gguf" {
				check.Tensors(t, mapped(check.Must(gguf.Open(path))), want)
			}
		})
	}
	return loaded
}

func TestSharedFiles(t *testing.T) {
	for _, name := range []string{"files", "next/files"} {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join(cmp.Or(os.Getenv("TENON_SHARED"), "../../../../shared"), name)
			if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
				t.Skip("there is no", folder)
			}
			checkFolder(t, folder)
		})
	}
}

// Python writes files in all the ways it has. Tenon reads and rewrites them, and Python reads those.
func TestAgreesWithPython(t *testing.T) {
	if output, err := exec.Command("python3", "-c", "import numpy, safetensors").CombinedOutput(); err != nil {
		check.Need(t, "python", fmt.Errorf("it needs python3 with numpy and safetensors: %w\n%s", err, output))
	}
	theirs, ours := t.TempDir(), t.TempDir()
	python := func(args ...string) {
		if output, err := exec.Command("python3", append([]string{"testdata/peer.py"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	python("write", theirs)
	for name, x := range checkFolder(t, theirs) {
		switch path := filepath.Join(ours, name); {
		case name == "compressed.npz":
			check.OK(t, npy.SaveArchive(path, x, npy.Compressed()))
		case filepath.Ext(name) == ".npz":
			check.OK(t, npy.SaveArchive(path, x))
		case filepath.Ext(name) == ".npy":
			check.OK(t, npy.Save(path, x[""]))
		default:
			file := check.Must(safetensors.Open(filepath.Join(theirs, name)))
			check.OK(t, errors.Join(safetensors.Save(path, x, file.Metadata()), file.Close()))
		}
	}
	python("check", theirs, ours)
}
