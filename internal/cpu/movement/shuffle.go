package movement

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// A shuffle moves several columns with each vector. A column is a cell, or a few short axes of cells.
type shuffle struct {
	table   simd.Table
	cells   [maxColumnCells]offsets // of one column
	count   int                     // of cells
	columns int                     // in a vector
	origin  int                     // of the first window, from the first of those columns
	margin  int                     // columns that must follow them, to keep the vector's excess inside the row
}

type offsets struct{ dst, src int }

const maxColumnCells = 16

// chooseShuffle takes a region whose cells are small and, at least in groups, near each other.
func (p *plan) chooseShuffle(cells int) bool {
	const cellsPerTableByte = 16 // with fewer cells, building the table costs more than it saves
	for vector := widestShuffle[p.tier]; vector >= simd.Lane; vector /= simd.MaxVector / simd.Lane {
		if 2*p.cell > vector || cells < cellsPerTableByte*vector {
			continue
		}
		for axis := p.outermostColumns(vector); axis < p.grid.Rank; axis++ {
			if p.planShuffle(axis, vector) {
				p.method, p.grid.Rank = byShuffle, axis+1
				p.tileCells(p.shuffle.count * p.cell)
				return true
			}
		}
	}
	return false
}

// outermostColumns returns the outermost axis inside which the destination fits in a vector.
func (p *plan) outermostColumns(vector int) int {
	i, extent, cells := p.grid.Rank-1, p.cell, 1
	for ; i > 0; i-- {
		a := p.axis(i)
		extent, cells = extent+(a.n-1)*a.dst, cells*a.n
		if extent > vector || cells > maxColumnCells {
			break
		}
	}
	return i
}

// planShuffle tries to step along an axis, with everything inside it as one column.
func (p *plan) planShuffle(along, vector int) bool {
	s, columns := &p.shuffle, p.axis(along)
	s.cells[0], s.count = offsets{}, 1
	for i := p.grid.Rank - 1; i > along; i-- {
		a, inner := p.axis(i), s.count
		for ; s.count < a.n*inner; s.count++ {
			s.cells[s.count] = offsets{s.cells[s.count-inner].dst + a.dst, s.cells[s.count-inner].src + a.src}
		}
	}
	extent, size := s.cells[s.count-1].dst+p.cell, s.count*p.cell
	// The narrow shuffle stores a whole vector, so it cannot leave gaps.
	narrow := vector == simd.Lane
	if columns.src == 0 || columns.dst < extent || (narrow && columns.dst != size) {
		return false
	}
	for s.columns = min((vector-extent)/columns.dst+1, columns.n); s.columns*s.count > 1; s.columns /= 2 {
		excess, fits := s.makeTable(columns, p.cell, vector)
		if !fits {
			continue
		}
		s.margin = numeric.CeilDiv(excess, numeric.Abs(columns.src))
		if narrow {
			s.margin = max(s.margin, numeric.CeilDiv(vector, size)-s.columns)
		}
		// A window for each cell pays only where it saves passes over a column, or the source is nearly dense.
		spare := s.columns*s.count - s.table.Windows
		worthwhile := spare > 0 || (spare == 0 && (s.count > 1 || numeric.Abs(columns.src) < simd.Line))
		return worthwhile && columns.n >= s.columns+2*s.margin
	}
	return false
}

