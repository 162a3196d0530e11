package reduce

import (
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/reduce"
)

// A slab is a few lines side by side with no gaps, such as a list of points. To fill vectors, a fold takes several of its
// rows as one, which gives each line as many totals, and then folds those.

// chooseRowsPerVector returns how many rows to read as one wider row, if a fold's lines lie in slabs; else 1.
func (p *plan) chooseRowsPerVector() int {
	const narrow, wideEnough, longEnough = 128, 256, 768 // bytes
	row := p.kept.last() * p.size
	if !p.op.folds || p.converts() || p.kept.step(source) != 1 || p.reduced.step(source) != p.kept.last() ||
		p.kept.last() == 1 || row >= narrow {
		return 1
	}
	rows := 2
	for rows*row%narrowestRow != 0 {
		rows *= 2
	}
	switch {
	case p.hasShortSlabs() && p.length >= 2*rows && row%narrowestRow != 0:
		return rows
	case p.reduced.last() < longEnough/row:
		return 1
	}
	for rows*row < wideEnough {
		rows *= 2
	}
	if p.reduced.last() < rows {
		return 1
	}
	return rows
}

// hasShortSlabs reports whether a panel should take many slabs, because one is too small to be worth a tile's overhead.
func (p *plan) hasShortSlabs() bool {
	const short = 4 << 10
	return p.kept.Rank > 1 && p.reduced.Rank == 1 && p.length <= short/p.size/p.kept.last()
}

func (p *plan) cutSlabs() {
	lines, slabs := p.kept.last(), 1
	if p.hasShortSlabs() {
		slabs = max(1, min(p.kept.Shape[p.kept.Rank-2], totalsBytes/p.size/lines/p.rowsPerVector, bufferBytes/p.size/lines/p.length))
	}
	p.across, p.direct[source] = true, true
	p.kept.divide(slabs * lines)
	p.reduced.divide(min(p.reduced.last(), bufferBytes/p.size/lines, simd.MaxTerms*p.rowsPerVector))
}

// readSlabs is read for a tile of slabs.
func readSlabs(w *worker, pass *simd.Pass) {
	w.fetch()
	t, lines, wide := &w.tile, w.kept.last(), unsafe.Pointer(&w.buffers.raw)
	total, length, slab, step := t.Totals[0], t.Length, t.Src.Data, t.Src.Step
	if length < w.rowsPerVector { // the end of one long slab
		w.apply(pass)
		return
	}
	slabs, pitch, whole, spare := t.Lines/lines, lines*w.rowsPerVector, length/w.rowsPerVector, length%w.rowsPerVector
	t.Src.Step *= w.rowsPerVector
	for i := range slabs {
		t.Src.Data, t.Totals[0] = unsafe.Add(slab, i*w.kept.Strides[source][w.kept.axis]*w.width), unsafe.Add(wide, i*pitch*w.size)
		t.Lines, t.Length, t.Resume = pitch, whole, 0
		if w.apply(pass); spare > 0 {
			t.Src.Data, t.Lines, t.Length, t.Resume = unsafe.Add(t.Src.Data, (length-spare)*step), lines*spare, 1, 1
			w.apply(pass)
		}
	}
	// One call halves the totals of every slab. It also overwrites the ones between slabs, which are not read again.
	for half := w.rowsPerVector / 2; half > 0; half /= 2 {
		w.mergeArrays(pass, wide, unsafe.Add(wide, half*lines*w.size), (slabs-1)*pitch+half*lines)
	}
	t.Totals[0] = total
	r := region{data: wide, dtype: w.lane, rank: 1, count: slabs * lines}
	if r.shape[0], r.strides[0] = lines, 1; slabs > 1 {
		r.rank, r.shape[0], r.shape[1], r.strides[0], r.strides[1] = 2, slabs, lines, pitch, 1
	}
	w.rearrange(in, &r, total)
}
