//go:build (linux || darwin) && !android && !ios && (amd64 || arm64)

package dynlib

import (
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// An action is C's struct sigaction, with room to spare. Only the handler's place is portable.
type action struct {
	handler uintptr
	_       [31]uintptr
}

const (
	standardSignals = 32
	ignoreHandler   = 1 // SIG_IGN; SIG_DFL is 0
)

var (
	sigaction     = Proc{Name: "sigaction"}
	bindSigaction = sync.OnceValue(func() error {
		return (&Library{"the C library", purego.RTLD_DEFAULT}).Bind(&sigaction)
	})

	kept struct {
		sync.Mutex
		callers int // those that overlap share the first one's actions
		actions [standardSignals]action
	}
)

// KeepSignals notes the process's signal handlers, and returns a function that puts back those that
// foreign code has replaced since. LLVM, inside many OpenCL drivers, installs handlers that turn a nil
// dereference into a crash and hide SIGINT from os/signal.
//
// SIGFPE is left alone. Go tests its divisors and needs no handler, whereas PoCL's lets a kernel
// divide by zero without ending the process.
func KeepSignals() (restore func()) {
	if bindSigaction() != nil {
		return func() {}
	}
	kept.Lock()
	defer kept.Unlock()
	if kept.callers++; kept.callers == 1 {
		for signal := 1; signal < standardSignals; signal++ {
			kept.actions[signal] = currentAction(signal)
		}
	}
	return restoreSignals
}

func restoreSignals() {
	kept.Lock()
	defer kept.Unlock()
	kept.callers--
	goHandler := kept.actions[syscall.SIGSEGV].handler
	for signal := 1; signal < standardSignals; signal++ {
		now, before := currentAction(signal).handler, &kept.actions[signal]
		setByOSSignal := now <= ignoreHandler || now == goHandler
		if now != before.handler && !setByOSSignal && signal != int(syscall.SIGFPE) {
			sigaction.Call(uintptr(signal), uintptr(unsafe.Pointer(before)), 0)
		}
	}
}

func currentAction(signal int) (a action) {
	sigaction.Call(uintptr(signal), 0, uintptr(unsafe.Pointer(&a)))
	return a
}