// makeTable covers the source of s.columns columns with windows. They stay between its lowest and
// highest bytes, except that one longer than that reaches excess bytes toward the columns that follow.
func (s *shuffle) makeTable(columns axis, cell, vector int) (excess int, fits bool) {
	const unneeded = math.MaxInt
	var from [simd.MaxVector]int // the source of each byte, until a window supplies it
	for place := range vector {
		from[place] = unneeded
	}
	low, high := 0, 0
	for column := range s.columns {
		for _, c := range s.cells[:s.count] {
			dst, src := c.dst+column*columns.dst, c.src+column*columns.src
			low, high = min(low, src), max(high, src+cell)
			for i := range cell {
				from[dst+i] = src + i
			}
		}
	}
	excess = max(0, vector-(high-low))
	if columns.src > 0 {
		high += excess
	}
	t := &s.table
	t.Vector, t.Windows = vector, 0
	for next := low; next != unneeded; t.Windows++ {
		if t.Windows == simd.MaxWindows {
			return 0, false
		}
		start := min(next, high-vector)
		if t.Windows == 0 {
			s.origin = start
		}
		t.Offset[t.Windows], next = start-s.origin, unneeded
		for place, src := range from[:vector] {
			if src < start+vector {
				t.Index[t.Windows][place], from[place] = byte(src-start), unneeded
			} else {
				t.Index[t.Windows][place], next = simd.None, min(next, src)
			}
		}
	}
	return excess, true
}

func (p *plan) shuffleTile(t *tile) {
	s := &p.shuffle
	const fewEdges = 16 * simd.Line
	size := s.count * p.cell
	if !t.streaming || s.columns*size != s.table.Vector || t.columns.n*size < fewEdges {
		p.shuffleColumns(t, 0)
		return
	}
	for i := range t.rows.n {
		row := tile{rows: axis{1, t.rows.dst, t.rows.src}, columns: t.columns}
		row.dst, row.src = t.at(i, 0)
		head := int(-uintptr(row.dst) % simd.Line)
		if head%size != 0 || t.columns.dst != size {
			p.shuffleColumns(&row, 0)
			continue
		}
		// Only whole lines are streamed: an ordinary store to a line that is being streamed waits for memory.
		first, end := head/size, t.columns.n-s.margin
		end -= (end - first) % (simd.Line / size)
		if end < t.columns.n {
			tail, _ := row.at(0, end)
			simd.Prefetch(p.tier, tail, (t.columns.n-end)*size)
		}
		row.columns.n = first
		p.shuffleColumns(&row, 0)
		row.columns.n = t.columns.n
		if end > first {
			p.shuffleSteps(&row, first, (end-first)/s.columns, true)
		}
		p.shuffleColumns(&row, max(first, end))
	}
}

// shuffleColumns moves a tile's columns from first on: whole steps, then one that overlaps them, then the margin.
func (p *plan) shuffleColumns(t *tile, first int) {
	s := &p.shuffle
	end := t.columns.n - s.margin
	if steps := (end - first) / s.columns; steps > 0 {
		p.shuffleSteps(t, first, steps, false)
		if first+steps*s.columns < end {
			p.shuffleSteps(t, end-s.columns, 1, false)
		}
		first = end
	}
	p.moveColumns(t, first, t.columns.n)
}

func (p *plan) shuffleSteps(t *tile, first, steps int, streaming bool) {
	s := &p.shuffle
	part := tile{rows: t.rows, columns: axis{steps, s.columns * t.columns.dst, s.columns * t.columns.src}}
	part.dst, part.src = t.at(0, first)
	part.src = unsafe.Add(part.src, s.origin)
	if !streaming {
		part.longerInside()
	}
	var b simd.Block
	part.block(&b, s.table.Vector)
	if numeric.Abs(t.rows.src) < numeric.Abs(t.columns.src) && t.rows.src != 0 {
		b.Ahead = t.columns.n * t.columns.src // the other rows share these lines, so look to the next tile
	}
	b.Table = &s.table
	if streaming {
		b.Streaming = 1
	}
	for row := range part.rows.n {
		b.Dst, b.Src = part.at(row, 0)
		simd.Shuffle(p.tier, &b)
	}
}

// moveColumns moves some columns of a tile cell by cell.
func (p *plan) moveColumns(t *tile, first, end int) {
	if first == end {
		return
	}
	dst, src := t.at(0, first)
	for _, c := range p.shuffle.cells[:p.shuffle.count] {
		p.moveCells(&tile{unsafe.Add(dst, c.dst), unsafe.Add(src, c.src), t.rows, axis{end - first, t.columns.dst, t.columns.src}, false})
	}
}
