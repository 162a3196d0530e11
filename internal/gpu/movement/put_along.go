package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

var putAlong = kernel{gpu.Declare(gpu.Module{Name: "put_along", Files: sources, Source: "kernels/put_along.cl"}).Kernel("put_along"), 1}

// mostComparedInLine is the most updates of a line with indices of its own that are compared with each other.
const mostComparedInLine = 32

const winnersOperand = 3

// The stages of kernels/put_along.cl.
const (
	compete = iota
	assign
	flatten
)

// putParams mirrors PutParams there.
type putParams struct {
	lookup                                         lookup
	dst, updates, winners, winnerStride, indexStep int64
	count, width, stage                            uint32
	inner, line                                    gpu.Divisor
	axes                                           gpu.Axes
	strides                                        [4]gpu.Strides
}

// scatterLines is [Scatter] where every line has many indices of its own. If updates replace elements and are not much fewer,
// each element notes which is its last. Otherwise all the lines become one.
func scatterLines(q *gpu.Queue, s *loop.Scatter, dst, updates, indices gpu.Operand, scratch gpu.Arena, fault driver.Memory) error {
	const elementsPerUpdate = 8
	width, lines := dst.DType.Size(), s.Slice.Len()
	m := move{Nest: s.Slice, width: width}
	p := putParams{
		lookup: lookup{dim: int64(s.Dim), stride: int64(s.Stride), indexWidth: uint32(s.IndexWidth)}, indexStep: int64(s.IndexStep), width: uint32(width),
	}
	axis := addUpdateAxis(&m, s, &p)
	m.Offsets[srcOperand] += updates.Offset * width
	m.Offsets[indexOperand] += indices.Offset * s.IndexWidth
	lowest := s.Slice.Offsets[dstOperand] + min(0, (s.Dim-1)*s.Stride)
	m.Offsets[dstOperand] -= lowest
	origin := dst.Offset*width + lowest

	several := !gpu.Fits(&m.Nest, gpu.IndexLimit())
	for pieces := gpu.Split(&m.Nest, gpu.IndexLimit()); pieces.Next(&m.Nest); {
		if several {
			scratch.Reset()
		}
		count := m.Len()
		p.dst, p.updates, p.winners = int64(m.Offsets[dstOperand]), int64(m.Offsets[srcOperand]), int64(m.Offsets[winnersOperand])
		p.lookup.origin, p.count = int64(m.Offsets[indexOperand]), uint32(count)
		p.inner, p.line = gpu.NewDivisor(numeric.Product(m.Shape[axis+1:m.Rank])), gpu.NewDivisor(m.Shape[axis])
		m.describe(m.Rank, &p.axes, p.strides[:])
		var err error
		if s.Combine == loop.Assign && s.Dim/elementsPerUpdate <= s.Count {
			p.dst += int64(origin)
			err = p.assignWinners(q, scratch, lines*s.Dim, dst.Memory, updates.Memory, indices.Memory, fault)
		} else {
			span, _ := loop.Span(s.Slice.Shape[:s.Slice.Rank], s.Slice.Strides[dstOperand][:])
			whole := dst
			whole.Offset = origin / width
			err = p.scatterAsOneLine(q, scratch, s.Combine, whole, (span-1+numeric.Abs(s.Stride)*(s.Dim-1))/width+1, updates.Memory, indices.Memory, fault)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addUpdateAxis makes a walk over lines one over their updates too, and over the table of winners. It returns the new axis.
func addUpdateAxis(m *move, s *loop.Scatter, p *putParams) (axis int) {
	const winnerBytes = 4
	lines, last := m.Len(), m.Rank-1
	stride := winnerBytes
	if p.winnerStride = int64(winnerBytes * lines); numeric.Abs(s.Stride) < m.Strides[dstOperand][last] {
		stride, p.winnerStride = winnerBytes*s.Dim, winnerBytes
	}
	for a := last; a >= 0; a-- {
		m.Strides[winnersOperand][a], stride = stride, stride*m.Shape[a]
	}
	axis = m.Rank
	m.Rank, m.Operands, m.Shape[axis] = m.Rank+1, winnersOperand+1, s.Count
	for k, step := range [...]int{srcOperand: s.UpdateStep, indexOperand: s.IndexStep, winnersOperand: 0} {
		m.Strides[k][axis] = step
	}
	for ; axis > 0 && numeric.Abs(m.Strides[indexOperand][axis-1]) < numeric.Abs(s.IndexStep); axis-- {
		m.Swap(axis-1, axis)
	}
	return axis
}

func (p *putParams) assignWinners(q *gpu.Queue, scratch gpu.Arena, elements int, dst, updates, indices, fault driver.Memory) error {
	var zero [4]byte
	winners, err := scratch.Alloc(len(zero) * elements)
	if err == nil {
		err = Fill(q, zero[:], []int{elements}, driver.Region{Memory: winners, Strides: []int{1}})
	}
	for p.stage = compete; p.stage <= assign && err == nil; p.stage++ {
		err = launch(q, putAlong, int(p.count), p, dst, updates, indices, fault, winners)
	}
	return err
}

// scatterAsOneLine takes dst for a dense vector of some length, from its lowest element to its highest.
func (p *putParams) scatterAsOneLine(q *gpu.Queue, scratch gpu.Arena, combine loop.Combine, dst gpu.Operand, length int, updates, indices, fault driver.Memory) (err error) {
	width, count := int(p.width), int(p.count)
	var listed, places gpu.Operand
	if listed.Memory, err = scratch.Alloc(count * width); err != nil {
		return err
	}
	if places.Memory, err = scratch.Alloc(count * 8); err != nil {
		return err
	}
	p.stage = flatten
	if err := launch(q, putAlong, count, p, listed.Memory, updates, indices, fault, places.Memory); err != nil {
		return err
	}
	line := loop.Scatter{Slice: loop.Nest{Operands: 2}, Dim: length, Stride: width, Count: count, UpdateStep: width, IndexStep: 8, IndexWidth: 8, Combine: combine}
	line.Slice.Merge()
	return Scatter(q, &line, dst, listed, places, scratch, nil)
}
