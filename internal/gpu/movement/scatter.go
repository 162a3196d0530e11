package movement

import (
	"math/bits"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var scatterAssign = declare(family{name: "scatter_assign", depths: []int{1, 1, 1, 1, 1}})

// indexList mirrors Indices in kernels/scatter.h.
type indexList struct {
	lookup              lookup
	step                int64
	count, positionBits uint32
}

// scatterParams mirrors ScatterParams in kernels/scatter.h.
type scatterParams struct {
	list                     indexList
	dst, updates, updateStep int64
	flip                     uint64
	adds                     uint32
	rows, columns, laneBits  uint32
	columnGroups             gpu.Divisor
	chunk, rowLength, _      uint32
	axes                     gpu.Axes
	strides                  [3]gpu.Strides
}

// A scatter is the part of a call that one sort serves.
type scatter struct {
	q       *gpu.Queue
	scratch gpu.Arena
	dtype   tensor.DType // of the kernels: unsigned, for any integer
	params  scatterParams

	dst, updates, indices, fault driver.Memory
	entries                      driver.Memory // the sorted indices, if they are needed
}

// Scatter combines updates with the slices of dst that indices name, in an order that depends only on the indices, the shapes and
// the device. A negative index counts from the end. A bad one stays within dst, and sets the 32-bit word at fault,
// which may be nil. Time and scratch follow the updates, not dst. It takes the first of these methods that suits:
//
//	few updates   one launch, in which each compares its index with the others
//	a short axis  tables in shared memory, and a launch that merges them if a column has several
//	any other     a radix sort of the indices, and a segmented reduction or a copy of each index's last update
func Scatter(q *gpu.Queue, s *loop.Scatter, dst, updates, indices gpu.Operand, scratch gpu.Arena, fault driver.Memory) error {
	width, ownIndices := dst.DType.Size(), s.Slice.Operands > indexOperand
	inTables := ownIndices && s.Count > mostComparedInLine && linesSuitHistograms(s)
	if ownIndices && s.Count > mostComparedInLine && !inTables {
		return scatterLines(q, s, dst, updates, indices, scratch, fault)
	}
	t := scatter{q: q, scratch: scratch, dst: dst.Memory, updates: updates.Memory, indices: indices.Memory, fault: fault}
	t.chooseArithmetic(dst.DType, s.Combine)
	t.params.updateStep = int64(s.UpdateStep)

	// A sorted entry has 64 bits for an index and the number of its update.
	most := 1 << min(30, 64-bits.Len(uint(s.Dim)))
	for first := 0; first < s.Count; first += most {
		count := min(most, s.Count-first)
		origin := indices.Offset*s.IndexWidth + first*s.IndexStep
		t.params.list = indexList{
			lookup: lookup{origin: int64(origin), dim: int64(s.Dim), stride: int64(s.Stride), indexWidth: uint32(s.IndexWidth)},
			step:   int64(s.IndexStep), count: uint32(count), positionBits: uint32(bits.Len(uint(count - 1))),
		}
		m := move{Nest: s.Slice, width: width, memory: [3]driver.Memory{dst.Memory, updates.Memory}, unknownOffset: s.Stride | s.UpdateStep}
		m.Offsets[dstOperand] += dst.Offset * width
		m.Offsets[srcOperand] += updates.Offset*width + first*s.UpdateStep
		if err := t.run(&m, s.Combine, inTables); err != nil {
			return err
		}
	}
	return nil
}

// run takes a walk over one slice.
func (t *scatter) run(m *move, combine loop.Combine, inTables bool) (err error) {
	// Comparing every index with every other is worth it while that costs less than the sort's launches.
	const alwaysFew, mostFew, mostComparisons = 8, 256, 1 << 26
	count, columns := int(t.params.list.count), m.Len()
	few := count <= alwaysFew || m.Operands > indexOperand || count <= mostFew && columns <= mostComparisons/(count*count)
	if inTables || !few && combine != loop.Assign && t.suitsHistogram(columns) {
		return m.eachPiece(func(piece move) error { return t.histogram(&piece) })
	}
	if t.entries = nil; !few {
		if err := t.sortIndices(); err != nil {
			return err
		}
	}
	return m.eachPiece(func(piece move) error {
		if combine != loop.Assign {
			return t.fold(&piece)
		}
		if piece.Operands == indexOperand {
			piece.widen(2)
		}
		p := t.describe(&piece)
		return t.launchRows(scatterAssign.of(piece.width).Kernel, count, &p, t.dst, t.updates, t.indices, t.fault, t.entries)
	})
}

// describe returns the parameters for a piece of the slice.
func (t *scatter) describe(m *move) scatterParams {
	p := t.params
	p.dst, p.updates, p.columns = int64(m.Offsets[dstOperand]), int64(m.Offsets[srcOperand]), uint32(m.Len())
	p.list.lookup.origin += int64(m.Offsets[indexOperand])
	m.describe(m.Rank, &p.axes, p.strides[:])
	return p
}

// launchRows launches a work-item for each column of some rows.
func (t *scatter) launchRows(k *gpu.Kernel, rows int, p *scatterParams, memory ...driver.Memory) error {
	f, err := t.q.Function(k)
	if err != nil {
		return err
	}
	laneBits := bits.Len(uint(min(int(p.columns), f.GroupSize) - 1))
	columnGroups := numeric.CeilDiv(int(p.columns), 1<<laneBits)
	p.rows, p.laneBits, p.columnGroups = uint32(rows), uint32(laneBits), gpu.NewDivisor(columnGroups)
	return gpu.Launch(t.q, f, numeric.CeilDiv(rows, f.GroupSize>>laneBits)*columnGroups, p, memory...)
}

var (
	sortModule   = gpu.Declare(gpu.Module{Name: "sort_indices", Files: sources, Source: "kernels/sort_indices.cl"})
	countDigits  = sortModule.Kernel("count_digits")
	placeEntries = sortModule.Kernel("place_entries")
)

type sortParams struct {
	list         indexList
	shift, chunk uint32
}

// sortIndices sets t.entries, and checks the indices.
func (t *scatter) sortIndices() error {
	// Every group reads the counts of all the others, so there must not be many.
	const digitBits, leastChunk, mostGroups = 8, 1024, 512
	counter, err := t.q.Function(countDigits)
	if err != nil {
		return err
	}
	placer, err := t.q.Function(placeEntries)
	if err != nil {
		return err
	}
	list := t.params.list
	count := int(list.count)
	chunk := numeric.RoundUp(numeric.CeilDiv(count, mostGroups), leastChunk)
	groups := numeric.CeilDiv(count, chunk)
	counts, err := t.scratch.Alloc(4 * groups << digitBits)
	if err != nil {
		return err
	}
	var spare driver.Memory
	for low := 0; low == 0 || low < bits.Len64(uint64(list.lookup.dim-1)); low += digitBits {
		if spare == nil {
			if spare, err = t.scratch.Alloc(8 * count); err != nil {
				return err
			}
		}
		p := sortParams{list: list, shift: list.positionBits + uint32(low), chunk: uint32(chunk)}
		if err := gpu.Launch(t.q, counter, groups, &p, counts, t.entries, t.indices, t.fault); err != nil {
			return err
		}
		if err := gpu.Launch(t.q, placer, groups, &p, counts, t.entries, t.indices, spare); err != nil {
			return err
		}
		t.entries, spare = spare, t.entries
	}
	return nil
}
