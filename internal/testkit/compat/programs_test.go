package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/tenon/tenon/blas" // the programs' other imports, so that go test sees when they change
	"github.com/tenon/tenon/internal/testkit/check"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/tensor/imageconv"
	"github.com/tenon/tenon/tensor/npy"
)

// The programs are those of the release's README and manual, and the phrases are what they printed then.
func TestPrograms(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder, os.DirFS(release)))
	for name, phrases := range map[string][]string{
		"readme": {"[[0.27 0.73]\n [0.27 0.73]]\n"},
		"start":  {"[10 4]\n"},
		"manual": {"1240\n[fc.weight mask] map[format:pt]\n[2 3]\n<nil>\n3 3 2\n[3 4 5]\n[-1.  3.]\n30\n", "example.LeakyReLU", "kernels: 2 in"},
	} {
		build := exec.Command("go", "build", "-o", filepath.Join(folder, name), "./"+release+name)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%s does not build: %v\n%s", name, err, output)
		}
		program := exec.Command(filepath.Join(folder, name, name))
		program.Dir, program.Stderr = folder, t.Output()
		output, err := program.Output()
		check.OK(t, err)
		check.Contains(t, string(output), phrases...)
	}
	check.Values[float32](t, check.Must(npy.Load(filepath.Join(folder, "y.npy"))), 4, 2, 10, 4)
}
