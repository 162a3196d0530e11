package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A contextGuard keeps a goroutine on one thread, with a device's context current.
//
// The current context belongs to the thread. Goroutines change threads, and foreign code may use the same
// threads for other contexts, so each guard asks what is current. A thread that had no context keeps the
// device's, which makes the next call cheap. One that had another gets it back.
//
// The driver writes to a guard, so it must be on the heap. It can be used again after leave.
type contextGuard struct {
	found    uintptr // the context that was current
	pushed   bool
	callArgs [1]uintptr
}

// enter must be followed by leave, unless it fails.
func (g *contextGuard) enter(d *Device) error {
	if fatal := d.fatal.Load(); fatal != nil {
		return *fatal
	}
	runtime.LockOSThread()
	g.pushed = false
	err := g.call(&cuCtxGetCurrent, uintptr(unsafe.Pointer(&g.found)))
	switch {
	case err != nil || g.found == d.context:
	case g.found == 0:
		err = g.call(&cuCtxSetCurrent, d.context)
	default:
		g.pushed = true
		err = g.call(&cuCtxPushCurrent, d.context)
	}
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// leave returns the error of the work done under the guard, or else its own.
func (g *contextGuard) leave(d *Device, err error) error {
	if g.pushed {
		err = cmp.Or(err, g.call(&cuCtxPopCurrent, uintptr(unsafe.Pointer(&g.found))))
	}
	runtime.UnlockOSThread()
	if err != nil {
		d.noteIfFatal(err)
	}
	return err
}

func (g *contextGuard) call(p *dynlib.Proc, arg uintptr) error {
	g.callArgs[0] = arg
	return call(p, g.callArgs[:]...)
}

// noteIfFatal makes every later call report the first fatal error. The driver itself lets some succeed.
func (d *Device) noteIfFatal(err error) {
	if r, ok := errors.AsType[result](err); ok && r.fatal() {
		d.fatal.CompareAndSwap(nil, &err)
	}
}

// Within calls f on a thread where the device's context is current.
func (d *Device) Within(f func() error) (err error) {
	g := guards.Get().(*contextGuard)
	defer guards.Put(g)
	if err := g.enter(d); err != nil {
		return err
	}
	defer func() { err = g.leave(d, err) }()
	return f()
}

var guards = sync.Pool{New: func() any { return new(contextGuard) }}

// call calls a function within the device's context. Pointers are passed as for [dynlib.Proc.Call].
//
//go:uintptrescapes
func (d *Device) call(p *dynlib.Proc, args ...uintptr) error {
	return d.Within(func() error { return call(p, args...) })
}
