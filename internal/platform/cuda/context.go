package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A visit keeps a goroutine on one thread, with a device's context current.
//
// The current context belongs to the thread. Goroutines change threads, and foreign code may use the same
// threads for other contexts, so each visit asks what is current. A thread that had no context keeps the
// device's, which makes the next visit cheap. One that had another gets it back.
//
// The driver writes to a visit, so it must be on the heap. It can be used again after leave.
type visit struct {
	found    uintptr // the context that was current
	pushed   bool
	callArgs [1]uintptr
}

// enter must be followed by leave, unless it fails.
func (v *visit) enter(d *Device) error {
	if fatal := d.fatal.Load(); fatal != nil {
		return *fatal
	}
	runtime.LockOSThread()
	v.pushed = false
	err := v.call(&cuCtxGetCurrent, uintptr(unsafe.Pointer(&v.found)))
	switch {
	case err != nil || v.found == d.context:
	case v.found == 0:
		err = v.call(&cuCtxSetCurrent, d.context)
	default:
		v.pushed = true
		err = v.call(&cuCtxPushCurrent, d.context)
	}
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// leave returns the error of the work done during the visit, or else its own.
func (v *visit) leave(d *Device, err error) error {
	if v.pushed {
		err = cmp.Or(err, v.call(&cuCtxPopCurrent, uintptr(unsafe.Pointer(&v.found))))
	}
	runtime.UnlockOSThread()
	if err != nil {
		d.noteIfFatal(err)
	}
	return err
}

func (v *visit) call(p *dynlib.Proc, arg uintptr) error {
	v.callArgs[0] = arg
	return call(p, v.callArgs[:]...)
}

// noteIfFatal makes every later call report the first fatal error. The driver itself lets some succeed.
func (d *Device) noteIfFatal(err error) {
	if r, ok := errors.AsType[result](err); ok && r.fatal() {
		d.fatal.CompareAndSwap(nil, &err)
	}
}

// Within calls f on a thread where the device's context is current.
func (d *Device) Within(f func() error) (err error) {
	v := visits.Get().(*visit)
	defer visits.Put(v)
	if err := v.enter(d); err != nil {
		return err
	}
	defer func() { err = v.leave(d, err) }()
	return f()
}

var visits = sync.Pool{New: func() any { return new(visit) }}

// call calls a function within the device's context. Pointers are passed as for [dynlib.Proc.Call].
//
//go:uintptrescapes
func (d *Device) call(p *dynlib.Proc, args ...uintptr) error {
	return d.Within(func() error { return call(p, args...) })
}
