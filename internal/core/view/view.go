// Package view implements package tensor: a strided view of a buffer,
// the handle that owns a reference to it, and copies between any two views.
package view

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/machine"
)

// MaxRank is the most axes that a view has.
const MaxRank = loop.MaxRank

// A View places an array in a buffer. The element at index i is number
//
//	Offset + i[0]*Strides[0] + … + i[Rank-1]*Strides[Rank-1]
type View struct {
	Device *machine.Device
	Buffer *machine.Buffer // nil if there is no element, or no storage
	Data   unsafe.Pointer  // the element at index 0, on the host
	Offset int
	Len    int
	Rank   int
	Width  int   // bytes in an element, or in a block: see blocks.go
	DType  uint8 // a tensor.DType
	Dense  bool  // row-major, with no gaps

	Low, High uint64 // from the lowest element to the end of the highest, on a line that all memory shares; see Near

	Shape, Strides [MaxRank]int
}

// Count returns the number of elements in a shape, or why no array can have it.
func Count(shape []int, width int) (int, error) {
	if len(shape) > MaxRank {
		return 0, errs.Argumentf("shape %v has rank %d, want at most %d", Printable(shape), len(shape), MaxRank)
	}
	// Even an empty array has strides, so the dimensions that are not 0 must fit.
	count, bytes := 1, uint(width)
	for axis, dim := range shape {
		if dim < 0 {
			return 0, errs.Argumentf("shape %v is %d on axis %d, want 0 or more", Printable(shape), dim, axis)
		}
		var carry uint
		if carry, bytes = bits.Mul(bytes, uint(max(dim, 1))); carry != 0 || bytes > math.MaxInt {
			return 0, errTooLarge(shape)
		}
		count *= dim
	}
	return count, nil
}

func errTooLarge(shape []int) error {
	return errs.Argumentf("shape %v is too large: its size in bytes overflows an int", Printable(shape))
}

// Printable copies a list for an error message, so that the original need not move to the heap.
func Printable(list []int) []int { return append([]int{}, list...) }

// SetDense gives v a shape and a row-major layout. Its DType and Width must be set.
func (v *View) SetDense(shape []int) error {
	if v.Blocked() {
		return v.setDenseBlocks(shape)
	}
	count, err := Count(shape, v.Width)
	if err != nil {
		return err
	}
	v.Rank, v.Len, v.Dense = len(shape), count, true
	stride := 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		v.Shape[axis], v.Strides[axis] = shape[axis], stride
		stride *= max(shape[axis], 1)
	}
	return nil
}

// Like returns a dense view of v's dtype and shape on a device, with no storage.
func (v *View) Like(d *machine.Device) View {
	like := View{Device: d, Width: v.Width, DType: v.DType}
	_ = like.SetDense(v.Dims()) // v's shape is valid
	return like
}

// Refresh works out Len, Dense and Data after a change to the other fields.
func (v *View) Refresh() {
	v.Len, v.Dense = 1, true
	for axis := v.Rank - 1; axis >= 0; axis-- {
		extent := v.Extent(axis)
		if extent != 1 && v.Strides[axis] != v.Len {
			v.Dense = false
		}
		v.Len *= extent
	}
	v.Len *= v.BlockLen()
	if v.Len == 0 {
		v.Buffer, v.Offset, v.Dense = nil, 0, true
	}
	v.Attach(v.Buffer)
}

// Attach points v at a buffer, or at none.
func (v *View) Attach(b *machine.Buffer) {
	v.Buffer, v.Data, v.Low, v.High = b, nil, 0, 0
	if b == nil {
		return
	}
	if b.Host() != nil {
		v.Data = unsafe.Add(b.Host(), v.Offset*v.Width)
	}
	low, high := v.Span()
	origin := b.Origin() + uint64(v.Offset*v.Width)
	v.Low, v.High = origin+uint64(low*v.Width), origin+uint64((high+1)*v.Width)
}

// Alloc gives a dense view new storage of any content, on its device, which is s's.
func (v *View) Alloc(s *machine.Stream) error {
	if v.Len == 0 {
		return nil
	}
	b, err := s.Alloc(v.Size())
	if err == nil {
		v.Attach(b)
	}
	return err
}

// Free drops v's reference to its buffer.
func (v *View) Free() {
	if b := v.Buffer; b != nil {
		v.Buffer, v.Data = nil, nil
		b.Release()
	}
}

// Dims returns the shape, not a copy.
func (v *View) Dims() []int { return v.Shape[:v.Rank:v.Rank] }

// Is reports whether v has a dtype and a shape.
func (v *View) Is(dtype uint8, shape []int) bool {
	if v.DType != dtype || v.Rank != len(shape) {
		return false
	}
	for axis, dim := range shape {
		if v.Shape[axis] != dim {
			return false
		}
	}
	return true
}

// Steps returns the strides, not a copy.
func (v *View) Steps() []int { return v.Strides[:v.Rank:v.Rank] }

// Size returns the bytes in a dense copy.
func (v *View) Size() int { return v.Blocks() * v.Width }

// Bytes returns the memory of a dense host view.
func (v *View) Bytes() []byte { return unsafe.Slice((*byte)(v.Data), v.Size()) }

// Span returns the lowest and the highest element or block of a view that is not empty, counted from its element at index 0.
func (v *View) Span() (low, high int) {
	if v.Dense {
		return 0, v.Blocks() - 1
	}
	for axis, stride := range v.Steps() {
		reach := (v.Extent(axis) - 1) * stride
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

// Broadcast reports whether several indices share an element.
func (v *View) Broadcast() bool {
	if v.Dense {
		return false
	}
	for axis, dim := range v.Dims() {
		if dim > 1 && v.Strides[axis] == 0 {
			return true
		}
	}
	return false
}
