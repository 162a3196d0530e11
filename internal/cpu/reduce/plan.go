package reduce

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// The operands, in the order of a cut's strides.
const (
	source = iota
	result
	scales
	biases
)

// The sizes of tiles, in bytes of the type that is computed in.
const (
	bufferBytes  = 32 << 10 // the largest tile, which holds a whole line
	totalsBytes  = 8 << 10  // a value for each line of a panel
	minimalTile  = 1 << 10  // staging several axes costs less than visiting smaller tiles
	narrowestRow = 32       // lines side by side must fill this much to run across
)

const (
	fewestRows = 8  // in a tile that runs across, to repay loading and storing its totals
	mostParts  = 64 // into which threads split a panel
)

// These are variables so that tests can reach every path with small arrays.
var (
	// tileBytes is the usual size of a tile.
	tileBytes = 16 << 10
	// partBytes is the least work that is worth handing to a thread.
	partBytes = 32 << 10
	// longestNarrowSearch is the longest line whose positions fit lanes of 32 bits.
	longestNarrowSearch = math.MaxInt32
)

// A plan says how a call is cut into tiles. It does not change while the call runs.
type plan struct {
	op      *Op
	tier    isa.Tier
	data    [loop.MaxOperands]unsafe.Pointer
	epsilon float64
	divisor float64 // 0, except in a redo: then tiles are staged as float64 and divided by it

	stored, held, lane tensor.DType // the input's dtype, that of tiles, and the one to compute in
	output             tensor.DType // the result's, unless it holds positions
	width, size        int          // of a tile's element, and of a lane
	short              int          // the length under which lines are transposed to lie side by side

	kept, reduced cut              // whose boxes are the panels and the segments
	lines, length int              // the elements in each
	across        bool             // whether a tile's lines lie side by side
	rowsPerVector int              // how many rows of a narrow tile are read as one
	streamed      bool             // whether a tile is read in several places at once
	scalar        bool             // whether CumSum takes whole lines with a plain loop
	direct        [result + 1]bool // whether the passes can use an operand's tiles where they lie

	leaf, leaves int // a leaf is as many segments as add to one accumulator
	parts        int // of a panel, if each is split among threads; otherwise 1
}

func (p *plan) make(op *Op, x *Input, arrays [loop.MaxOperands]*Array) {
	if p.op, p.tier, p.stored = op, x.Tier, x.DType; p.stored == tensor.Bool {
		p.stored = tensor.U8 // an unsigned result has the bits of the int64 that bools give
	}
	operands := 0
	for k, a := range arrays {
		if p.data[k] = nil; a != nil {
			p.data[k], operands = a.Data, k+1
		}
	}
	p.sortAxes(x, arrays[:operands])
	p.cut()
}

// cut chooses the types, tiles and parts, once the axes are sorted.
func (p *plan) cut() {
	p.chooseTypes()
	p.streamed, p.scalar = p.readsAsStreams(), p.scansAsScalars()
	switch p.rowsPerVector = p.chooseRowsPerVector(); {
	case p.rowsPerVector > 1:
		p.cutSlabs()
	case p.scalar:
		p.across = false
		p.kept.divide(min(max(tileBytes/p.size/p.length, 1), p.kept.last()))
		p.reduced.divide(p.length)
	case p.streamed:
		p.across, p.direct[source] = false, true
		p.kept.divide(1)
		p.reduced.divide(streamedBytes / p.width)
	default:
		p.across = p.runsAcross()
		p.cutTiles()
		p.streamRows()
	}
	p.partition()
}

