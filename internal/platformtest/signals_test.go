//go:build unix

package platformtest

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
)

// Variables, so that the compiler cannot see the faults coming.
var (
	nowhere *int
	zero    int
)

func panics(f func()) (panicked bool) {
	defer func() { _, panicked = recover().(runtime.Error) }()
	f()
	return false
}

func TestGoKeepsItsSignals(t *testing.T) {
	t.Parallel()
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		var env []string
		if !isChild() {
			env = []string{"POCL_CACHE_DIR=" + t.TempDir()} // so that LLVM has to run
		}
		inOwnProcess(t, func() {
			heard := make(chan os.Signal, 1)
			signal.Notify(heard, syscall.SIGINT, syscall.SIGTERM)
			defer signal.Stop(heard)
			x := upload(d.Stream(), sequence(1, 1))
			check(t, scramble(d.Stream(), x, 1))
			if d.Info().Platform == "opencl" {
				check(t, launcher(d).Launch(function(d, "divide"), driver.Grid{}, []driver.Arg{pointerTo(x), word(0)}))
			}
			check(t, d.Stream().Sync())

			if !panics(func() { zero = *nowhere }) || !panics(func() { zero = 1 / zero }) {
				t.Error("a fault did not panic")
			}
			for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGINT} {
				check(t, syscall.Kill(os.Getpid(), sent))
				if got := <-heard; got != sent {
					t.Errorf("heard %v, want %v", got, sent)
				}
			}
		}, env...)
	})
}
