package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A queue is an in-order command queue.
type queue struct {
	handle uintptr
	device *Device
}

func (q *queue) Handle() uintptr { return q.handle }

// transfer is reached through an interface, so host is not on a stack that could move.
func (q *queue) transfer(p *dynlib.Proc, mode uintptr, m driver.Memory, offset int, host []byte) error {
	defer runtime.KeepAlive(host)
	return callPooled(p, q.handle, handleOf(m), mode, uintptr(offset), uintptr(len(host)), uintptr(unsafe.Pointer(&host[0])), 0, 0, 0)
}

func (q *queue) Upload(dst driver.Memory, offset int, src []byte) error {
	return q.transfer(&clEnqueueWriteBuffer, blocking, dst, offset, src)
}

func (q *queue) Download(dst []byte, src driver.Memory, offset int) error {
	return q.transfer(&clEnqueueReadBuffer, blocking, src, offset, dst)
}

func (q *queue) StartUpload(dst driver.Memory, offset int, src []byte) error {
	return q.transfer(&clEnqueueWriteBuffer, nonBlocking, dst, offset, src)
}

func (q *queue) StartDownload(dst []byte, src driver.Memory, offset int) error {
	return q.transfer(&clEnqueueReadBuffer, nonBlocking, src, offset, dst)
}

func (q *queue) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return call(&clEnqueueCopyBuffer, q.handle, handleOf(src), handleOf(dst),
		uintptr(srcOffset), uintptr(dstOffset), uintptr(size), 0, 0, 0)
}

// Reaches is true only between adopted devices that share a context.
func (q *queue) Reaches(src driver.Memory) bool {
	m, ok := src.(*Memory)
	return ok && m.context == q.device.context
}

func (q *queue) CopyFromPeer(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return q.Copy(dst, dstOffset, src, srcOffset, size)
}

var spareEvents = sync.Pool{New: func() any { return new(event) }}

func (q *queue) Record() (driver.Event, error) {
	e := spareEvents.Get().(*event)
	if err := callPooled(&clEnqueueMarkerWithWaitList, q.handle, 0, 0, uintptr(unsafe.Pointer(&e.handle))); err != nil {
		return nil, err
	}
	// Without a flush the marker may never reach the device, and whoever polls or waits for it hangs.
	if err := callPooled(&clFlush, q.handle); err != nil {
		return nil, errors.Join(err, e.Free())
	}
	return e, nil
}

func (q *queue) Wait(e driver.Event) error {
	return call(&clEnqueueBarrierWithWaitList, q.handle, 1, uintptr(unsafe.Pointer(&e.(*event).handle)), 0)
}

func (q *queue) Sync() error { return callPooled(&clFinish, q.handle) }

func (q *queue) Close() error { return call(&clReleaseCommandQueue, q.handle) }

type event struct{ handle uintptr }

func (e *event) Done() (bool, error) {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	if err := callPooled(&clGetEventInfo, e.handle, eventStatus, unsafe.Sizeof(f.result), uintptr(unsafe.Pointer(&f.result)), 0); err != nil {
		return false, err
	}
	if f.result < 0 {
		return false, fmt.Errorf("opencl: queued work failed: %w", status(f.result))
	}
	return f.result == 0, nil
}

func (e *event) Sync() error {
	err := call(&clWaitForEvents, 1, uintptr(unsafe.Pointer(&e.handle)))
	if err != nil {
		if _, cause := e.Done(); cause != nil {
			return cause
		}
	}
	return err
}

func (e *event) Since(start driver.Event) (time.Duration, error) {
	from, err := start.(*event).time()
	if err != nil {
		return 0, err
	}
	to, err := e.time()
	if err != nil {
		return 0, err
	}
	return time.Duration(to - from), nil
}

// time returns the device's clock at the event, in nanoseconds.
func (e *event) time() (uint64, error) {
	q := query{proc: &clGetEventProfilingInfo, object: e.handle}
	end := value[uint64](&q, profilingEnd)
	return end, q.err
}

// Free is for an event from Record.
func (e *event) Free() error {
	defer spareEvents.Put(e)
	return e.release()
}

func (e *event) release() error { return callPooled(&clReleaseEvent, e.handle) }
