package sycl

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// A queue is an in-order sycl::queue.
type queue struct {
	handle uintptr
	device *Device
}

func (q *queue) Handle() uintptr { return q.handle }

// started drops the event of work that has been queued.
func started(handle uintptr, err error) error {
	if err == nil {
		eventDelete.Call(handle)
	}
	return err
}

// finished is started that first waits for the work.
func finished(handle uintptr, err error) error {
	if err != nil {
		return err
	}
	defer eventDelete.Call(handle)
	return event(handle).Sync()
}

// upload and download are reached through an interface, so the host's bytes are not on a stack that could move.
func (q *queue) upload(dst driver.Memory, offset int, src []byte) (uintptr, error) {
	return create(queueMemcpy, q.handle, pointerTo(dst, offset), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)))
}

func (q *queue) download(dst []byte, src driver.Memory, offset int) (uintptr, error) {
	return create(queueMemcpy, q.handle, uintptr(unsafe.Pointer(&dst[0])), pointerTo(src, offset), uintptr(len(dst)))
}

func (q *queue) Upload(dst driver.Memory, offset int, src []byte) error {
	defer runtime.KeepAlive(src)
	return finished(q.upload(dst, offset, src))
}

func (q *queue) Download(dst []byte, src driver.Memory, offset int) error {
	defer runtime.KeepAlive(dst)
	return finished(q.download(dst, src, offset))
}

func (q *queue) StartUpload(dst driver.Memory, offset int, src []byte) error {
	return started(q.upload(dst, offset, src))
}

func (q *queue) StartDownload(dst []byte, src driver.Memory, offset int) error {
	return started(q.download(dst, src, offset))
}

func (q *queue) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return started(create(queueMemcpy, q.handle, pointerTo(dst, dstOffset), pointerTo(src, srcOffset), uintptr(size)))
}

// Reaches is false, so copies between devices go through the host.
func (q *queue) Reaches(driver.Memory) bool { return false }

func (q *queue) CopyFromPeer(driver.Memory, int, driver.Memory, int, int) error {
	return errors.ErrUnsupported
}

func (q *queue) Record() (driver.Event, error) {
	handle, err := create(queueBarrier, q.handle, 0, 0)
	return event(handle), err
}

func (q *queue) Wait(e driver.Event) error {
	return started(create(queueBarrier, q.handle, uintptr(unsafe.Pointer(new(e.(event)))), 1))
}

// Sync waits for an event, since only that has the runtime report failed work.
func (q *queue) Sync() error { return finished(create(queueBarrier, q.handle, 0, 0)) }

func (q *queue) Close() error {
	queueDelete.Call(q.handle)
	return nil
}

// An event is a sycl::event.
type event uintptr

func (e event) Done() (bool, error) {
	status := uint32(eventStatus.Call(uintptr(e)))
	if status == statusUnknown {
		return false, errors.New("sycl: the status of queued work cannot be read")
	}
	return status == statusComplete, nil
}

func (e event) Sync() error {
	eventWait.Call(uintptr(e))
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (e event) Since(start driver.Event) (time.Duration, error) {
	from, to := eventEnd.Call(uintptr(start.(event))), eventEnd.Call(uintptr(e))
	if from == 0 || to == 0 {
		return 0, errors.New("sycl: the events have no times; their queue needs the property enable_profiling")
	}
	return time.Duration(to - from), nil
}

func (e event) Free() error {
	eventDelete.Call(uintptr(e))
	return nil
}
