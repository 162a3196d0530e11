package elementwise

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
)

// Sizes in bytes of a tile's widest operand.
const (
	bufferedTile   = 8 << 10  // so that the buffers stay in L1
	transposedTile = 32 << 10 // so that it covers several cache lines in both directions
	directTile     = 64 << 10 // only to bound the time spent in assembly
	transposedRun  = 128      // the height of a transposed tile
	repeatedRun    = 2 << 10  // of the buffer for an operand whose stride along the row is 0
	longRow        = 256      // for longer rows, a call for each row costs less than copying the rows together
)

// A plan cuts a nest into tiles. A tile takes a piece of the split axis and all of the axes inside it,
// except that with byRows it also takes a piece of the last.
type plan struct {
	tier      isa.Tier
	routine   simd.Routine
	cost      int // of an element, as in simd.Kernel
	streaming bool
	buffered  bool // whether any operand is
	byRows    bool // whether the routine is called for each row of a tile, rather than for all of it

	nest     loop.Nest
	operands [loop.MaxOperands]operand
	split    int
	tile     [loop.MaxRank]int // the extent of a full tile, from the split axis on
	packed   [loop.MaxRank]int // the strides of a tile in a buffer
	call     int               // the most elements in a call, and so in a row of a buffer

	grid    loop.Nest // walks the tiles
	corners loop.Nest // likewise, but its two offsets are the tile's first index on the split axis and on the last
}

type operand struct {
	data     unsafe.Pointer
	width    int
	buffered bool
}

func (p *plan) start(tier isa.Tier, k *simd.Kernel, nest *loop.Nest, data *Pointers) {
	p.tier, p.routine, p.nest = tier, k.Routine(tier), *nest
	p.cost = int(k.Cost)
	widest := 0
	for i := range nest.Operands {
		width := int(k.Widths[i])
		p.operands[i] = operand{data: unsafe.Add(data[i], nest.Offsets[i]*width), width: width}
		widest = max(widest, width)
	}

	if axis := p.transposedAxis(widest); axis >= 0 {
		p.nest.Swap(axis, nest.Rank-2)
		p.tileRows(transposedRun/widest, transposedTile/transposedRun)
	} else {
		p.tileInOrder(widest)
	}
	p.makeGrid()
	p.streaming = k.Streams && !p.operands[0].buffered && p.outgrowsCache()
}

// transposedAxis returns the axis along which an operand that is scattered along long rows is densest, or -1.
func (p *plan) transposedAxis(width int) int {
	last, found := p.nest.Rank-1, -1
	if p.nest.Shape[last]*width < transposedRun {
		return -1
	}
	for k := 1; k < p.nest.Operands && found < 0; k++ {
		found = loop.DensestAxis(p.nest.Strides[k][:p.nest.Rank])
	}
	return found
}

// tileInOrder chooses tiles that follow the destination's order.
func (p *plan) tileInOrder(width int) {
	last := p.nest.Rank - 1
	p.tileWhole(bufferedTile / width)
	row := p.nest.Shape[last]
	if last > 0 && row*width >= longRow && (p.split == last || p.copiesRows()) {
		p.tileRows(bufferedTile/width/row, bufferedTile/width)
	}
	switch {
	case p.cost > 1: // these tiles take long enough, and small ones divide better among threads
	case last == 0 && !p.buffered:
		p.tileWhole(directTile / width)
	case last > 0 && !p.buffered:
		p.tileRows(directTile/width/row, directTile/width)
	case last > 0 && row*width > repeatedRun && p.repeatsOnly():
		p.tileRows(min(directTile/width/row, 2*bufferedTile/repeatedRun), directTile/width)
		p.call = repeatedRun / width
		p.packed[p.split] = p.call
	}
}

// repeatsOnly reports whether every operand has stride 0 or 1 on the last axis.
func (p *plan) repeatsOnly() bool {
	return !slices.ContainsFunc(p.nest.Strides[:p.nest.Operands], func(strides [loop.MaxRank]int) bool {
		return strides[p.nest.Rank-1]&^1 != 0
	})
}

