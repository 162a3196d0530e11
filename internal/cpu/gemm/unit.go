package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// A task on a matrix unit packs a block of B, which stays in the second-level cache, and takes strips of A past it.
// While it multiplies one strip, it prefetches the part of C that this one will write and, without AMX, the next strip.

// stripRows is a multiple of every unit's BlockRows, and the bfloat16 in a cache line.
const stripRows = 32

// alwaysOnUnit lets tests reach a unit with the smallest products.
var alwaysOnUnit = false

const (
	unitPass      = 512  // the most terms in a call, so that a strip of A stays in the first-level cache
	unitCols      = 256  // the least in a block of B, if it has them
	unitRows      = 1024 // the most whose sums wait for the next block
	unitTasksEach = 8    // for a thread
)

// costOnUnit is about how many cycles the product takes on its unit as it stands.
func (p *plan) costOnUnit() float64 {
	const callCost = 300
	u := p.Unit
	m, n, k := float64(numeric.RoundUp(p.M, u.MR)), float64(numeric.RoundUp(p.N, u.NR)), float64(u.Words(p.K)*matrix.PerWord)
	lanes := float64(u.NR)
	moving := func(dense, other int) float64 { // of an element, from a matrix with these strides
		switch {
		case dense == 1:
			return copyCost / lanes / matrix.PerWord
		case other == 1:
			return transposeCost * matrix.Half
		}
		return gatherCost
	}
	cost := callCost + m*n*k/lanes*multiplyAddCost/float64(u.Speedup) + k*n*moving(p.B.Col, p.B.Row) + m*n*moving(p.C.Col, p.C.Row)
	if p.A.Col != 1 {
		cost += m * k * moving(p.A.Col, p.A.Row)
	}
	if bytes := k * n * matrix.Half; bytes > float64(level2/2) {
		cost += bytes * fetchCost
	}
	return cost
}

// blockForUnit is block for a product on a unit. Where passes and spans end depends on K alone, as the bits may.
func (p *plan) blockForUnit() {
	u := p.Unit
	most := min(u.PassWords*matrix.PerWord, unitPass)
	p.pass = numeric.RoundUp(evenPart(p.K, most, u.KR*matrix.PerWord), u.KR*matrix.PerWord)
	p.span = min(u.TotalWords*matrix.PerWord/p.pass, maxPasses) * p.pass
	p.room, p.copyC = 0, true
	p.rows = p.M
	room := level2 / 2 / matrix.Half
	p.cols = evenPart(p.N, min(max(room/p.K, unitCols), maxTaskCols), u.BlockCols)
	p.fitUnitBlocks()
}

// fitUnitBlocks makes the blocks of B as deep as the cache allows, and bounds the sums that last from one block to the next.
func (p *plan) fitUnitBlocks() {
	room := level2 / 2 / matrix.Half
	p.depth = numeric.RoundUp(evenPart(p.K, min(max(room/numeric.RoundUp(p.cols, p.Unit.NR), p.pass), p.span), p.pass), p.pass)
	if p.depth < p.K {
		p.rows = evenPart(p.rows, unitRows, stripRows)
	}
}

// partitionForUnit cuts C into the tasks with which some threads finish soonest. A thread packs a block of B once for all
// its tasks, so rows are cheap to cut, until the threads outnumber the blocks by so much that they mostly pack.
func (p *plan) partitionForUnit(threads int) {
	const packingRows, fetchingCols = 96, 24 // whose products take as long as moving a column of B, and a row of A
	u, batch := p.Unit, p.batch.Len()
	strips, best, cols := numeric.CeilDiv(p.M, stripRows), 0, p.cols
	for across := numeric.CeilDiv(p.N, p.cols); ; across++ {
		n := min(numeric.RoundUp(numeric.CeilDiv(p.N, across), u.NR), p.cols)
		blocks := batch * numeric.CeilDiv(p.N, n)
		each := numeric.CeilDiv(blocks*strips, threads)*stripRows + numeric.CeilDiv(blocks, threads)*packingRows*u.Speedup/4
		if cost := each * (numeric.RoundUp(n, u.NR) + fetchingCols*u.Speedup/4); best == 0 || cost < best {
			best, cols = cost, n
		}
		if n <= u.BlockCols || blocks >= 2*threads {
			break
		}
	}
	p.cols, p.rows = cols, p.M
	p.fitUnitBlocks()
	blocks := batch * numeric.CeilDiv(p.N, p.cols)
	if p.depth >= p.K {
		p.rows = min(p.rows, stripRows*numeric.CeilDiv(strips, numeric.CeilDiv(unitTasksEach*threads, blocks)))
		return
	}
	down := numeric.CeilDiv(p.M, p.rows)
	for down < strips && down*blocks%threads != 0 && down*blocks < 4*threads {
		down++
	}
	p.rows = numeric.CeilDiv(strips, down) * stripRows
}

