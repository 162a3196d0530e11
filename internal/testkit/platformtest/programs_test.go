package platformtest

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

// Variables that tell a child process what to do and expect.
const (
	wantCompiles = "TENON_TEST_COMPILES"
	blobFile     = "TENON_TEST_BLOB"
)

// runOneProgram is what the child processes do.
func runOneProgram(t *testing.T, d *device.Device) {
	if name := os.Getenv(blobFile); name != "" {
		check.OK(t, platformOf(d).importPrograms(d, check.Must(os.ReadFile(name))))
	}
	x := upload(d.Stream(), sequence(64, 1))
	check.OK(t, scramble(d.Stream(), x, 3))
	wantWords(t, x, scrambled(sequence(64, 1), 3))
	if want, got := os.Getenv(wantCompiles), strconv.Itoa(platformOf(d).compiles(d)); want != "" && got != want {
		t.Errorf("compiled %s programs, want %s", got, want)
	}
}

func withChildren(t *testing.T, parent func(t *testing.T, d *device.Device)) {
	skipIfShort(t)
	t.Parallel()
	eachPlatformWithBlobs(t, func(t *testing.T, d *device.Device) {
		if isChild() {
			runOneProgram(t, d)
			return
		}
		t.Parallel()
		parent(t, d)
	})
}

func TestCacheServesLaterProcesses(t *testing.T) {
	withChildren(t, func(t *testing.T, _ *device.Device) {
		folder := t.TempDir()
		run := func(compiles string) {
			rerun(t, "TENON_CACHE_DIR="+folder, "CUDA_CACHE_DISABLE=1", wantCompiles+"="+compiles)
		}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { run("") })
		}
		group.Wait()
		run("0")

		files := check.Must(filepath.Glob(filepath.Join(folder, "*")))
		if len(files) != 1 {
			t.Fatalf("the cache holds %q, want one file", files)
		}
		check.OK(t, os.Truncate(files[0], check.Must(os.Stat(files[0])).Size()/2))
		run("1")
		run("0")
	})
}

func TestCUDADriverCacheServesLaterProcesses(t *testing.T) {
	t.Parallel()
	if d := open(t, "cuda"); isChild() {
		runOneProgram(t, d)
		return
	}
	folder := t.TempDir()
	for _, compiles := range []string{"1", "0"} {
		rerun(t, "TENON_CACHE_DIR=", "CUDA_CACHE_DISABLE=0", "CUDA_CACHE_PATH="+folder, wantCompiles+"="+compiles)
	}
}

func TestRunsWithNoHome(t *testing.T) {
	withChildren(t, func(t *testing.T, _ *device.Device) {
		// PoCL has a cache of its own, which it cannot do without.
		rerun(t, "TENON_CACHE_DIR=", "HOME=", "XDG_CACHE_HOME=", "POCL_CACHE_DIR="+t.TempDir())
	})
}

func TestBlobServesLaterProcesses(t *testing.T) {
	withChildren(t, func(t *testing.T, d *device.Device) {
		function(d, "scramble")
		blob := check.Must(platformOf(d).exportPrograms(d))
		name := filepath.Join(t.TempDir(), "programs")
		check.OK(t, os.WriteFile(name, blob, 0o600))
		rerun(t, blobFile+"="+name, "CUDA_CACHE_DISABLE=1", wantCompiles+"=0")

		blob[len(blob)/2] ^= 1
		check.Fails(t, platformOf(d).importPrograms(d, blob), tensor.ErrArgument, "damaged")
	})
}

func TestExportWaitsForEveryStream(t *testing.T) {
	eachPlatformWithBlobs(t, func(t *testing.T, d *device.Device) {
		var finished atomic.Bool
		check.OK(t, newStream(t, d).Callback(func() {
			time.Sleep(100 * time.Millisecond)
			finished.Store(true)
		}))
		check.Must(platformOf(d).exportPrograms(d))
		check.Equal(t, "whether the work had finished", finished.Load(), true)
	})
}