// copiesRows reports whether the tiles keep copying an operand whose rows could be used where they lie.
func (p *plan) copiesRows() bool {
	const fewTiles = 4
	for k, o := range p.operands[:p.nest.Operands] {
		strides := &p.nest.Strides[k]
		reused := strides[p.split] == 0 && p.nest.Shape[p.split] >= fewTiles*p.tile[p.split]
		if o.buffered && strides[p.nest.Rank-1] == 1 && !reused {
			return true
		}
	}
	return false
}

// tileWhole chooses tiles of at most size elements, each of which is one call.
func (p *plan) tileWhole(size int) {
	const alignedPiece = 32 // pieces that are a multiple of this are whole vectors and cache lines
	inner := 1
	for p.split = p.nest.Rank - 1; p.split > 0 && inner*p.nest.Shape[p.split] <= size; p.split-- {
		p.tile[p.split] = p.nest.Shape[p.split]
		inner *= p.tile[p.split]
	}
	piece := size / inner
	if piece > alignedPiece {
		piece -= piece % alignedPiece
	}
	p.tile[p.split], p.byRows = min(piece, p.nest.Shape[p.split]), false
	p.call = p.tile[p.split] * inner
	p.chooseBuffers(p.split)
}

// tileRows chooses tiles of the last two axes, each row of which is one call.
func (p *plan) tileRows(rows, columns int) {
	last := p.nest.Rank - 1
	p.split, p.byRows = last-1, true
	p.tile[p.split], p.tile[last] = max(1, min(rows, p.nest.Shape[p.split])), min(columns, p.nest.Shape[last])
	p.call = p.tile[last]
	p.chooseBuffers(last)
}

// chooseBuffers gives a buffer to each operand that is not dense in a tile's axes from the first given.
func (p *plan) chooseBuffers(first int) {
	for axis, stride := p.nest.Rank-1, 1; axis >= p.split; axis-- {
		p.packed[axis], stride = stride, stride*p.tile[axis]
	}
	p.buffered = false
	for k := range p.nest.Operands {
		o := &p.operands[k]
		o.buffered = false
		for axis := first; axis < p.nest.Rank; axis++ {
			o.buffered = o.buffered || p.tile[axis] > 1 && p.nest.Strides[k][axis] != p.packed[axis]
		}
		p.buffered = p.buffered || o.buffered
	}
}

func (p *plan) makeGrid() {
	p.grid = p.nest
	p.grid.Offsets = [loop.MaxOperands]int{}
	if !p.byRows {
		p.grid.Rank = p.split + 1
	}
	p.corners = loop.Nest{Rank: p.grid.Rank, Operands: 2}
	for axis := p.split; axis < p.grid.Rank; axis++ {
		p.grid.Shape[axis] = (p.grid.Shape[axis]-1)/p.tile[axis] + 1
		p.corners.Strides[axis-p.split][axis] = p.tile[axis]
		for k := range p.grid.Operands {
			p.grid.Strides[k][axis] *= p.tile[axis]
		}
	}
	p.corners.Shape = p.grid.Shape
}

// outgrowsCache reports whether the destination is best written past the cache.
func (p *plan) outgrowsCache() bool {
	const fewEdges = 16 * simd.StreamAlignment
	dst := p.operands[0]
	if p.call*dst.width < fewEdges {
		return false
	}
	read := 0
	for k := 1; k < p.nest.Operands; k++ {
		if p.operands[k].data == dst.data { // its lines are in the cache by the time they are written
			return false
		}
		bytes := p.operands[k].width
		for axis, dim := range p.nest.Shape[:p.nest.Rank] {
			if p.nest.Strides[k][axis] != 0 {
				bytes *= dim
			}
		}
		read += bytes
	}
	return streams(p.tier, p.nest.Len()*dst.width, read)
}
