package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	// smallFold is the number of elements up to which one launch matters more than wide accesses.
	smallFold = 32 << 10

	// A work-item takes foldDepth pieces in a round. maxRounds keeps an accumulator within 256 terms.
	maxRounds = 256 / foldDepth

	narrowColumns = 64  // bytes in a row of columns, under which it cannot use whole sectors of memory
	shortRow      = 128 // bytes in a line, up to which a subgroup of its own would mostly be overhead
	shortOddRow   = 512 // the same where a line has edges
)

type foldKind int

const (
	byRows foldKind = iota
	byColumns
	bySlabs
)

// A foldPlan says how one pass runs.
type foldPlan struct {
	kind foldKind
	subgroups
	function   *gpu.Function
	slabBlocks int
}

// A foldOutput is where a pass stores its results, and how.
type foldOutput struct {
	rule            rule
	values, indices driver.Memory
}

// plan picks the kernel. Each is tried only where those before it do not suit.
func (f *folding) plan(l *lines) (foldPlan, error) {
	if l.Len()*l.length > smallFold && !f.partials {
		if s, ok := slabsOf(l); ok {
			if plan, ok, err := f.planSlabs(l, s); ok || err != nil {
				return plan, err
			}
		}
		if l.Strides[srcOperand][l.Rank-1] == 1 && l.step[srcOperand] != 1 && l.Shape[l.Rank-1] >= vectorLanes(l.dtype) {
			return f.planColumns(l)
		}
	}
	return f.planRows(l)
}

func (f *folding) launch(plan foldPlan, l *lines, out *foldOutput) error {
	switch plan.kind {
	case bySlabs:
		return f.launchSlabs(plan, l, out)
	case byColumns:
		return f.launchColumns(plan, l, out)
	}
	return f.launchRows(plan, l, out)
}

func launchFold[P any](f *folding, plan foldPlan, groups int, params *P, out *foldOutput) error {
	return gpu.Launch(f.Queue, plan.function, groups, params, out.values, f.src, out.indices, f.srcIndices)
}

func (f *folding) planRows(l *lines) (foldPlan, error) {
	k, piece := foldsByOp[f.op].rows, 1
	if f.partials {
		k = foldsByOp[f.op].partials
	} else if l.step[srcOperand] == 1 {
		piece = vectorLanes(l.dtype)
	}
	function, err := f.function(k, l.dtype)
	if err != nil {
		return foldPlan{}, err
	}
	const fewRounds, chunkRounds = 2, 8
	count, pieces := l.Len(), numeric.CeilDiv(l.length, piece)
	lanes := 1
	if l.neighbours() < warp || count*l.length <= smallFold {
		lanes = min(powerBelow(pieces/(fewRounds*foldDepth)), function.GroupSize)
		lanes = f.widenSubgroup(lanes, function.GroupSize, pieces, count)
	}
	round := lanes * foldDepth * piece
	rounds := numeric.CeilDiv(l.length, round)
	// Chunks cost a second launch, so lines stay whole if they are short or can fill the device.
	if busy := f.Queue.ItemsToFill() / lanes; rounds > maxRounds || rounds > chunkRounds && count < busy/2 && count*l.length > smallFold {
		rounds = clamp(count*rounds/busy, fewRounds, chunkRounds)
	}
	return foldPlan{kind: byRows, function: function, subgroups: subgroups{lanes: lanes, span: l.evenSpan(rounds*round, round)}}, nil
}

type rowsParams struct {
	lines linesParams
	rule  rule
}

func (f *folding) launchRows(plan foldPlan, l *lines, out *foldOutput) error {
	for pieces := l.split(plan.subgroups); pieces.Next(&l.Nest); {
		p := rowsParams{rule: out.rule}
		if err := launchFold(f, plan, p.lines.set(l, plan.subgroups, plan.function), &p, out); err != nil {
			return err
		}
	}
	return nil
}

func (f *folding) planColumns(l *lines) (foldPlan, error) {
	function, err := f.function(foldsByOp[f.op].columns, l.dtype)
	if err != nil {
		return foldPlan{}, err
	}
	// A group takes a warp's width of vectors from each row, or a cache line's if the device would be idle.
	const fewRounds, chunkRounds = 8, 16
	slots, busy := l.Len()/vectorLanes(l.dtype), f.Queue.ItemsToFill()
	lanes := powerBelow(min(l.length/(fewRounds*foldDepth), function.GroupSize/warp))
	for 2*lanes*cacheLineVectors <= function.GroupSize && 2*lanes*foldDepth <= l.length && slots*lanes < busy/4 {
		lanes *= 2
	}
	round := lanes * foldDepth
	rounds := numeric.CeilDiv(l.length, round)
	if rounds > maxRounds || rounds > fewRounds && slots*lanes < 2*busy {
		lanes = powerBelow(min(lanes, function.GroupSize/warp))
		round = lanes * foldDepth
		rounds = clamp(slots*l.length/foldDepth/(2*busy), fewRounds/2, chunkRounds)
	}
	t := subgroups{lanes: lanes, span: l.evenSpan(rounds*round, round), spaced: true}
	return foldPlan{kind: byColumns, function: function, subgroups: t}, nil
}