func (w *Worker) doOnUnit(t *task) {
	rows := numeric.RoundUp(t.m, t.Unit.MR)
	if t.K <= t.depth {
		rows = stripRows
	}
	sums := w.unitSums(&w.sums, t, rows)
	if t.K <= t.span {
		w.sumOnUnit(t, sums, 0, t.K, true)
		return
	}
	w.sumPairwiseOnUnit(t, sums, 0, t.K, 0)
	for i := 0; i < t.m; i += stripRows {
		w.finishStrip(t, sums.From(i, 0), i, min(stripRows, t.m-i))
	}
}

// unitSums returns scratch memory for rows of C, with room for whole panels.
func (w *Worker) unitSums(b *buffer, t *task, rows int) Matrix {
	return w.scratch(b, rows, numeric.RoundUp(t.n, t.Unit.NR))
}

func (w *Worker) sumPairwiseOnUnit(t *task, sums Matrix, lo, hi, level int) {
	if hi-lo <= t.span {
		w.sumOnUnit(t, sums, lo, hi, false)
		return
	}
	if level == len(w.partials) {
		w.partials = append(w.partials, buffer{})
	}
	middle, rest := lo+numeric.CeilDiv(hi-lo, t.span)/2*t.span, w.unitSums(&w.partials[level], t, numeric.RoundUp(t.m, t.Unit.MR))
	w.sumPairwiseOnUnit(t, rest, middle, hi, level+1)
	w.sumPairwiseOnUnit(t, sums, lo, middle, level+1)
	w.combine(&elementwise.Add, sums, rest, t.m, t.n)
}

// sumOnUnit sets sums to the terms from lo to hi, a block of B at a time.
func (w *Worker) sumOnUnit(t *task, sums Matrix, lo, hi int, finish bool) {
	for k := lo; k < hi; k += t.depth {
		depth := min(t.depth, hi-k)
		b, last := w.packWords(t, k, depth), finish && k+depth == hi
		for i := 0; i < t.m; i += stripRows {
			rows, strip := min(stripRows, t.m-i), sums
			if t.K > t.depth {
				strip = sums.From(i, 0)
			}
			w.prefetchForStrip(t, i, k, depth, last)
			if w.multiplyStrip(t, strip, t.a.From(i, k), b, rows, depth, k > lo); last {
				w.finishStrip(t, strip, i, rows)
			}
		}
	}
}

// packWords returns a block of B. It packs it unless the last task did.
func (w *Worker) packWords(t *task, k, depth int) matrix.Panels {
	u := t.Unit
	b := matrix.Panels{Step: u.NR * matrix.Word}
	b.Next = u.Words(depth)*b.Step + movement.Line // the gap keeps the parts of a row in different cache sets
	b.Data = w.panels.get(numeric.CeilDiv(t.n, u.NR) * b.Next)
	if wanted := (block{t.offset, k, t.j, t.n}); wanted != w.packed {
		w.packer.Pack(u, b, matrix.Halves{Data: t.b.From(k, 0).Data, Row: t.b.Row * matrix.Half, Col: t.b.Col * matrix.Half}, depth, t.n)
		w.packed = wanted
	}
	return b
}

// prefetchForStrip has the microkernel fetch what follows the strip at row i.
func (w *Worker) prefetchForStrip(t *task, i, k, depth int, finishes bool) {
	w.words.ClearPrefetch()
	steps := t.Unit.Steps(stripRows, t.n, t.Unit.Words(depth))
	add := func(m Matrix, i, j, rows, cols, steps int) {
		at := uintptr(m.Data) + uintptr((i*m.Row+j*m.Col)*matrix.Half)
		if m.Col == 1 {
			w.words.Prefetch(at, rows, cols*matrix.Half, m.Row*matrix.Half, steps)
		} else if m.Row == 1 {
			w.words.Prefetch(at, cols, rows*matrix.Half, m.Col*matrix.Half, steps)
		}
	}
	forC := 0
	if finishes {
		forC = min(t.n, steps/2)
	}
	if !t.Unit.HasTiles { // whose loads wait for the same buffers as prefetches, and are then 10% slower
		add(t.a, i+stripRows, k, stripRows, depth, steps-forC)
	}
	if forC > 0 {
		add(t.c, i, 0, stripRows, t.n, forC)
	}
}

