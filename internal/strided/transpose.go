package strided

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/simd/move"
)

// A transposed tile reads runs of readRun bytes and writes runs of writeRun, within stageSize bytes in all.
var (
	readRun   = 1024
	writeRun  = 1024
	stageSize = 128 << 10
)

// A stage holds a tile between its transposition and its place in the destination. Writing the
// destination directly would touch a few bytes in each of many lines that compete for the same cache sets.
type stage [1 << 20]byte

var stages = sync.Pool{New: func() any { return new(stage) }}

// chooseTranspose takes a region that is dense along different axes on its two sides, each at least shortest long.
func (p *plan) chooseTranspose(shortest int) bool {
	g := &p.grid
	columns, rows := p.axis(g.Rank-1), p.crossing()
	if p.cell > 8 || !isPowerOfTwo(p.cell) || columns.dst != p.cell || columns.n < shortest ||
		rows < 0 || abs(p.axis(rows).src) != p.cell || g.Shape[rows] < shortest {
		return false
	}
	if p.axis(rows).src < 0 {
		g.Reverse(rows)
	}
	const unit = 32 // a tile's sides are multiples of this, which leaves the last piece long enough
	tileColumns := min(columns.n, writeRun/p.cell)
	tileRows := max(unit, min(stageSize/p.cell/tileColumns, max(readRun/p.cell, cachedTile/p.cell/tileColumns))&^(unit-1))
	if n := g.Shape[rows]; n < tileRows {
		tileColumns = max(tileColumns, cachedTile/p.cell/n&^(unit-1))
	}
	p.method = byTranspose
	p.tile(rows, tileRows, tileColumns)
	return true
}

func (p *plan) transpose(t *tile) {
	run := t.columns.n * p.cell
	b := move.Block{
		Dst: t.dst, Src: t.src, Run: t.rows.n * p.cell, Count: t.columns.n, DstStep: t.rows.dst, SrcStep: t.columns.src,
		Width: p.cell,
	}
	b.Ahead = b.SrcStep * max(aheadRows, move.Lane/p.cell)
	if t.columns.n <= 2*shortAxis {
		b.Ahead = b.Run
	}
	if !p.streaming && (run*t.rows.n <= cachedTile/2 || abs(t.rows.dst) <= move.Line || t.rows.n <= shortAxis) {
		move.Transpose(p.tier, &b)
		return
	}
	s := stages.Get().(*stage)
	out := move.Block{Dst: t.dst, Src: unsafe.Pointer(s), Run: run, Count: t.rows.n, DstStep: t.rows.dst, DstAhead: 2 * t.rows.dst}
	// An odd number of lines from row to row spreads a column over all the cache sets.
	out.SrcStep = (run+move.Line-1)&^(move.Line-1) | move.Line
	if run == t.rows.dst && run <= 2*move.Line {
		out.SrcStep, out.Run, out.Count, out.DstAhead = run, run*t.rows.n, 1, prefetchDistance
	}
	out.Ahead = out.SrcStep
	b.Dst, b.DstStep = out.Src, out.SrcStep
	move.Transpose(p.tier, &b)
	p.moveRows(&out)
	stages.Put(s)
}

var aheadRows = 8
