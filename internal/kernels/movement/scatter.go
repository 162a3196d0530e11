package movement

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/ops/opdef"
)

// CopyInput starts an op that changes a part of its first input: it copies that to the output, unless they are the same.
func (e Engine) CopyInput(c *dispatch.Call) error {
	if view.Same(viewOf(c.Output(0)), viewOf(c.Input(0))) {
		return nil
	}
	dst, src := whole(c.Output(0)), whole(c.Input(0))
	return e.copy(c, dst.of.Shape(), &dst, &src)
}

// StartScatter copies the input to the output, and describes in s what is left to do, unless there are no indices.
// It returns the indices and updates that s refers to, which are dense copies if the given views do not suit.
func (e Engine) StartScatter(c *dispatch.Call, p *opdef.ScatterParams, s *loop.Scatter) (indices, updates *dispatch.Operand, err error) {
	dst, indices, updates := c.Output(0), c.Input(1), c.Input(2)
	if err = e.CopyInput(c); err != nil || indices.Len() == 0 {
		return nil, nil, err
	}
	axis, end, width := p.Axis, p.Axis+indices.Rank(), dst.DType().Size()
	if indices, s.IndexStep, err = e.flatten(c, indices, 0, indices.Rank(), false); err != nil {
		return nil, nil, err
	}
	// The host's vector loops need rows that are contiguous in both operands.
	const leastRow, leastElements = 16, 4096
	last := dst.Rank() - 1
	repack := dst.OnHost() && axis < last && dst.Shape()[last] >= leastRow && updates.Len() >= leastElements &&
		dst.Strides()[last] == 1 && updates.Strides()[updates.Rank()-1] != 1
	if updates, s.UpdateStep, err = e.flatten(c, updates, axis, end, repack); err != nil {
		return nil, nil, err
	}
	s.Dim, s.Stride, s.Count, s.IndexWidth = dst.Shape()[axis], dst.Strides()[axis]*width, indices.Len(), indices.DType().Size()
	s.Combine = loop.Combine(slices.Index(combineNames[:], p.Combine))

	n := &s.Slice
	n.Reset(dst.Shape())
	n.Operands, n.Shape[axis] = 2, 1
	for i, stride := range dst.Strides() {
		n.Strides[0][i] = stride * width
		if i < axis {
			n.Strides[1][i] = updates.Strides()[i] * width
		} else if i > axis {
			n.Strides[1][i] = updates.Strides()[end+i-axis-1] * width
		}
	}
	n.Simplify()
	return indices, updates, nil
}

var combineNames = [...]string{loop.Assign: "none", loop.Add: "add", loop.Max: "max", loop.Min: "min"}

// flatten returns the step in bytes that walks the axes of o from first to end as one.
// If there is none, or if repack is set, it returns a dense copy of o and the step in that.
func (e Engine) flatten(c *dispatch.Call, o *dispatch.Operand, first, end int, repack bool) (*dispatch.Operand, int, error) {
	step, count := 0, 1
	for axis := end - 1; axis >= first; axis-- {
		dim, stride := o.Shape()[axis], o.Strides()[axis]
		if count == 1 {
			step = stride
		}
		repack = repack || dim > 1 && stride != step*count
		count *= dim
	}
	if !repack {
		return o, step * o.DType().Size(), nil
	}
	dense, err := c.Scratch(o.DType(), o.Shape()...)
	if err != nil {
		return nil, 0, err
	}
	dst, src := whole(dense), whole(o)
	if err := e.copy(c, o.Shape(), &dst, &src); err != nil {
		return nil, 0, err
	}
	return e.flatten(c, dense, first, end, false)
}