// multiplyStrip sets sums to a·b, or adds that to them.
func (w *Worker) multiplyStrip(t *task, sums, a Matrix, b matrix.Panels, rows, depth int, adds bool) {
	u, tile := t.Unit, &w.words
	tile.Rows, tile.Cols = numeric.RoundUp(rows, u.MR), numeric.RoundUp(t.n, u.NR)
	tile.C, tile.CRow, tile.BStep, tile.BNext = sums.Data, sums.Row*w.size, b.Step, b.Next
	copies := a.Col != 1 || rows < tile.Rows
	for k := 0; k < depth; k += t.pass {
		terms, part := min(t.pass, depth-k), a.From(0, k)
		if tile.Depth = u.Words(terms); copies || terms < tile.Depth*matrix.PerWord {
			part = w.padded(part, rows, terms, tile.Rows, tile.Depth*matrix.PerWord)
		}
		tile.A, tile.ARow, tile.B = part.Data, part.Row*matrix.Half, unsafe.Add(b.Data, k/matrix.PerWord*b.Step)
		u.Multiply(tile, adds || k > 0)
	}
}

// halves is scratch for bfloat16.
func (w *Worker) halves(b *buffer, rows, cols int) Matrix {
	const perLine = movement.Line / matrix.Half
	row := (numeric.CeilDiv(cols, perLine) | 1) * perLine
	return Matrix{b.get(rows * row * matrix.Half), tensor.BF16, row, 1}
}

// padded returns a copy of a with dense rows, and with zeros up to a height and a width.
func (w *Worker) padded(a Matrix, rows, cols, height, width int) Matrix {
	to := w.halves(&w.rows, height, width)
	w.rearrange(to, a, rows, cols)
	all := unsafe.Slice((*uint16)(to.Data), height*to.Row)
	for i := 0; i < rows && cols < width; i++ {
		clear(all[i*to.Row:][cols:width])
	}
	clear(all[rows*to.Row:])
	return to
}

// finishStrip is finish for sums that lack their bias.
func (w *Worker) finishStrip(t *task, sums Matrix, i, rows int) {
	var bias unsafe.Pointer
	switch {
	case t.bias.Data == nil:
	case t.bias.Row == 0:
		bias = w.denseRow(t.bias, t.n)
	default:
		t.Unit.AddToRows(sums.Data, w.denseRow(t.bias.From(i, 0).T(), rows), rows, t.n, sums.Row*w.size)
	}
	relu := t.Activation == &elementwise.ReLU
	if t.Combine != numeric.Alone || t.Activation != nil && !relu {
		if bias != nil {
			w.combine(&elementwise.Add, sums, w.matrix(bias, 0), rows, t.n)
		}
		w.activate(t, sums, i, rows)
		bias, relu = nil, false
	}
	w.storeStrip(t.Unit, t.c.From(i, 0), sums, bias, rows, t.n, relu)
}

// storeStrip is [matrix.Kernels.Store] for a C of any strides.
func (w *Worker) storeStrip(u *matrix.Kernels, c, sums Matrix, bias unsafe.Pointer, rows, cols int, relu bool) {
	if c.Col == 1 {
		u.Store(c.Data, sums.Data, bias, rows, cols, c.Row*matrix.Half, sums.Row*w.size, relu)
		return
	}
	if whole := cols / u.NR * u.NR; c.Row == 1 && rows == stripRows && whole > 0 {
		if u.StoreTransposed(c.Data, sums.Data, bias, rows, whole, c.Col*matrix.Half, sums.Row*w.size, relu); whole == cols {
			return
		}
		if c, sums, cols = c.From(0, whole), sums.From(0, whole), cols-whole; bias != nil {
			bias = unsafe.Add(bias, whole*w.size)
		}
	}
	results := w.halves(&w.spare, rows, cols)
	w.storeStrip(u, results, sums, bias, rows, cols, relu)
	w.rearrange(c, results, rows, cols)
}
