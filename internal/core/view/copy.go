package view

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/cpu/movement"
)

// Copy copies between views of one shape and width that share no element, on any two devices.
// It uses s for the work on s's device, which must be dst's unless dst is on the host.
// Only a copy between host views on a host stream from NewStream is still using host memory afterwards.
func Copy(s *machine.Stream, dst, src *View) error {
	if dst.Len == 0 {
		return nil
	}
	if dst.Blocked() {
		to, from := dst.Words(), src.Words()
		return Copy(s, &to, &from)
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	defer runtime.KeepAlive([2]*machine.Buffer{dst.Buffer, src.Buffer}) // either may be a mapping
	switch {
	case dst.Device.IsHost() && src.Device.IsHost():
		return copyOnHost(s, dst, src)
	case dst.Device.IsHost():
		if err := inline.Before(dst.Buffer, machine.Write); err != nil {
			return err
		}
		return onStreamFor(s, src, func(s *machine.Stream) error { return download(s, dst, src) })
	case src.Device.IsHost():
		if err := inline.Before(src.Buffer, machine.Read); err != nil {
			return err
		}
		return upload(s, dst, src)
	case dst.Device == src.Device:
		return copyOnDevice(s, dst, src)
	}
	return copyBetweenDevices(s, dst, src)
}

// Clone returns a dense copy of src on a device, which is s's or the host.
func Clone(s *machine.Stream, d *machine.Device, src *View) (*Handle, error) {
	clone := NewHandle(new(src.Like(d)))
	owner := s
	if d.IsHost() {
		owner = inline
	}
	err := clone.view.Alloc(owner)
	if err == nil {
		err = Copy(s, &clone.view, src)
	}
	if err != nil {
		clone.Release()
		return nil, err
	}
	return clone, nil
}

var inline = machine.Host().Stream()

// onStreamFor runs read on s if that is of src's device, and otherwise on the stream that is producing src.
func onStreamFor(s *machine.Stream, src *View, read func(*machine.Stream) error) error {
	if s.Device() != src.Device {
		s = src.Buffer.Writer()
	}
	if s.Enter() != nil {
		s = src.Device.Stream()
		if err := s.Enter(); err != nil {
			return err
		}
	}
	defer s.Leave()
	return read(s)
}

func hostCopy(dst, src *View) {
	movement.Copy(isa.Best(), dst.Width, dst.Dims(), dst.Data, dst.Steps(), src.Data, src.Steps())
}

// ordered runs queue, which puts work that copies src to dst on s, in order with the other streams.
func ordered(s *machine.Stream, dst, src *View, queue func() error) error {
	if err := errors.Join(s.Before(src.Buffer, machine.Read), s.Before(dst.Buffer, machine.Write)); err != nil {
		return err
	}
	defer s.After(src.Buffer, machine.Read)
	defer s.After(dst.Buffer, machine.Write)
	return queue()
}

func copyOnHost(s *machine.Stream, dst, src *View) error {
	if !s.Device().IsHost() {
		s = inline
	}
	return ordered(s, dst, src, func() error {
		if s.Inline() {
			hostCopy(dst, src)
			return nil
		}
		to, from := *dst, *src
		to.Buffer.Retain()
		from.Buffer.Retain()
		s.Queue(func() error {
			hostCopy(&to, &from)
			to.Free()
			from.Free()
			return nil
		})
		return nil
	})
}

// Region returns a device view in the driver's terms.
func (v *View) Region() driver.Region {
	return driver.Region{Memory: v.Buffer.Memory(), Offset: v.Offset, Strides: v.Steps()}
}

func copyOnDevice(s *machine.Stream, dst, src *View) error {
	if dst.Dense && src.Dense {
		return s.Copy(dst.Buffer, dst.Offset*dst.Width, src.Buffer, src.Offset*src.Width, dst.Size())
	}
	copier, ok := s.Driver().(driver.StridedCopier)
	if !ok {
		return relay(s, machine.Host(), dst, src)
	}
	return ordered(s, dst, src, func() error {
		if err := copier.CopyStrided(dst.Width, dst.Dims(), dst.Region(), src.Region()); err != nil {
			return fmt.Errorf("%s: strided copy: %w", s.Device(), err)
		}
		return nil
	})
}

// relay copies by way of a dense array on a device, which is s's or the host.
func relay(s *machine.Stream, via *machine.Device, dst, src *View) error {
	middle, err := Clone(s, via, src)
	if err != nil {
		return err
	}
	defer middle.Release()
	return Copy(s, dst, &middle.view)
}

func hasStridedCopy(s *machine.Stream) bool {
	_, ok := s.Driver().(driver.StridedCopier)
	return ok
}

func upload(s *machine.Stream, dst, src *View) error {
	switch {
	case !src.Dense:
		return relay(s, machine.Host(), dst, src)
	case dst.Dense:
		return s.Upload(dst.Buffer, dst.Offset*dst.Width, src.Bytes())
	case hasStridedCopy(s):
		return relay(s, s.Device(), dst, src)
	}
	return uploadRuns(s, dst, src)
}

// uploadRuns sends each unbroken run by itself. Patching the covering span would be quicker,
// but could undo another goroutine's write to the gaps.
func uploadRuns(s *machine.Stream, dst, src *View) error {
	var nest loop.Nest
	nest.Reset(dst.Dims())
	nest.Add(dst.Dims(), dst.Steps(), dst.Offset)
	nest.Merge()
	axes, run := nest.Rank, 1
	if nest.Strides[0][axes-1] == 1 {
		axes, run = axes-1, nest.Shape[axes-1]
	}
	var at loop.Cursor
	at.Seek(&nest, axes, 0)
	for rest := src.Bytes(); len(rest) > 0; rest = rest[run*dst.Width:] {
		if err := s.Upload(dst.Buffer, at.Offsets[0]*dst.Width, rest[:run*dst.Width]); err != nil {
			return err
		}
		at.Next(&nest)
	}
	return nil
}

func download(s *machine.Stream, dst, src *View) error {
	switch {
	case src.Dense && dst.Dense:
		return s.Download(dst.Bytes(), src.Buffer, src.Offset*src.Width)
	case src.Dense:
		return relay(s, machine.Host(), dst, src)
	case hasStridedCopy(s):
		return relay(s, s.Device(), dst, src)
	}
	low, high := src.Span()
	span, err := inline.Alloc((high - low + 1) * src.Width)
	if err != nil {
		return err
	}
	defer span.Release()
	if err := s.Download(unsafe.Slice((*byte)(span.Host()), span.Size()), src.Buffer, (src.Offset+low)*src.Width); err != nil {
		return err
	}
	onHost := *src
	onHost.Offset = -low
	onHost.Attach(span)
	hostCopy(dst, &onHost)
	return nil
}

func copyBetweenDevices(s *machine.Stream, dst, src *View) error {
	if !src.Dense {
		return onStreamFor(s, src, func(from *machine.Stream) error {
			dense, err := Clone(from, src.Device, src)
			if err != nil {
				return err
			}
			defer dense.Release()
			return Copy(s, dst, &dense.view)
		})
	}
	if !dst.Dense {
		return relay(s, s.Device(), dst, src)
	}
	return s.Copy(dst.Buffer, dst.Offset*dst.Width, src.Buffer, src.Offset*src.Width, dst.Size())
}

// Zero clears a view that has just been allocated on s, a default stream.
func Zero(s *machine.Stream, v *View) error {
	switch {
	case v.Len == 0 || v.Buffer.Zeroed():
		return nil
	case v.Blocked():
		words := v.Words()
		return Zero(s, &words)
	case v.Device.IsHost():
		movement.Fill(isa.Best(), []byte{0}, []int{v.Size()}, v.Data, []int{1})
		return nil
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	if copier, ok := s.Driver().(driver.StridedCopier); ok {
		return ordered(s, v, v, func() error { return copier.Fill(make([]byte, v.Width), v.Dims(), v.Region()) })
	}
	zeros := make([]byte, min(v.Size(), 4<<20))
	for done := 0; done < v.Size(); done += len(zeros) {
		if err := s.Upload(v.Buffer, done, zeros[:min(len(zeros), v.Size()-done)]); err != nil {
			return err
		}
	}
	return nil
}