type columnsParams struct {
	lines                      linesParams
	rule                       rule
	srcLow, srcHigh, dstStride int64
	columns                    uint32
	slots                      gpu.Divisor
}

func (f *folding) launchColumns(plan foldPlan, l *lines, out *foldOutput) error {
	last, low := l.Rank-1, l.Offsets[srcOperand]
	high := low + 1
	for axis, dim := range l.Shape[:l.Rank] {
		high += (dim - 1) * l.Strides[srcOperand][axis]
	}
	reach := (l.length - 1) * l.step[srcOperand]
	p := columnsParams{
		rule: out.rule, srcLow: int64(low + min(reach, 0)), srcHigh: int64(high + max(reach, 0)),
		dstStride: int64(l.Strides[dstOperand][last]),
	}
	for pieces := l.split(plan.subgroups); pieces.Next(&l.Nest); {
		columns, rows := l.Shape[last], *l
		slots := numeric.CeilDiv(columns, vectorLanes(l.dtype))
		p.columns, p.slots, rows.Shape[last] = uint32(columns), gpu.NewDivisor(slots), 1
		p.lines.set(&rows, plan.subgroups, plan.function)
		if err := launchFold(f, plan, numeric.CeilDiv(int(p.lines.tasks)*slots, plan.function.GroupSize/plan.lanes), &p, out); err != nil {
			return err
		}
	}
	return nil
}

// slabs describes a source that is a dense [blocks, length, columns].
type slabs struct {
	blocks, columns int
	denseDst        bool // the destination is a dense [blocks, columns]
}

// slabsOf reports whether the source is dense, with rows too short for the other kernels.
func slabsOf(l *lines) (slabs, bool) {
	s, last := slabs{blocks: 1, columns: l.step[srcOperand], denseDst: true}, l.Rank-1
	if s.columns != 1 {
		if l.Shape[last] != s.columns || l.Strides[srcOperand][last] != 1 {
			return s, false
		}
		s.denseDst, last = l.Strides[dstOperand][last] == 1, last-1
	}
	if last >= 0 && l.Shape[last] > 1 {
		if last > 0 || l.Strides[srcOperand][0] != l.length*s.columns {
			return s, false
		}
		s.blocks, s.denseDst = l.Shape[0], s.denseDst && l.Strides[dstOperand][0] == s.columns
	}
	width := l.dtype.Size()
	if s.columns > 1 {
		return s, s.columns*width < narrowColumns
	}
	return s, l.length*width <= shortRow || l.length*width <= shortOddRow && !l.aligned(srcOperand)
}

func (f *folding) planSlabs(l *lines, s slabs) (plan foldPlan, ok bool, err error) {
	function, err := f.function(foldsByOp[f.op].slabs, l.dtype)
	if err != nil {
		return plan, false, err
	}
	// One vector is kept spare, for a slab that starts part of the way into its first.
	rows := (function.GroupSize*foldDepth - 1) * vectorLanes(l.dtype) / s.columns
	if rows < 2 || rows >= l.length && !s.denseDst {
		return plan, false, nil
	}
	plan = foldPlan{kind: bySlabs, function: function, slabBlocks: clamp(rows/l.length, 1, s.blocks)}
	plan.span = l.evenSpan(rows, 1)
	plan.lanes = powerBelow(function.GroupSize / (plan.slabBlocks * s.columns))
	return plan, true, nil
}

type slabsParams struct {
	rule                       rule
	dst, src, blocks, length   int64
	slabBlocks, span, laneBits uint32
	_                          uint32
	chunks, columns            gpu.Divisor
}

func (f *folding) launchSlabs(plan foldPlan, l *lines, out *foldOutput) error {
	s, _ := slabsOf(l)
	chunks := l.chunks(plan.subgroups)
	p := slabsParams{
		rule: out.rule, dst: int64(l.Offsets[dstOperand]), src: int64(l.Offsets[srcOperand]),
		blocks: int64(s.blocks), length: int64(l.length),
		slabBlocks: uint32(plan.slabBlocks), span: uint32(plan.span), laneBits: log2(plan.lanes),
		chunks: gpu.NewDivisor(chunks), columns: gpu.NewDivisor(s.columns),
	}
	return launchFold(f, plan, numeric.CeilDiv(s.blocks, plan.slabBlocks)*chunks, &p, out)
}
