package movement

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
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
// along says that the call is of PutAlong.
func (e Engine) StartScatter(c *dispatch.Call, p *opdef.ScatterParams, along bool, s *loop.Scatter) (indices, updates *dispatch.Operand, err error) {
	dst, indices, updates := c.Output(0), c.Input(1), c.Input(2)
	if err = e.CopyInput(c); err != nil || indices.Len() == 0 {
		return nil, nil, err
	}
	if s.Combine = loop.Combine(slices.Index(combineNames[:], p.Combine)); along {
		return e.describeLines(c, p, s)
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

// describeLines is the rest of StartScatter for indices that have the shape of the updates.
func (e Engine) describeLines(c *dispatch.Call, p *opdef.ScatterParams, s *loop.Scatter) (indices, updates *dispatch.Operand, err error) {
	dst := c.Output(0)
	operands := [...]window{whole(dst), whole(c.Input(2)), whole(c.Input(1))}
	n, shape, shared := &s.Slice, c.Input(1).Shape(), true
	for axis, dim := range shape {
		shared = shared && (axis == p.Axis || dim == 1 || operands[2].strides[axis] == 0)
	}
	if n.Reset(shape); shared { // every line has the same indices, as in Scatter
		n.Operands = 2
	} else {
		n.Operands = 3
	}
	for k := range operands {
		// The host takes a line at a time, and a long one must not be spread over many cache lines.
		const leastLine, leastElements = 16, 4096
		if w := &operands[k]; k > 0 && !shared && dst.OnHost() && shape[p.Axis] >= leastLine && w.of.Len() >= leastElements && numeric.Abs(w.strides[p.Axis]) > 1 {
			if *w, err = e.withAxisInnermost(c, w, p.Axis); err != nil {
				return nil, nil, err
			}
		}
		for axis := range shape {
			n.Strides[k][axis] = operands[k].strides[axis] * operands[k].of.DType().Size()
		}
	}
	s.Stride, s.UpdateStep, s.IndexStep = n.Strides[0][p.Axis], n.Strides[1][p.Axis], n.Strides[2][p.Axis]
	s.Dim, s.Count, s.IndexWidth = dst.Shape()[p.Axis], shape[p.Axis], c.Input(1).DType().Size()
	if n.Shape[p.Axis] = 1; shared {
		n.Strides[2] = dims{}
	}
	n.Simplify()
	return operands[2].of, operands[1].of, nil
}

// withAxisInnermost returns a copy of a whole operand that is dense, but for the order of its axes.
func (e Engine) withAxisInnermost(c *dispatch.Call, from *window, innermost int) (to window, err error) {
	shape := from.of.Shape()
	size := shape[innermost]
	for axis, dim := range slices.Backward(shape) {
		if to.strides[axis] = 1; axis != innermost {
			to.strides[axis], size = size, size*dim
		}
	}
	if to.of, err = c.Scratch(from.of.DType(), size); err != nil {
		return to, err
	}
	return to, e.copy(c, shape, &to, from)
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