func (p *plan) chooseTypes() {
	dt, isFloat := p.stored, tensor.FloatTypes.Has(p.stored)
	wide := p.op.indexes && p.length > longestNarrowSearch
	p.short, p.output = p.op.short, p.op.outputType(dt)
	switch {
	case p.isRedo():
		if p.held, p.lane = tensor.F64, tensor.F64; !p.op.maps {
			p.output = tensor.F64
		}
	case p.output != dt && p.op.narrow:
		p.held, p.lane = dt, p.output
	case p.output != dt:
		p.held, p.lane = p.output, p.output
	case p.searchesBytes():
		p.held, p.lane = dt, dt
	case dt.Size() == 8 || dt.Size() == 4 && !wide:
		p.held, p.lane = dt, dt
	case wide && isFloat:
		p.held, p.lane = tensor.F64, tensor.F64
	case wide:
		p.held, p.lane = tensor.I64, tensor.I64
	case isFloat && p.tier == isa.Generic:
		p.held, p.lane = tensor.F32, tensor.F32
	case isFloat:
		p.held, p.lane = dt, tensor.F32
	case p.op.narrow:
		p.held, p.lane, p.short = dt, dt, 32 // short lines of such narrow lanes are not batched
	default:
		p.held, p.lane = tensor.I32, tensor.I32
	}
	p.width, p.size = p.held.Size(), p.lane.Size()
}

func (op *Op) outputType(dt tensor.DType) tensor.DType {
	switch {
	case !op.widens || tensor.FloatTypes.Has(dt):
		return dt
	case unsignedTypes.Has(dt):
		return tensor.U64
	}
	return tensor.I64
}

var unsignedTypes = tensor.SetOf(tensor.U8, tensor.U16, tensor.U32, tensor.U64)

// converts reports whether the source must be staged, whatever its layout.
func (p *plan) converts() bool { return p.stored != p.held || p.isRedo() }

// sumsNarrowIntegers reports whether a pass reads integers that are narrower than its lanes.
func (p *plan) sumsNarrowIntegers() bool {
	return p.width < p.size && p.op.widens && p.output != p.stored
}

// searchesBytes reports whether the op looks for positions in long, dense, evenly spaced lines of bytes.
func (p *plan) searchesBytes() bool {
	const longEnough = 64
	return p.op.indexes && (p.stored == tensor.I8 || p.stored == tensor.U8) &&
		p.kept.Rank == 1 && p.reduced.Rank == 1 && p.reduced.step(source) == 1 && p.length >= longEnough
}

// sortAxes separates the kept axes from the reduced, and puts each set in the order of the source's memory.
func (p *plan) sortAxes(x *Input, arrays []*Array) {
	p.kept.reset(result + 1)
	p.reduced.reset(len(arrays))
	for axis, dim := range x.Shape[:x.Rank] {
		if !x.Reduced[axis] {
			p.kept.add(dim, axis, arrays[:result+1])
			continue
		}
		if p.reduced.add(dim, axis, arrays); !p.op.maps {
			p.reduced.Strides[result][p.reduced.Rank-1] = 0
		}
	}
	if p.kept.Simplify(); p.op.ordered {
		p.reduced.Merge()
	} else {
		p.reduced.Simplify()
	}
	p.lines, p.length = p.kept.Len(), p.reduced.Len()
}

// distance returns how far apart neighbours on an axis are in the source. A stride of 0 counts as the largest.
func (c *cut) distance(axis int) int {
	if axis < 0 || c.Shape[axis] == 1 || c.Strides[source][axis] == 0 {
		return math.MaxInt
	}
	return numeric.Abs(c.Strides[source][axis])
}

// runsAcross picks the direction that follows the source's memory, unless that would leave vectors mostly empty.
func (p *plan) runsAcross() bool {
	narrow := p.kept.last()*p.size < narrowestRow
	switch {
	case p.lines*p.size < narrowestRow:
		return false
	case p.length < p.short:
		return true
	case p.kept.distance(p.kept.Rank-1) < p.reduced.distance(p.reduced.Rank-1):
		return !narrow
	}
	return p.reduced.last() < p.short && !narrow
}

// compactTile returns the extents of the tile of up to budget elements that is most compact in the source.
func (p *plan) compactTile(budget int) (lines, length int) {
	lines, length = 1, 1
	k, r := p.kept.Rank-1, p.reduced.Rank-1
	for (k >= 0 || r >= 0) && 2*lines*length <= budget {
		room := budget / (lines * length)
		if k < 0 || r >= 0 && p.reduced.distance(r) <= p.kept.distance(k) {
			length *= min(p.reduced.Shape[r], room)
			r--
		} else {
			lines *= min(p.kept.Shape[k], room)
			k--
		}
	}
	return lines, length
}

