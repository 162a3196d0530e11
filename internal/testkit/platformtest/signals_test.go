//go:build linux

package platformtest

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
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

func handler(t *testing.T, s syscall.Signal) uintptr {
	var action [32]uintptr
	foreignCode(t, "libc.so.6").call("sigaction", uintptr(s), 0, uintptr(unsafe.Pointer(&action)))
	return action[0]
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
			check.OK(t, scramble(d.Stream(), x, 1))
			if d.Info().Platform == "opencl" {
				check.OK(t, launcher(d).Launch(function(d, "divide"), driver.Grid{}, []driver.Arg{pointerTo(x), word(0)}))
			}
			check.OK(t, d.Stream().Sync())

			// LLVM's handlers sometimes pass a signal on, so surviving one does not show that they are gone.
			for _, s := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
				if handler(t, s) != handler(t, syscall.SIGURG) {
					t.Errorf("the handler of %q is not Go's", s)
				}
			}
			if !panics(func() { zero = *nowhere }) || !panics(func() { zero = 1 / zero }) {
				t.Error("a fault did not panic")
			}
			for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGINT} {
				check.OK(t, syscall.Kill(os.Getpid(), sent))
				if got := <-heard; got != sent {
					t.Errorf("heard %v, want %v", got, sent)
				}
			}
		}, env...)
	})
}
