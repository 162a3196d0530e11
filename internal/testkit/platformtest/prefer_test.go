package platformtest

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestPrefer(t *testing.T) {
	t.Parallel()
	const wantVariable = "TENON_TEST_PREFERRED"
	if isChild() {
		y := check.Must(callScramble(tensor.Vector(sequence(64, 1)), 2, ops.Prefer("cuda", "opencl", "cpu")))
		if got, want := y.Device().Name(), os.Getenv(wantVariable); got != want {
			t.Errorf("ran on %s, want %s", got, want)
		}
		wantWords(t, y, scrambled(sequence(64, 1), 2))
		if _, err := device.List(); y.Device() == device.Host() {
			check.Fails(t, err, device.ErrUnavailable, "cuda: ", "opencl: ")
		}
		return
	}
	hidden := t.TempDir()
	// CUDA_VISIBLE_DEVICES would hide the GPU from NVIDIA's OpenCL too, so a broken library stands in for a missing one.
	check.OK(t, os.WriteFile(filepath.Join(hidden, "libcuda.so.1"), nil, 0o600))
	noCUDA := []string{"LD_LIBRARY_PATH=" + hidden + ":" + os.Getenv("LD_LIBRARY_PATH")}
	noOpenCL := []string{"OCL_ICD_VENDORS=" + hidden, "OCL_ICD_FILENAMES="}
	withCUDA := func(t *testing.T) []string {
		if check.ErrOf(device.Open("cuda")) != nil {
			return []string{fakeDriver(t)}
		}
		return nil
	}
	run := func(t *testing.T, want string, env ...[]string) {
		runChild(t, "^TestPrefer$", append(slices.Concat(env...), wantVariable+"="+want)...)
	}
	if runtime.GOOS != "linux" {
		t.Skip("the test knows only how to hide Linux's OpenCL drivers")
	}
	open(t, "opencl")
	t.Run("neither", func(t *testing.T) { run(t, "cpu", noCUDA, noOpenCL) })
	t.Run("opencl", func(t *testing.T) { run(t, "opencl:0", noCUDA) })
	t.Run("cuda", func(t *testing.T) { run(t, "cuda:0", withCUDA(t), noOpenCL) })
	t.Run("both", func(t *testing.T) { run(t, "cuda:0", withCUDA(t)) })
}
