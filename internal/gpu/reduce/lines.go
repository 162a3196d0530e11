package reduce

import (
	"math"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// The operands of a walk.
const (
	dstOperand = iota
	srcOperand
	indicesOperand // TopK's indices
	operands
)

// lines are the parallel runs of elements that a kernel works along. The nest has an index for each.
type lines struct {
	loop.Nest
	length int
	step   [operands]int
	memory [operands]driver.Memory
	dtype  tensor.DType // of the source, but for a scan

	vectorized bool // each index of the nest stands for a vector of lines
}

// reset makes l the lines along one axis of src, and of the outputs that go with it.
func (l *lines) reset(axis int, src *gpu.Operand, dst, indices *driver.Region) {
	l.Reset(src.Shape)
	l.add(dst)
	l.add(&src.Region)
	if indices != nil {
		l.add(indices)
	}
	l.dtype = src.DType
	l.takeAxis(axis)
}

func (l *lines) add(r *driver.Region) {
	k := l.Operands
	l.memory[k], l.Offsets[k] = r.Memory, r.Offset
	copy(l.Strides[k][:], r.Strides)
	l.Operands++
}

// takeAxis turns an axis of the nest into that of the lines, and simplifies the others.
func (l *lines) takeAxis(axis int) {
	l.length = l.Shape[axis]
	for k := range l.Operands {
		l.step[k] = l.Strides[k][axis]
	}
	l.Shape[axis] = 1
	followSource(&l.Nest, nil)
}

// followSource orders and merges axes so that the source is walked in address order, as far as mayReverse allows.
// Axes that only repeat the source go outermost.
func followSource(n *loop.Nest, mayReverse func(axis int) bool) {
	reach := func(axis int) int {
		if stride := n.Strides[srcOperand][axis]; stride != 0 {
			return numeric.Abs(stride)
		}
		return math.MaxInt
	}
	for axis := range n.Rank {
		if n.Strides[srcOperand][axis] < 0 && (mayReverse == nil || mayReverse(axis)) {
			n.Reverse(axis)
		}
		for a := axis; a > 0 && reach(a-1) < reach(a); a-- {
			n.Swap(a-1, a)
		}
	}
	n.Merge()
}

// neighbours returns how many lines lie side by side, closer together in the source than the elements of each.
func (l *lines) neighbours() int {
	if stride := l.Strides[srcOperand][l.Rank-1]; stride != 0 && stride < numeric.Abs(l.step[srcOperand]) {
		return l.Shape[l.Rank-1]
	}
	return 1
}

// contiguous reports whether each line is a dense run in both the source and the destination.
func (l *lines) contiguous() bool { return l.step[srcOperand] == 1 && l.step[dstOperand] == 1 }

// aligned reports whether each line of an operand is made of whole, aligned vectors if it is contiguous.
func (l *lines) aligned(k int) bool {
	width, all := l.dtype.Size(), l.length
	for axis, stride := range l.Strides[k][:l.Rank] {
		if l.Shape[axis] > 1 {
			all |= stride
		}
	}
	return all*width%gpu.VectorBytes == 0 && gpu.Misalignment(l.memory[k], l.Offsets[k]*width) == 0
}

// worthVectorizing reports whether l is large enough for the width of its accesses to matter.
func (l *lines) worthVectorizing() bool { return l.Len()*l.length >= 4096 }

// vectorize groups neighbouring lines, if each step along them is then an aligned vector in every operand.
func (l *lines) vectorize() bool {
	last, lanes := l.Rank-1, vectorLanes(l.dtype)
	for k := range l.Operands {
		all := l.Shape[last] | l.step[k]
		for _, stride := range l.Strides[k][:last] {
			all |= stride
		}
		if l.Strides[k][last] != 1 || all%lanes != 0 || gpu.Misalignment(l.memory[k], l.Offsets[k]*l.dtype.Size()) != 0 {
			return false
		}
	}
	l.Shape[last], l.vectorized = l.Shape[last]/lanes, true
	for k := range l.Operands {
		l.Strides[k][last] = lanes
	}
	return true
}

// count returns the number of lines. If they are vectorized, that is more than the nest's length.
func (l *lines) count() int {
	if l.vectorized {
		return l.Len() * vectorLanes(l.dtype)
	}
	return l.Len()
}

// oneRun reports whether the lines are dense and follow each other with no gap, in the source and the destination.
func (l *lines) oneRun() bool {
	return l.contiguous() && l.Rank == 1 && l.Strides[srcOperand][0] == l.length && l.Strides[dstOperand][0] == l.length
}

// tableLines returns the lines of a table that an earlier launch has filled with an entry for each of its tasks.
func tableLines(table driver.Memory, count, chunks int, dt tensor.DType) lines {
	l := lines{length: chunks, dtype: dt}
	l.Rank, l.Operands, l.Shape[0] = 1, 2, count
	for k := range l.Operands {
		l.memory[k], l.Strides[k][0], l.step[k] = table, 1, count
	}
	return l
}

// The sizes that plans aim for. They suit most GPUs, and only speed depends on their being true.
const (
	warp             = 32 // work-items that run in step
	sectorBytes      = 32 // the least that memory moves
	cacheLineBytes   = 128
	cacheLineVectors = cacheLineBytes / gpu.VectorBytes
)

// subgroups say how lines are partitioned.
type subgroups struct {
	lanes  int  // work-items in a subgroup: a power of two, at most a group
	span   int  // elements in a chunk
	spaced bool // neighbouring work-items belong to different subgroups, and so to neighbouring lines
}

func (l *lines) chunks(t subgroups) int { return numeric.CeilDiv(l.length, t.span) }

// evenSpan returns the span, a multiple of grain, that cuts the lines evenly into as few chunks as limit does.
func (l *lines) evenSpan(limit, grain int) int {
	return min(limit, numeric.CeilDiv(l.length, numeric.CeilDiv(l.length, limit)*grain)*grain)
}

// split cuts the nest into pieces whose offsets, and whose count of tasks, fit in 32 bits.
func (l *lines) split(t subgroups) gpu.Pieces {
	limit := gpu.IndexLimit()
	if most := max(limit/l.chunks(t), 1); l.Len() > most {
		limit = most
	}
	return gpu.Split(&l.Nest, limit)
}

// linesParams mirrors Lines in kernels/lines.h.
type linesParams struct {
	origin, step          [operands]int64
	length                int64
	span, tasks           uint32
	laneBits, spacingBits uint32
	count                 gpu.Divisor
	axes                  gpu.Axes
	strides               [operands]gpu.Strides
}

// set describes l, which must be one piece, and returns the number of groups of f that its tasks need.
func (p *linesParams) set(l *lines, t subgroups, f *gpu.Function) (groups int) {
	for k := range l.Operands {
		p.origin[k], p.step[k] = int64(l.Offsets[k]), int64(l.step[k])
		p.strides[k].Set(l.Strides[k][:l.Rank])
	}
	p.axes.Set(l.Shape[:l.Rank])
	count, perGroup := l.Len(), f.GroupSize/t.lanes
	p.length, p.span, p.count = int64(l.length), uint32(t.span), gpu.NewDivisor(count)
	p.tasks, p.laneBits = uint32(count*l.chunks(t)), log2(t.lanes)
	if t.spaced {
		p.spacingBits = log2(perGroup)
	}
	return numeric.CeilDiv(int(p.tasks), perGroup)
}

// widenSubgroup doubles lanes while each work-item still has a piece to take, until a subgroup's accesses
// fill a cache line and the device is busy.
func (e Engine) widenSubgroup(lanes, limit, pieces, lineCount int) int {
	for busy := e.Queue.ItemsToFill(); lanes < limit && 2*lanes <= pieces && (lanes < cacheLineVectors || lineCount < busy/(2*lanes)); {
		lanes *= 2
	}
	return lanes
}

// The stages of a kernel whose chunks depend on the rest of their line.
const (
	stageWhole     = iota // each line is one chunk
	stageSummarize        // store what the other chunks need to know
	stageApply            // finish, knowing that
)
