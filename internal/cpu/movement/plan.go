package movement

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// An axis is n steps through both regions. Distances here and in a plan are in bytes.
type axis struct{ n, dst, src int }

// A method is a way to move one tile.
type method uint8

const (
	byCells       method = iota // each cell is a row for simd.Rows
	byRuns                      // a column is one byte of a long run
	bySplat                     // each row repeats one cell
	byShuffle                   // vectors gather several cells each
	byTranspose                 // the source is dense along rows, the destination along columns
	byPanels                    // as byTranspose, a few source rows at a time
	byStagedCells               // as byTranspose, a cell at a time
)

// The operands of a plan's grid. The last two are not addresses: they count the rows and columns before a tile.
const (
	destination = iota
	source
	rowsDone
	columnsDone
)

// A plan sees a region as cells, the longest runs of bytes that are dense on both sides.
// Its method moves them along two axes, rows and columns, a tile at a time.
type plan struct {
	tier     isa.Tier
	method   method
	stores   storeMode
	dst, src unsafe.Pointer
	pattern  [simd.Lane]byte // the source, if src is nil
	cell     int
	cost     int // of the whole copy, in bytes of a dense one

	grid          loop.Nest // walks the cells at first, and the tiles once they are chosen
	rows, columns tiledAxis
	inner         axis // in a transposition, a short axis that is contiguous with the rows in the source
	shuffle       shuffle
}

// A tiledAxis is cut into pieces of the length tile. The last piece takes the rest, if that is little more.
type tiledAxis struct {
	axis
	tile int
}

func (a *tiledAxis) tiles() int {
	if a.n <= a.tile {
		return 1
	}
	return (a.n + a.tile - 1 - a.tile/4) / a.tile
}

// piece returns the piece that starts at first.
func (a *tiledAxis) piece(first int) axis {
	rest := a.n - first
	if rest > a.tile+a.tile/4 {
		rest = a.tile
	}
	return axis{rest, a.dst, a.src}
}

const (
	cachedTile = 16 << 10 // bytes of a tile that is passed over more than once, and must stay in L1
	singleTile = 64 << 10 // bytes of any other
	shortAxis  = 8        // an inner loop below this length is mostly overhead
	cellCost   = 8        // the least that moving a cell costs
)

// start sets the grid to walk the elements in the destination's order, and reports whether there are any.
func (p *plan) start(tier isa.Tier, width int, shape []int, dst unsafe.Pointer, dstStrides, srcStrides []int) bool {
	g := &p.grid
	g.Rank, g.Operands = len(shape), 2
	for i, n := range shape {
		if n == 0 {
			return false
		}
		g.Shape[i], g.Strides[destination][i], g.Strides[source][i] = n, dstStrides[i]*width, srcStrides[i]*width
	}
	g.Simplify()
	if g.Shape[0] == 1 {
		g.Strides[destination][0], g.Strides[source][0] = width, width
	}
	p.tier, p.dst, p.cell = tier, dst, width
	return true
}

func (p *plan) axis(i int) axis {
	return axis{p.grid.Shape[i], p.grid.Strides[destination][i], p.grid.Strides[source][i]}
}

// choose picks the method, and turns the grid into a walk over its tiles.
func (p *plan) choose() {
	g := &p.grid
	bytes := g.Len() * p.cell
	last := p.axis(g.Rank - 1)
	p.cost = bytes
	if last.dst == p.cell && last.src == p.cell {
		p.cell *= last.n
		if g.Rank == 1 || p.cell > singleTile {
			g.Shape[g.Rank-1], g.Strides[destination][g.Rank-1], g.Strides[source][g.Rank-1] = p.cell, 1, 1
			p.method, p.cell, p.stores = byRuns, 1, max(p.stores, chooseStores(p.tier, bytes, bytes))
			p.tileInOrder(g.Rank-2, 1)
			return
		}
		g.Rank--
		last = p.axis(g.Rank - 1)
	}
	cells := g.Len()
	p.cost = max(bytes, cells*cellCost)
	read := p.sourceTraffic()
	p.stores = max(p.stores, chooseStores(p.tier, bytes, read))

	switch {
	case last.src == 0 && last.dst == p.cell && isPowerOfTwo(p.cell) && p.cell <= simd.Lane && last.n*p.cell >= simd.Lane:
		p.method, p.cost = bySplat, bytes
		p.tileInOrder(g.Rank-2, p.cell)
	case p.chooseTranspose(simd.Lane/p.cell, true):
	case p.chooseShuffle(cells):
		p.cost = min(p.cost, bytes+read)
	case p.chooseTranspose(simd.MinTranspose(p.cell), true):
	case p.chooseTranspose(tileUnit, false):
	default:
		p.tileCells(p.cell)
	}
}

