package movement

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// A job is a plan that other threads can reach, with its method value made once.
type job struct {
	plan
	body func(first, end int)
}

var jobs = sync.Pool{New: func() any {
	s := new(job)
	s.body = s.moveTiles
	return s
}}

func (p *plan) execute() {
	tiles := p.grid.Len()
	if tiles == 1 || !usesThreads(p.cost) {
		p.moveTiles(0, tiles)
		return
	}
	s := jobs.Get().(*job)
	s.plan = *p
	parallel.For(tiles, singleTile/max(1, p.cost/tiles), s.body)
	s.dst, s.src = nil, nil
	jobs.Put(s)
}

// A tile is where a piece of the region lies, and its extent.
type tile struct {
	dst, src      unsafe.Pointer
	rows, columns axis
	streaming     bool
}

// at returns the addresses of a cell.
func (t *tile) at(row, column int) (dst, src unsafe.Pointer) {
	return unsafe.Add(t.dst, row*t.rows.dst+column*t.columns.dst), unsafe.Add(t.src, row*t.rows.src+column*t.columns.src)
}

func (p *plan) moveTiles(first, end int) {
	src := p.src
	if src == nil {
		src = unsafe.Pointer(&p.pattern)
	}
	var c loop.Cursor
	c.Seek(&p.grid, p.grid.Rank, first)
	for i := first; ; c.Next(&p.grid) {
		t := tile{
			unsafe.Add(p.dst, c.Offsets[destination]), unsafe.Add(src, c.Offsets[source]),
			p.rows.piece(c.Offsets[rowsDone]), p.columns.piece(c.Offsets[columnsDone]),
			p.stores == streamed || (p.stores == halfStreamed && i%2 == 0),
		}
		switch p.method {
		case byCells:
			p.moveCells(&t)
		case byRuns:
			p.moveRuns(&t)
		case bySplat:
			p.splat(&t)
		case byShuffle:
			p.shuffleTile(&t)
		case byPanels:
			p.transposePanel(&t, c.Offsets[columnsDone])
		case byTranspose, byStagedCells:
			p.transpose(&t)
		}
		if i++; i == end {
			break
		}
	}
	if p.stores != cached {
		simd.Fence(p.tier)
	}
}

// longerInside makes the tile's columns its longer axis, if they are too short for an inner loop.
func (t *tile) longerInside() {
	if t.columns.n < 2*shortAxis && t.rows.n > t.columns.n {
		t.rows, t.columns = t.columns, t.rows
	}
}

// block describes the first row of a tile of cells. It prefetches in a later row, unless rows are very long.
func (t *tile) block(b *simd.Block, cell int) {
	b.Run, b.Count, b.DstStep, b.SrcStep = cell, t.columns.n, t.columns.dst, t.columns.src
	along, size := t.columns, cell
	if rowSize := cell * t.columns.n; t.rows.dst != 0 && rowSize <= 4*prefetchDistance {
		along, size = t.rows, rowSize
	}
	steps := int(uint32(prefetchDistance-1)/uint32(size)) + 1
	b.Ahead, b.DstAhead = steps*along.src, steps*along.dst
}

func (p *plan) moveCells(t *tile) {
	if p.cell < simd.Line {
		t.longerInside()
	}
	var b simd.Block
	t.block(&b, p.cell)
	for row := range t.rows.n {
		b.Dst, b.Src = t.at(row, 0)
		moveRows(p.tier, &b, t.streaming)
	}
}

func (p *plan) moveRuns(t *tile) {
	b := simd.Block{
		Dst: t.dst, Src: t.src, Run: t.columns.n, Count: t.rows.n, DstStep: t.rows.dst, SrcStep: t.rows.src,
		Ahead: prefetchDistance, DstAhead: prefetchDistance,
	}
	moveRows(p.tier, &b, t.streaming)
}

func moveRows(tier isa.Tier, b *simd.Block, streaming bool) {
	if streaming && worthStreaming(b) {
		simd.Stream(tier, b)
	} else {
		simd.Rows(tier, b)
	}
}

// worthStreaming reports whether nearly all of a block's destination is whole cache lines.
func worthStreaming(b *simd.Block) bool {
	const fewEdges = 8 * simd.Line
	aligned := (int(uintptr(b.Dst))|b.Run|b.DstStep)%simd.Line == 0
	return b.Run >= simd.MinStream && (aligned || b.Run >= fewEdges || (b.DstStep == b.Run && b.Run*b.Count >= fewEdges))
}

func (p *plan) splat(t *tile) {
	b := simd.Block{
		Dst: t.dst, Src: t.src, Run: t.columns.n * p.cell, Count: t.rows.n, DstStep: t.rows.dst, SrcStep: t.rows.src,
		Width: p.cell, Ahead: prefetchDistance,
	}
	if b.Run < b.DstStep && b.Run < 2*prefetchDistance {
		b.Ahead = b.DstStep * (prefetchDistance/b.Run + 1)
	}
	simd.Splat(p.tier, &b)
}
