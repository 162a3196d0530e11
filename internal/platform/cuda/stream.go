package cuda

import (
	"errors"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A stream is a CUstream.
type stream struct {
	handle   uintptr
	device   *Device
	borrowed bool // its owner destroys it
}

func (s *stream) Handle() uintptr { return s.handle }

// StartUpload and StartDownload are called through an interface, so the host's bytes are not on a stack that could move.
func (s *stream) StartUpload(dst driver.Memory, offset int, src []byte) error {
	defer runtime.KeepAlive(src)
	return s.enqueue(&cuMemcpyHtoDAsync, pointerTo(dst, offset), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)))
}

func (s *stream) StartDownload(dst []byte, src driver.Memory, offset int) error {
	defer runtime.KeepAlive(dst)
	return s.enqueue(&cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&dst[0])), pointerTo(src, offset), uintptr(len(dst)))
}

// Upload waits for the copy, because the driver may read any memory later that the GPU can reach.
func (s *stream) Upload(dst driver.Memory, offset int, src []byte) error {
	defer runtime.KeepAlive(src)
	if err := s.StartUpload(dst, offset, src); err != nil {
		return err
	}
	return s.Sync()
}

func (s *stream) Download(dst []byte, src driver.Memory, offset int) error {
	defer runtime.KeepAlive(dst)
	if err := s.StartDownload(dst, src, offset); err != nil {
		return err
	}
	return s.Sync()
}

func (s *stream) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return s.enqueue(&cuMemcpyDtoDAsync, pointerTo(dst, dstOffset), pointerTo(src, srcOffset), uintptr(size))
}

// Reaches is true of any GPU's memory: where there is no direct link, the driver goes through the host.
func (s *stream) Reaches(src driver.Memory) bool {
	_, ok := src.(*Memory)
	return ok
}

func (s *stream) CopyFromPeer(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return s.enqueue(&cuMemcpyPeerAsync, pointerTo(dst, dstOffset), s.device.context,
		pointerTo(src, srcOffset), src.(*Memory).device.context, uintptr(size))
}

// enqueue is callPooled for a function whose last argument is the stream.
func (s *stream) enqueue(p *dynlib.Proc, args ...uintptr) error {
	return s.device.callPooled(p, append(append(make([]uintptr, 0, 8), args...), s.handle)...)
}

// callPooled is [Device.call] for arguments that do not point to a stack. It allocates nothing.
func (d *Device) callPooled(p *dynlib.Proc, args ...uintptr) error {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	if err := f.enter(d); err != nil {
		return err
	}
	return f.leave(d, call(p, append(f.args[:0], args...)...))
}

var spareEvents = sync.Pool{New: func() any { return new(event) }}

func (s *stream) Record() (driver.Event, error) {
	e := spareEvents.Get().(*event)
	e.device = s.device
	if err := s.device.callPooled(&cuEventCreate, uintptr(unsafe.Pointer(&e.handle)), 0); err != nil {
		return nil, err
	}
	if err := s.enqueue(&cuEventRecord, e.handle); err != nil {
		return nil, errors.Join(err, e.Free())
	}
	return e, nil
}

func (s *stream) Wait(e driver.Event) error {
	return s.device.call(&cuStreamWaitEvent, s.handle, e.(*event).handle, 0)
}

func (s *stream) Sync() error { return s.enqueue(&cuStreamSynchronize) }

func (s *stream) Close() error {
	if s.borrowed {
		return nil
	}
	return s.device.call(&cuStreamDestroy, s.handle)
}

type event struct {
	handle uintptr
	device *Device
}

func (e *event) Done() (bool, error) {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	if err := f.enter(e.device); err != nil {
		return false, err
	}
	r := result(cuEventQuery.Call(append(f.args[:0], e.handle)...))
	if r == notReady {
		return false, f.leave(e.device, nil)
	}
	return r == 0, f.leave(e.device, check(&cuEventQuery, r))
}

func (e *event) Sync() error { return e.device.call(&cuEventSynchronize, e.handle) }

func (e *event) Since(start driver.Event) (time.Duration, error) {
	var milliseconds float32
	err := e.device.call(&cuEventElapsedTime, uintptr(unsafe.Pointer(&milliseconds)), start.(*event).handle, e.handle)
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

func (e *event) Free() error {
	defer spareEvents.Put(e)
	return e.device.callPooled(&cuEventDestroy, e.handle)
}
