package movement

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/core/isa"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// A panel is a few source rows, read side by side for a page each and streamed out in pieces that stay in L1. A Xeon's L2
// prefetcher follows that many rows, whereas a square tile there spends a third of its time on its buffer in L2. On AMD's
// cores, square tiles are twice as fast as panels.
const (
	panelRun   = simd.MinStream // bytes of each destination row
	panelSpan  = 4096           // bytes of each source row
	panelPiece = 128            // the same, in one piece
)

// panelsOn is a variable so that tests can run panels on any CPU.
var panelsOn = [isa.Count]bool{isa.AVX512: cpuid.CPU.VendorID == cpuid.Intel}

// choosePanels takes a streamed transposition whose source rows are long. They lie along the given axis.
func (p *plan) choosePanels(rows int) bool {
	columns := p.axis(p.grid.Rank - 1).n
	if !panelsOn[p.tier] || p.stores == cached || p.grid.Shape[rows]*p.cell < longRun || columns*p.cell < simd.Line {
		return false
	}
	if run := columns * p.cell; run > shortRun || run%simd.Line == 0 {
		columns = panelRun / p.cell
	}
	p.method = byPanels
	p.tile(rows, panelSpan/p.cell, columns)
	return true
}

// transposePanel moves a tile whose first column is number before. Where the destination's rows do not start on cache
// lines, a tile takes the lines that start within it, and so some columns of the next tile.
func (p *plan) transposePanel(t *tile, before int) {
	run, borrowed := t.columns.n*p.cell, 0
	aligned := (int(uintptr(t.dst))|t.rows.dst|run)%simd.Line == 0
	if !aligned {
		borrowed = min((p.columns.n-before-t.columns.n)*p.cell, simd.Line)
	}
	joined, pitch := t.rows.dst == run && p.columns.n*p.cell == run, run
	if !joined {
		pitch = (run + borrowed + simd.Line - 1) &^ (simd.Line - 1)
	}
	s := stages.Get().(*stage)
	in := simd.Block{Dst: unsafe.Pointer(s), DstStep: pitch, Count: (run + borrowed) / p.cell, SrcStep: t.columns.src, Width: p.cell}
	if in.SrcStep%panelSpan != 0 { // or the rows would push each other out of one set of L1
		in.Ahead = 2 * panelPiece
	}
	pieces := tiledAxis{t.rows, panelPiece / p.cell}
	for row := 0; row < t.rows.n; row += in.Run / p.cell {
		out := simd.Block{Src: in.Dst, Run: run, Count: pieces.piece(row).n, DstStep: t.rows.dst, SrcStep: pitch}
		out.Dst, in.Src = t.at(row, 0)
		in.Run = out.Count * p.cell
		simd.Transpose(p.tier, &in)
		if joined {
			out.Run, out.Count = run*out.Count, 1
		}
		if joined || aligned {
			moveRows(p.tier, &out, true)
		} else {
			p.streamOwnLines(&out, before == 0, borrowed)
		}
	}
	stages.Put(s)
}

// streamOwnLines copies each row from its first line boundary, or from its start if no tile comes before it,
// to the next boundary after its end, as far as the bytes borrowed reach.
func (p *plan) streamOwnLines(rows *simd.Block, first bool, borrowed int) {
	b := simd.Block{Count: 1}
	for i := range rows.Count {
		dst := unsafe.Add(rows.Dst, i*rows.DstStep)
		start := int(-uintptr(dst) % simd.Line)
		end := rows.Run + min(start, borrowed)
		if first {
			start = 0
		}
		if start >= end {
			continue
		}
		b.Dst, b.Src, b.Run = unsafe.Add(dst, start), unsafe.Add(rows.Src, i*rows.SrcStep+start), end-start
		if b.Run >= simd.MinStream {
			simd.Stream(p.tier, &b)
		} else {
			simd.Rows(p.tier, &b)
		}
	}
}
