package opdef

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// SliceParams say where the window starts. It has the output's shape.
type SliceParams struct {
	// Begin has the values of the input named begin, if that started on the host. Otherwise it can be nil.
	Begin []int
}

// Slice takes input, begin and size. Its guard checks a begin that the shape rule did not need.
var Slice = dispatch.Define(dispatch.Definition[SliceParams]{
	Name:    "Slice",
	Inputs:  append(of("T", "input"), of("Index", "begin", "size")...),
	Outputs: oneOutput,
	Types:   movableWithIndices,
	Check:   checkSlice,
	Guard:   dispatch.Guard[SliceParams]{Input: "begin", Check: guardSlice, Fault: "begin puts the window outside the input"},
})

func checkSlice(c *dispatch.Check, p *SliceParams) error {
	shape, beginInput, sizeInput := c.Input(0).Shape(), c.Input(1), c.Input(2)
	if !isVector(beginInput, len(shape)) {
		return errVector("begin", beginInput, len(shape))
	}
	if !isVector(sizeInput, len(shape)) {
		return errVector("size", sizeInput, len(shape))
	}
	size, err := c.Ints(2)
	if err != nil {
		return err
	}
	// A begin on a device stays there, unless the output's shape depends on it.
	var begin []int
	if beginInput.Pointer() != nil || slices.Contains(size, -1) {
		if begin, err = c.Ints(1); err != nil {
			return err
		}
		p.Begin = begin
		c.SkipGuard()
		if liesInside(shape, begin, size) && !tensor.BlockTypes.Has(c.Input(0).DType()) {
			c.AddOutput(size...)
			return nil
		}
	}
	return checkWindow(c, shape, begin, size)
}

// liesInside is a quick test for the usual window, which is valid and has no size of -1.
func liesInside(shape, begin, size []int) bool {
	begin, size = begin[:len(shape)], size[:len(shape)]
	for axis, dim := range shape {
		if uint(size[axis]) > uint(dim) || uint(begin[axis]) > uint(dim-size[axis]) {
			return false
		}
	}
	return true
}

// checkWindow declares the output of a Slice whose begin may be unknown, and so nil.
func checkWindow(c *dispatch.Check, shape, begin, size []int) error {
	var window dims
	for axis, dim := range shape {
		length := size[axis]
		if length < -1 || length > dim {
			return errSize(shape, axis, length)
		}
		if axis < len(begin) {
			if length == -1 {
				length = dim - begin[axis]
			}
			if !windowFits(dim, begin[axis], length) {
				return errSliceBegin(shape, size, axis, begin[axis], length)
			}
		}
		window[axis] = length
	}
	if c.AddOutput(window[:len(shape)]...); len(begin) == 0 {
		return nil
	}
	return checkBeginsBlock(c.Input(0), begin[len(begin)-1])
}

// checkBeginsBlock checks where a window begins on the last axis.
func checkBeginsBlock(input *dispatch.Operand, begin int) error {
	if begin%input.DType().BlockLen() != 0 {
		return errSplitsBlock(input, fmt.Sprintf("begin[%d] = %d", input.Rank()-1, begin))
	}
	return nil
}

func errSize(shape []int, axis, size int) error {
	return fmt.Errorf("size[%d] is %d, want -1 or a size in [0, %d] for axis %d of shape %v", axis, size, shape[axis], axis, shape)
}

// errSliceBegin reports a bad size on any axis before a bad begin, so that the error is the same when begin is on a device.
func errSliceBegin(shape, sizes []int, axis, begin, size int) error {
	for later, dim := range shape {
		if sizes[later] < -1 || sizes[later] > dim {
			return errSize(shape, later, sizes[later])
		}
	}
	return errWindow(shape, axis, begin, size)
}

func guardSlice(c *dispatch.Call, begin *dispatch.Operand, _ *SliceParams) error {
	shape := c.Input(0).Shape()
	for axis, size := range c.Output(0).Shape() {
		if !windowFits(shape[axis], begin.Int(axis), size) {
			return errWindow(shape, axis, begin.Int(axis), size)
		}
	}
	if len(shape) == 0 {
		return nil
	}
	return checkBeginsBlock(c.Input(0), begin.Int(len(shape)-1))
}

func windowFits(dim, begin, size int) bool { return begin >= 0 && begin <= dim && size <= dim-begin }

func errWindow(shape []int, axis, begin, size int) error {
	dim := shape[axis]
	if begin < 0 || begin > dim {
		return fmt.Errorf("begin[%d] is %d, want it in [0, %d] for axis %d of shape %v", axis, begin, dim, axis, shape)
	}
	return fmt.Errorf("a size of %d from begin[%d] = %d ends past %d, want a size in [0, %d] for axis %d of shape %v",
		size, axis, begin, dim, dim-begin, axis, shape)
}

func isVector(o *dispatch.Operand, length int) bool { return o.Rank() == 1 && o.Len() == length }

func errVector(name string, o *dispatch.Operand, rank int) error {
	return fmt.Errorf("%s has shape %v, want [%d]: one index for each axis of the input", name, o.Shape(), rank)
}