// tileLimits returns the most lines that a tile should have, and their greatest length.
func (p *plan) tileLimits() (lines, length int) {
	budget, mostLines := min(tileBytes/p.width, bufferBytes/p.size), totalsBytes/p.size
	if p.op.centres && !p.across && p.length*p.width >= 1<<10 { // two tiles, their results and the weights then fit L1
		budget = max(budget/2, min(p.length, budget))
	}
	if lines, length = p.lines, p.length; lines*length > budget {
		lines, length = p.compactTile(budget)
	}
	if p.across {
		const mostVectors = 64
		if p.length <= max(2*fewestRows, p.short) {
			length = p.length
		}
		length = min(max(length, min(p.length, fewestRows)), simd.MaxTerms, budget/min(p.lines, mostVectors))
		if length < p.length && length <= fewestRows {
			budget = bufferBytes / p.size // the lines will not stay in the cache anyway, and long rows stream better
		}
	} else {
		const shortestRun = 256
		if lines == 1 && p.length*p.size <= bufferBytes {
			length = p.length
		}
		length = min(max(length, min(p.length, shortestRun)), simd.MaxLength(p.tier, p.size))
	}
	return min(max(budget/length, 1), mostLines), length
}

func (p *plan) cutTiles() {
	lines, length := p.tileLimits()
	run := &p.reduced
	if p.across {
		run = &p.kept
	}
	flatLines, flatLength := min(lines, p.kept.last()), min(length, p.reduced.last())
	if run.step(source) == 1 && run.last()*p.size >= narrowestRow && flatLines*flatLength*p.size >= minimalTile {
		lines, length = flatLines, flatLength
		// No buffer limits these tiles, and more lines spread the fixed cost of a panel.
		if (p.across || p.op.folds && length == p.length) && !p.op.maps && !p.converts() && length <= 2*fewestRows {
			lines = min(p.kept.last(), totalsBytes/p.size)
		}
	}
	p.kept.divide(lines)
	p.reduced.divide(length)
	flat := p.kept.flat() && p.reduced.flat()
	p.direct[source] = flat && run.step(source) == 1 && !p.converts()
	p.direct[result] = flat && run.step(result) == 1 && p.output == p.held
}

// partition groups segments into leaves, and leaves into parts if there are too few panels to keep threads busy.
func (p *plan) partition() {
	const leafBytes, partsPerPanel, enoughPanels = 256 << 10, 2, 16
	p.leaf, p.leaves, p.parts = 1, p.reduced.boxes, 1
	if p.leaves == 1 || p.op.serial {
		return
	}
	if p.across && p.rowsPerVector == 1 {
		p.leaf = min(simd.MaxTerms/p.reduced.largest(), leafBytes/p.tileRoom())
		p.leaves = (p.reduced.boxes-1)/p.leaf + 1
	}
	if parts := min(p.leaves, p.panelCost()/partBytes, mostParts); p.kept.boxes < enoughPanels && parts >= partsPerPanel*p.kept.boxes {
		p.parts = parts
	}
}

// tileRoom returns the bytes that the largest tile takes as lanes.
func (p *plan) tileRoom() int { return p.kept.largest() * p.reduced.largest() * p.size }

// panelCost returns the work in a panel, as bytes to read.
func (p *plan) panelCost() int { return p.costOfLines(p.kept.largest()) }

func (p *plan) costOfLines(lines int) int {
	if p.sumsNarrowIntegers() && !p.across {
		return costOf(lines*p.length, p.width)
	}
	return costOf(lines*p.length, p.size*p.op.cost)
}

// costOf returns count * each, or a very large cost in place of an overflow.
func costOf(count, each int) int { return min(count, math.MaxInt/each) * each }
