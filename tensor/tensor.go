// Package tensor holds n-dimensional arrays on the host or on a device.
//
// A [Tensor] is a handle on a strided view of reference-counted storage. Its methods make views, which
// cost the same at any size and share memory; the functions of package ops make new tensors.
// Wherever a method takes an axis, a negative one counts from the end.
//
// # Memory
//
// Every handle, a view too, has its own reference, so releasing one never affects another. On the host
// [Tensor.Release] is optional and lets the memory be reused at once. On a device it is worth calling,
// though the garbage collector will get there in the end. A [Scope] releases many tensors together.
//
// # Errors
//
// Nothing here panics on bad input, and every method accepts a nil *Tensor. Any number of goroutines may
// use a tensor, provided that none writes or releases it while another is using it.
package tensor

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// MaxRank is the most axes that a tensor can have: 8.
const MaxRank = view.MaxRank

var (
	// ErrArgument is matched by every error that is due to bad input.
	ErrArgument = errs.ErrArgument

	// ErrReleased means that a tensor was used after its Release.
	ErrReleased = errs.ErrReleased
)

// A Tensor is an array with a dtype and a shape, on one device.
// Its dtype, shape and device never change, and can be read even after Release.
type Tensor view.Handle

func (t *Tensor) handle() *view.Handle { return (*view.Handle)(t) }

var nilView view.View

func (t *Tensor) view() *view.View {
	if t == nil {
		return &nilView
	}
	return t.handle().View()
}

// usable returns an error, on behalf of the named function, unless t has storage.
func (t *Tensor) usable(function string) error {
	if t.handle().Live() {
		return nil
	}
	return failed(function, t.handle().Problem("the tensor"))
}

func failed(function string, err error) error { return fmt.Errorf("tensor.%s: %w", function, err) }

func badArgument(function, format string, args ...any) error {
	return failed(function, errs.Argumentf(format, args...))
}

// DType returns the type of t's elements.
func (t *Tensor) DType() DType { return DType(t.view().DType) }

// Device returns the device that holds t.
func (t *Tensor) Device() *device.Device { return (*device.Device)(t.view().Device) }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return t.view().Rank }

// Shape returns a copy of t's dimensions.
func (t *Tensor) Shape() []int { return slices.Clone(t.view().Dims()) }

// Dim returns the length of an axis, or 0 if there is no such axis. A negative axis counts from the end.
func (t *Tensor) Dim(axis int) int {
	v := t.view()
	if axis < -v.Rank || axis >= v.Rank {
		return 0
	}
	return v.Shape[(axis+v.Rank)%v.Rank]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.view().Len }

// Dense reports whether t's elements lie in row-major order with no gaps.
func (t *Tensor) Dense() bool { return t.view().Dense }

// Release gives up t's reference to its storage. Releasing t again does nothing; other use gives [ErrReleased].
func (t *Tensor) Release() {
	if t != nil {
		t.handle().Release()
	}
}

// To returns a new handle with t's values on d: a dense copy, or a view of the same memory if t is there already.
// It has finished with t's memory, if that is on the host, when it returns.
func (t *Tensor) To(d *device.Device) (*Tensor, error) {
	if d.Stream() == nil {
		return nil, badArgument("To", "the device is nil")
	}
	return t.to("To", d.Stream())
}

// ToStream is [Tensor.To] for the device of s, with the copy queued on s.
func (t *Tensor) ToStream(s *device.Stream) (*Tensor, error) {
	if s.Device() == nil {
		return nil, badArgument("ToStream", "the stream is nil")
	}
	return t.to("ToStream", s)
}

func (t *Tensor) to(function string, s *device.Stream) (*Tensor, error) {
	recorder := t.handle().Recorder()
	if recorder == nil {
		if err := t.usable(function); err != nil {
			return nil, err
		}
	}
	stream := (*machine.Stream)(s)
	if t.Device() == s.Device() {
		return (*Tensor)(t.handle().Derive(t.view())), nil
	}
	var clone *view.Handle
	var err error
	if recorder != nil {
		clone, err = recorder.Transfer(stream.Device(), t.handle())
	} else {
		clone, err = view.CloneFor(function, stream, stream.Device(), t.view())
	}
	if err != nil {
		return nil, failed(function, err)
	}
	return (*Tensor)(clone), nil
}
