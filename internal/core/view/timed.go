package view

import (
	"strconv"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/timeline"
)

// CopyFor is Copy on behalf of an op or a function, under whose name a profile lists it.
func CopyFor(name string, s *machine.Stream, dst, src *View) error {
	if !timeline.On() {
		return Copy(s, dst, src)
	}
	return timed(name, s, dst.Device, src, func(s *machine.Stream) error { return Copy(s, dst, src) })
}

// CloneFor is to Clone what CopyFor is to Copy.
func CloneFor(name string, s *machine.Stream, d *machine.Device, src *View) (clone *Handle, err error) {
	if !timeline.On() {
		return Clone(s, d, src)
	}
	err = timed(name, s, d, src, func(s *machine.Stream) (err error) {
		clone, err = Clone(s, d, src)
		return err
	})
	return clone, err
}

// ReadFor is CopyFor to the host, for a function that reads values. A profile lists it only if it is a transfer.
func ReadFor(name string, dst, src *View) error {
	if src.Device.IsHost() {
		return Copy(inline, dst, src)
	}
	return CopyFor(name, inline, dst, src)
}

// timed runs a copy of src to a device as a span, on the stream that Copy would use.
func timed(name string, s *machine.Stream, to *machine.Device, src *View, run func(*machine.Stream) error) error {
	if src.Len == 0 {
		return run(s)
	}
	span := &timeline.Span{Op: name, Device: to.Name(), Bytes: int64(src.Size()), Operands: string(src.AppendShape(nil))}
	runTimed := func(s *machine.Stream) error {
		span.Begin(s)
		defer span.End()
		return run(s)
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	switch {
	case src.Device == to:
		span.Kind = timeline.Copy
		if s.Device() != to {
			return runTimed(inline)
		}
	case to.IsHost():
		span.Kind, span.Device = timeline.Download, src.Device.Name()
		return onStreamFor(s, src, runTimed)
	case src.Device.IsHost():
		span.Kind = timeline.Upload
	default:
		span.Kind = timeline.PeerCopy
	}
	return runTimed(s)
}

// AppendShape adds v's shape to text, as fmt prints a list.
func (v *View) AppendShape(text []byte) []byte {
	text = append(text, '[')
	for axis, dim := range v.Dims() {
		if axis > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(text, int64(dim), 10)
	}
	return append(text, ']')
}
