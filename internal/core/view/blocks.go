package view

import (
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/quant"
)

// In a view of a block dtype, Shape and Len count elements, while Offset and Strides count blocks of Width bytes.
// Blocks run along the last axis, whose stride is always 1.

// Blocked reports whether v's dtype has more than one element in a block.
func (v *View) Blocked() bool { return v.DType >= quant.FirstBlock }

// BlockLen returns the elements in a block of v's dtype.
func (v *View) BlockLen() int {
	if v.Blocked() {
		return quant.Of(v.DType).BlockLen
	}
	return 1
}

// Blocks returns the number of blocks, which for most dtypes is that of the elements.
func (v *View) Blocks() int {
	if v.Blocked() {
		return v.Len / v.BlockLen()
	}
	return v.Len
}

// Extent returns the length of an axis in the unit of its stride.
func (v *View) Extent(axis int) int {
	if v.Blocked() && axis == v.Rank-1 {
		return v.Shape[axis] / v.BlockLen()
	}
	return v.Shape[axis]
}

// setDenseBlocks is SetDense for a block dtype.
func (v *View) setDenseBlocks(shape []int) error {
	count, err := Count(shape, 1)
	if err != nil {
		return err
	}
	format, last := quant.Of(v.DType), len(shape)-1
	if last < 0 || shape[last]%format.BlockLen != 0 {
		return errs.Argumentf("shape %v would split a block of %s; want a last axis that is a multiple of %d",
			Printable(shape), format.Name, format.BlockLen)
	}
	blocks := View{Width: v.Width}
	copy(blocks.Shape[:], shape)
	blocks.Shape[last] /= format.BlockLen
	if blocks.SetDense(blocks.Shape[:len(shape)]) != nil {
		return errTooLarge(shape)
	}
	v.Rank, v.Len, v.Dense, v.Strides = copy(v.Shape[:], shape), count, true, blocks.Strides
	return nil
}

// The numbers of tensor.U8 and tensor.U16.
const uint8DType, uint16DType = 6, 7

// Words returns a view of a block dtype's memory as uint16, or as uint8 if a block's size is odd.
// Code that only moves data can take that in its place. Only the last axis changes its length.
func (v *View) Words() View {
	w := *v
	if w.DType, w.Width = uint16DType, 2; v.Width%2 != 0 {
		w.DType, w.Width = uint8DType, 1
	}
	words, last := v.Width/w.Width, v.Rank-1
	for axis := range last {
		w.Strides[axis] *= words
	}
	w.Shape[last], w.Len, w.Offset = v.Extent(last)*words, v.Blocks()*words, v.Offset*words
	return w
}