// StridedSliceParams say where the output comes from: its index i on an axis is the input's Start + i*Step.
type StridedSliceParams struct {
	Start, Step [tensor.MaxRank]int
}

// StridedSlice takes input, begin, end and strides.
var StridedSlice = dispatch.Define(dispatch.Definition[StridedSliceParams]{
	Name:    "StridedSlice",
	Inputs:  append(of("T", "input"), of("Index", "begin", "end", "strides")...),
	Outputs: oneOutput,
	Types:   withIndices,
	Check:   checkStridedSlice,
})

func checkStridedSlice(c *dispatch.Check, p *StridedSliceParams) (err error) {
	var space dims
	shape := shapeOf(c.Input(0), &space)
	var lists [3][]int
	for i, name := range [...]string{"begin", "end", "strides"} {
		if list := c.Input(1 + i); !isVector(list, c.Input(1).Len()) || list.Len() > len(shape) {
			return fmt.Errorf("%s has shape %v, want begin, end and strides to be vectors of one length, at most the input's rank %d",
				name, list.Shape(), len(shape))
		}
		if lists[i], err = c.Ints(1 + i); err != nil {
			return err
		}
	}
	for axis := range shape {
		p.Step[axis] = 1
	}
	for axis, step := range lists[2] {
		if step == 0 {
			return fmt.Errorf("strides[%d] is 0, want any other step for axis %d", axis, axis)
		}
		start, count := pythonRange(shape[axis], lists[0][axis], lists[1][axis], step)
		if shape[axis] = count; count > 0 {
			p.Start[axis] = start
		}
		if count > 1 {
			p.Step[axis] = step
		}
	}
	c.AddOutput(shape...)
	return nil
}

// pythonRange returns the first index of x[begin:end:step], and how many there are.
func pythonRange(dim, begin, end, step int) (start, count int) {
	low, high := 0, dim
	if step < 0 {
		low, high = -1, dim-1
	}
	clamp := func(index int) int {
		if index < 0 {
			index += dim
		}
		return min(max(index, low), high)
	}
	start, end = clamp(begin), clamp(end)
	switch {
	case step > 0 && start < end:
		return start, (end-start-1)/step + 1
	case step < 0 && start > end:
		return start, (end-start+1)/step + 1
	}
	return start, 0
}

// SliceUpdateParams hold the values of the input named begin.
type SliceUpdateParams struct {
	Begin [tensor.MaxRank]int

	// Unread says that Begin is not filled in, because that input is on a device or is a plan's stand-in.
	// Only a kernel with the extension [UnreadBegin] gets such a call, and it reads the input itself.
	Unread bool
}

// UnreadBegin is the extension of SliceUpdate for the calls with [SliceUpdateParams.Unread].
const UnreadBegin = "unread begin"

// SliceUpdate takes input, update and begin. Its guard checks a begin that the shape rule could not read.
var SliceUpdate = dispatch.Define(dispatch.Definition[SliceUpdateParams]{
	Name:       "SliceUpdate",
	Inputs:     append(of("T", "input", "update"), of("Index", "begin")...),
	Outputs:    oneOutput,
	Types:      withIndices,
	Check:      checkSliceUpdate,
	Guard:      dispatch.Guard[SliceUpdateParams]{Input: "begin", Check: guardSliceUpdate, Fault: "begin puts the update outside the input"},
	Extensions: map[string]func(*SliceUpdateParams) bool{UnreadBegin: func(p *SliceUpdateParams) bool { return p.Unread }},
})

func checkSliceUpdate(c *dispatch.Check, p *SliceUpdateParams) error {
	shape, update, beginInput := c.Input(0).Shape(), c.Input(1).Shape(), c.Input(2)
	if len(update) != len(shape) {
		return fmt.Errorf("update has shape %v, want the rank of the input's shape %v", update, shape)
	}
	if !isVector(beginInput, len(shape)) {
		return errVector("begin", beginInput, len(shape))
	}
	for axis, dim := range shape {
		if update[axis] > dim {
			return fmt.Errorf("update %v does not fit: want a size in [0, %d] for axis %d of shape %v", update, dim, axis, shape)
		}
	}
	if p.Unread = beginInput.Pointer() == nil && len(shape) > 0; !p.Unread {
		begin, err := c.Ints(2)
		if err != nil {
			return err
		}
		for axis, dim := range shape {
			if !windowFits(dim, begin[axis], update[axis]) {
				return errUpdate(shape, update, axis, begin[axis])
			}
			p.Begin[axis] = begin[axis]
		}
		c.SkipGuard()
	}
	c.AddOutput(shape...)
	return nil
}

func guardSliceUpdate(c *dispatch.Call, begin *dispatch.Operand, _ *SliceUpdateParams) error {
	shape, update := c.Input(0).Shape(), c.Input(1).Shape()
	for axis, dim := range shape {
		if !windowFits(dim, begin.Int(axis), update[axis]) {
			return errUpdate(shape, update, axis, begin.Int(axis))
		}
	}
	return nil
}

func errUpdate(shape, update []int, axis, begin int) error {
	return fmt.Errorf("update %v does not fit: %w", update, errWindow(shape, axis, begin, update[axis]))
}
