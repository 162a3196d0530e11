package movement

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

const (
	// A transposed tile reads and writes runs of about longRun bytes, as far as stagedTile bytes allow.
	longRun    = 1024
	shortRun   = 256
	stagedTile = 256 << 10
	// A tile's sides are multiples of tileUnit, which leaves its last piece long enough for simd.Transpose.
	tileUnit = 32
)

// A stage holds a tile between its transposition and its place in the destination. Writing the
// destination directly would touch a few bytes in each of many lines that compete for the same cache sets.
// It has room for a last piece on both sides, and for padding.
type stage [2 * stagedTile]byte

var stages = sync.Pool{New: func() any { return new(stage) }}

// chooseTranspose takes a region that is dense along different axes on its two sides, each at least shortest long.
// If inVectors, it takes only what simd.Transpose can do; otherwise the source need only be nearly dense.
func (p *plan) chooseTranspose(shortest int, inVectors bool) bool {
	g := &p.grid
	columns, rows := p.axis(g.Rank-1), loop.DensestAxis(g.Strides[source][:g.Rank])
	if columns.dst != p.cell || columns.n < shortest || rows < 0 || p.cell*tileUnit > longRun {
		return false
	}
	densest, inner := p.axis(rows), -1
	if inVectors && (p.cell > 8 || !isPowerOfTwo(p.cell) || numeric.Abs(densest.src) != p.cell) {
		return false
	}
	if next := slices.Index(g.Strides[source][:g.Rank-1], densest.n*densest.src); next >= 0 && densest.n*p.cell < simd.Line {
		inner, rows = rows, next
		densest.n *= g.Shape[next]
	}
	// A batch of tiny matrices is better walked along the batch than with a tile for each.
	if densest.n < shortest || max(densest.n, columns.n) < shortAxis && g.Len() >= shortAxis*densest.n*columns.n {
		return false
	}

	bytes := g.Len() * p.cell
	p.method, p.inner = byStagedCells, axis{n: 1}
	if inVectors {
		p.method, p.cost = byTranspose, min(p.cost, 3*bytes) // narrow cells move many at a time
	}
	if densest.src < 0 {
		g.Reverse(rows)
		if inner >= 0 {
			g.Reverse(inner)
		}
	}
	if inner >= 0 {
		p.inner, g.Shape[inner] = p.axis(inner), 1
	}
	cells := func(run int) int { return max(tileUnit, run/p.cell&^(tileUnit-1)) }
	tileColumns := min(columns.n, cells(longRun))
	if tileColumns < columns.n && densest.n > shortAxis {
		// No hardware prefetches scattered runs of the destination, so a miss costs more and streaming pays sooner.
		p.stores = max(p.stores, chooseStores(p.tier, bytes/2*3, bytes/2*3))
	}
	if inVectors && inner < 0 && p.choosePanels(rows) {
		return true
	}
	readRun := min(longRun, stagedTile/tileColumns)
	// With few columns the tile can stay in L1, unless their short runs would all fall in the same cache sets.
	if tileColumns*p.cell <= shortRun && columns.src%longRun != 0 {
		readRun = max(shortRun, cachedTile/tileColumns)
	}
	tileRows := min(densest.n, cells(readRun))
	p.tile(rows, tileRows/p.inner.n, max(tileColumns, cells(cachedTile/tileRows)))
	return true
}

func (p *plan) transpose(t *tile) {
	run, inner, streaming := t.columns.n*p.cell, p.inner.n, p.stores != cached
	if inner == 1 && !streaming && (run*t.rows.n <= cachedTile/2 || numeric.Abs(t.rows.dst) <= simd.Line || t.rows.n <= shortAxis) {
		p.transposeTo(t.dst, t.rows.dst, t)
		return
	}
	out := simd.Block{Run: run, Count: t.rows.n, DstStep: t.rows.dst, DstAhead: 2 * t.rows.dst}
	// An odd number of lines from row to row spreads a column over all the cache sets.
	pitch := (run+simd.Line-1)&^(simd.Line-1) | simd.Line
	if run <= shortRun {
		if pitch = run; run == t.rows.dst && inner == 1 {
			out.Run, out.Count, out.DstAhead = run*t.rows.n, 1, prefetchDistance
		}
	}
	out.SrcStep, out.Ahead = inner*pitch, inner*pitch

	s := stages.Get().(*stage)
	staged := s[:pitch*inner*t.rows.n]
	p.transposeTo(unsafe.Pointer(s), pitch, &tile{src: t.src, rows: axis{n: inner * t.rows.n, src: t.rows.src / inner}, columns: t.columns})
	for i := range inner {
		out.Dst, out.Src = unsafe.Add(t.dst, i*p.inner.dst), unsafe.Pointer(&staged[i*pitch])
		moveRows(p.tier, &out, streaming)
	}
	stages.Put(s)
}

// transposeTo reads a tile in the source's order, and writes it to rows that are pitch bytes apart.
func (p *plan) transposeTo(dst unsafe.Pointer, pitch int, t *tile) {
	if p.method == byStagedCells {
		b := simd.Block{Run: p.cell, Count: t.rows.n, DstStep: pitch, SrcStep: t.rows.src, Ahead: 4 * t.columns.src}
		for column := range t.columns.n {
			b.Dst, b.Src = unsafe.Add(dst, column*p.cell), unsafe.Add(t.src, column*t.columns.src)
			simd.Rows(p.tier, &b)
		}
		return
	}
	var b simd.Block
	b.Dst, b.Src, b.Run, b.Count, b.DstStep, b.SrcStep = dst, t.src, t.rows.n*p.cell, t.columns.n, pitch, t.columns.src
	b.Width, b.Ahead = p.cell, b.SrcStep*max(shortAxis, simd.Lane/p.cell)
	switch {
	case t.columns.n <= 2*shortAxis: // few source rows: look along them
		b.Ahead = max(b.Run, longRun)
	case numeric.Abs(b.SrcStep) < longRun/shortAxis: // they are close together: look past many
		b.Ahead = b.SrcStep * (prefetchDistance / max(1, numeric.Abs(b.SrcStep)))
	}
	simd.Transpose(p.tier, &b)
}
