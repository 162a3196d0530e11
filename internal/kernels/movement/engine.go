// Package movement has the kernels that are nothing but strided copies. They serve the host and every
// driver with a strided copy, and every dtype, since only an element's width matters.
package movement

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/tensor"
)

// An Engine copies on the host with a CPU tier, and on a device with its driver.
type Engine struct {
	Tier isa.Tier

	total int // the bytes that a call moves in several copies, if it does
}

type dims = [tensor.MaxRank]int

// A window is a part of an operand.
type window struct {
	of      *dispatch.Operand
	offset  int // from the operand's element at index 0
	strides dims
}

func whole(o *dispatch.Operand) window {
	w := window{of: o}
	for axis, stride := range o.Strides() {
		w.strides[axis] = stride
	}
	return w
}

// advance moves w along an axis, by a count of elements.
func (w *window) advance(axis, count int) {
	if v := viewOf(w.of); v.Blocked() && axis == v.Rank-1 {
		count /= v.BlockLen()
	}
	w.offset += count * w.strides[axis]
}

func (w *window) pointer() unsafe.Pointer {
	return unsafe.Add(w.of.Pointer(), w.offset*w.of.DType().Size())
}

func (e Engine) copy(c *dispatch.Call, shape []int, dst, src *window) error {
	if Blocked(dst.of) {
		return e.copyBlocks(c, shape, dst, src)
	}
	return e.copyElements(c, shape, dst, src)
}

func (e Engine) copyElements(c *dispatch.Call, shape []int, dst, src *window) error {
	width := dst.of.DType().Size()
	switch {
	case slices.Contains(shape, 0):
		return nil
	case dst.of.OnHost():
		movement.CopyPart(e.Tier, e.total, width, shape, dst.pointer(), dst.strides[:len(shape)], src.pointer(), src.strides[:len(shape)])
		return nil
	}
	return withCopier(c, func(copier driver.StridedCopier, args *arguments) error {
		return copier.CopyStrided(width, args.keep(0, shape), args.region(1, dst, len(shape)), args.region(2, src, len(shape)))
	})
}

func (e Engine) fill(c *dispatch.Call, shape []int, dst *window, element []byte) error {
	switch {
	case slices.Contains(shape, 0):
		return nil
	case dst.of.OnHost():
		movement.Fill(e.Tier, element, shape, dst.pointer(), dst.strides[:len(shape)])
		return nil
	}
	return withCopier(c, func(copier driver.StridedCopier, args *arguments) error {
		return copier.Fill(element, args.keep(0, shape), args.region(1, dst, len(shape)))
	})
}

var errNoCopier = errors.New("the driver has no strided copy")

func withCopier(c *dispatch.Call, run func(driver.StridedCopier, *arguments) error) error {
	copier, ok := c.Stream().Driver().(driver.StridedCopier)
	if !ok {
		return errNoCopier
	}
	args := deviceArguments.Get().(*arguments)
	defer deviceArguments.Put(args)
	return run(copier, args)
}

// arguments holds copies of the shape and strides for a driver. Passing the originals would make them
// escape to the heap, even in calls on the host.
type arguments [3]dims

var deviceArguments = sync.Pool{New: func() any { return new(arguments) }}

func (a *arguments) keep(slot int, list []int) []int { return a[slot][:copy(a[slot][:], list)] }

func (a *arguments) region(slot int, w *window, rank int) driver.Region {
	return driver.Region{Memory: w.of.Buffer().Driver(), Offset: w.of.Offset() + w.offset, Strides: a.keep(slot, w.strides[:rank])}
}
