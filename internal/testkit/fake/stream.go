package fake

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A stream starts a goroutine for each task, which waits for the one before.
type stream struct {
	device *Device

	mu   sync.Mutex
	last *event
}

type event struct {
	device *Device
	done   chan struct{}
	at     time.Time
}

// Run queues a task, such as a kernel's work, on a stream of a fake device.
func Run(s *device.Stream, task func()) { s.Driver().(interface{ queue(func()) *event }).queue(task) }

func (s *stream) queue(task func()) *event {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous, e := s.last, &event{device: s.device, done: make(chan struct{})}
	s.last = e
	go func() {
		if previous != nil {
			<-previous.done
		}
		task()
		e.at = time.Now()
		close(e.done)
	}()
	return e
}

func (s *stream) request(task func()) error {
	err := s.device.request()
	if err == nil {
		s.queue(task)
	}
	return err
}

func (s *stream) move(dst, src []byte) error { return s.request(func() { copy(dst, src) }) }

func part(m driver.Memory, offset, size int) []byte { return m.(*Memory).data[offset : offset+size] }

func (s *stream) Upload(dst driver.Memory, offset int, src []byte) error {
	return s.move(part(dst, offset, len(src)), slices.Clone(src))
}

func (s *stream) Download(dst []byte, src driver.Memory, offset int) error {
	if err := s.move(dst, part(src, offset, len(dst))); err != nil {
		return err
	}
	return s.Sync()
}

func (s *stream) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return s.move(part(dst, dstOffset, size), part(src, srcOffset, size))
}

func (s *stream) Record() (driver.Event, error) {
	if err := s.device.request(); err != nil {
		return nil, err
	}
	s.device.handles.Add(1)
	return s.queue(func() {}), nil
}

func (s *stream) Wait(e driver.Event) error {
	return s.request(func() { <-e.(*event).done })
}

func (s *stream) Sync() error { return s.queue(func() {}).Sync() }

func (s *stream) Close() error {
	s.device.handles.Add(-1)
	return nil
}

func (e *event) Done() (bool, error) {
	select {
	case <-e.done:
		return true, nil
	default:
		return false, nil
	}
}

func (e *event) Sync() error {
	<-e.done
	return nil
}

func (e *event) Since(start driver.Event) (time.Duration, error) {
	return e.at.Sub(start.(*event).at), nil
}

func (e *event) Free() error {
	e.device.handles.Add(-1)
	return nil
}

// A fullStream adds the optional interfaces.
type fullStream struct{ *stream }

func (s fullStream) StartUpload(dst driver.Memory, offset int, src []byte) error {
	return s.move(part(dst, offset, len(src)), src)
}

func (s fullStream) StartDownload(dst []byte, src driver.Memory, offset int) error {
	return s.move(dst, part(src, offset, len(dst)))
}

func (s fullStream) CopyFromPeer(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	if _, ok := src.(*Memory); !ok {
		return errors.ErrUnsupported
	}
	return s.Copy(dst, dstOffset, src, srcOffset, size)
}

func (s fullStream) Hold() (resume func() error, err error) {
	resumed := make(chan struct{})
	s.queue(func() { <-resumed })
	return func() error { close(resumed); return nil }, nil
}

func (s fullStream) CopyStrided(width int, shape []int, dst, src driver.Region) error {
	shape, dst, src = slices.Clone(shape), keep(dst), keep(src)
	return s.request(func() { copyRegion(width, shape, dst, src) })
}

func (s fullStream) Fill(element []byte, shape []int, dst driver.Region) error {
	src := driver.Region{Memory: &Memory{data: slices.Clone(element)}, Strides: make([]int, len(shape))}
	return s.CopyStrided(len(element), shape, dst, src)
}

func (s fullStream) CopyWindow(to, from, start gpu.Operand, _ gpu.Arena, fault driver.Memory) error {
	width, shape, dst := to.DType.Size(), slices.Clone(to.Shape), keep(to.Region)
	src, dims, begin, indexWidth := keep(from.Region), slices.Clone(from.Shape), keep(start.Region), start.DType.Size()
	return s.request(func() {
		for axis, size := range shape {
			index := part(begin.Memory, (begin.Offset+axis*begin.Strides[0])*indexWidth, indexWidth)
			start := int64(int32(binary.LittleEndian.Uint32(index)))
			if len(index) == 8 {
				start = int64(binary.LittleEndian.Uint64(index))
			}
			if start < 0 || start > int64(dims[axis]-size) {
				part(fault, 0, 1)[0] = 1
				return
			}
			src.Offset += int(start) * src.Strides[axis]
		}
		copyRegion(width, shape, dst, src)
	})
}

func keep(r driver.Region) driver.Region {
	r.Strides = slices.Clone(r.Strides)
	return r
}

func copyRegion(width int, shape []int, dst, src driver.Region) {
	if len(shape) == 0 {
		copy(part(dst.Memory, dst.Offset*width, width), part(src.Memory, src.Offset*width, width))
		return
	}
	entry := func(r driver.Region, i int) driver.Region {
		return driver.Region{Memory: r.Memory, Offset: r.Offset + i*r.Strides[0], Strides: r.Strides[1:]}
	}
	for i := range shape[0] {
		copyRegion(width, shape[1:], entry(dst, i), entry(src, i))
	}
}