// sourceTraffic estimates the bytes in the source's cache lines.
func (p *plan) sourceTraffic() int {
	cells, nearest := 1, simd.Line
	for i, stride := range p.grid.Strides[source][:p.grid.Rank] {
		if stride != 0 {
			cells, nearest = cells*p.grid.Shape[i], min(nearest, numeric.Abs(stride))
		}
	}
	return cells * max(p.cell, nearest)
}

// tileCells chooses the rows, and the size of a tile, for columns of size bytes along the last axis.
func (p *plan) tileCells(size int) {
	last := p.grid.Rank - 1
	columns := p.axis(last)
	if columns.n < shortAxis && last > 0 && size < simd.Line {
		// The rows will be the inner loop, so they must be long, and the axes inside them stay cached.
		rows := last - 1
		for i := rows - 1; i >= 0 && p.grid.Shape[rows] < shortAxis; i-- {
			if p.grid.Shape[i] > p.grid.Shape[rows] {
				rows = i
			}
		}
		for _, n := range p.grid.Shape[rows+1 : last+1] {
			size *= n
		}
		p.tile(rows, max(2*shortAxis, cachedTile/max(size, numeric.Abs(p.axis(rows).src), 1)), columns.n)
		return
	}
	if rows := loop.DensestAxis(p.grid.Strides[source][:p.grid.Rank]); rows >= 0 {
		// Tiles of long cells have fewer rows and columns, or threads would have too few tiles.
		const mostRows, usualColumns = 64, 32
		cells := max(1, 2*singleTile/size)
		fewestColumns := min(usualColumns, cells)
		tileRows := min(p.grid.Shape[rows], mostRows, cells/fewestColumns)
		p.tile(rows, tileRows, max(fewestColumns, cachedTile/(tileRows*size)&^(simd.Line-1)))
		return
	}
	p.tileInOrder(last-1, size)
}

// tileInOrder makes tiles that follow the destination's order.
func (p *plan) tileInOrder(rows, size int) {
	rowSize := p.grid.Shape[p.grid.Rank-1] * size
	switch {
	case p.cost <= cachedTile:
		p.tile(rows, cachedTile, cachedTile)
	case rowSize < 4*simd.Line:
		p.tile(rows, cachedTile/rowSize, cachedTile)
	default:
		columns := max(1, singleTile/size)
		if columns > simd.Line {
			columns &^= simd.Line - 1 // so that every tile is aligned as the first is
		}
		p.tile(rows, max(1, singleTile/rowSize), columns)
	}
}

// tile makes the last axis the columns and another, or none if it is -1, the rows.
func (p *plan) tile(rows, tileRows, tileColumns int) {
	p.grid.Operands = columnsDone + 1
	p.columns = p.cut(p.grid.Rank-1, tileColumns, columnsDone)
	p.rows = tiledAxis{axis{n: 1}, 1}
	if rows >= 0 {
		p.rows = p.cut(rows, tileRows, rowsDone)
	}
	p.grid.Merge()
}

// cut makes an axis of the grid step from tile to tile.
func (p *plan) cut(i, tile, counter int) tiledAxis {
	a := tiledAxis{p.axis(i), min(tile, p.grid.Shape[i])}
	g := &p.grid
	g.Shape[i], g.Strides[counter][i] = a.tiles(), a.tile
	g.Strides[destination][i] *= a.tile
	g.Strides[source][i] *= a.tile
	return a
}

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }
