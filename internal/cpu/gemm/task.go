package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/gemm"
)

// A task is a rectangle of C, and the parts of the other matrices that it needs.
type task struct {
	*plan
	m, n          int
	a, b, c, bias Matrix
	offset, j     int // of B in the batch, and of the first column
}

// run does the tasks from lo to hi. Those that share columns are neighbours, and so can share packed panels.
func (w *Worker) run(p *plan, lo, hi int) {
	down, across := numeric.CeilDiv(p.M, p.rows), numeric.CeilDiv(p.N, p.cols)
	var at loop.Cursor
	at.Seek(&p.batch, p.batch.Rank, lo/(down*across))
	i, j := lo%down*p.rows, lo/down%across*p.cols
	w.packed = block{}
	plain := down*across == 1 && p.isPlain()
	for ; lo < hi; lo++ {
		if plain {
			if lo += w.runPlain(p, &at, hi-lo); lo == hi {
				return
			}
		}
		t := task{plan: p, m: min(p.rows, p.M-i), n: min(p.cols, p.N-j), offset: at.Offsets[operandB], j: j, a: p.A, b: p.B, bias: p.Bias}
		t.c = p.C.moved(at.Offsets[operandC]).From(i, j)
		if p.K > 0 {
			t.a = p.A.moved(at.Offsets[operandA]).From(i, 0)
			t.b = p.B.moved(t.offset).From(0, j)
		}
		if p.Bias.Data != nil {
			t.bias = p.Bias.From(i, j)
		}
		w.do(&t)
		if i += p.rows; i >= p.M {
			if i, j = 0, j+p.cols; j >= p.N {
				j = 0
				at.Next(&p.batch)
			}
		}
	}
}

// isPlain reports whether a task is no more than calls of the kernel on the matrices as they are.
func (p *plan) isPlain() bool {
	return p.method == inPlace && !p.copyA && !p.copyC && p.K > 0 && p.K <= p.pass &&
		p.Beta == 0 && p.Bias.Data == nil && p.Activation == nil && p.Other == nil
}

// runPlain is a fast path for batches of tiny products. It does up to n of them and returns how many,
// stopping early at one whose vector loads would pass the end of B.
func (w *Worker) runPlain(p *plan, at *loop.Cursor, n int) int {
	u, a, b := update{c: p.C, alpha: simd.ScalarOf(p.Alpha)}, p.A, panels{nil, p.B.Row, w.kernels.NR}
	next := w.planPrefetchA(p, p.A, p.N, p.K)
	start := next.first.At
	for done := range n {
		if b.data = unsafe.Add(p.B.Data, at.Offsets[operandB]*w.size); p.overruns(w, b.data, p.K, p.N) {
			return done
		}
		u.c.Data, a.Data = unsafe.Add(p.C.Data, at.Offsets[operandC]*w.size), unsafe.Add(p.A.Data, at.Offsets[operandA]*w.size)
		if start != 0 {
			next.first.At = start + uintptr(at.Offsets[operandA]*w.size)
		}
		w.multiplyPanels(&u, a, b, p.M, p.N, p.K, p.pass, &next)
		at.Next(&p.batch)
	}
	return n
}

func (w *Worker) do(t *task) {
	if t.method == onUnit {
		w.doOnUnit(t)
		return
	}
	u := update{c: t.c, alpha: simd.ScalarOf(t.Alpha), beta: one}
	if t.reusesSums() {
		u.c = w.sumsFor(min(t.m, groupRows), t.n)
	} else if t.copyC {
		u.c = w.sumsFor(t.m, t.n)
	}
	switch {
	case t.Beta != 0:
		if u.addend, u.beta = u.c, simd.ScalarOf(t.Beta); t.copyC {
			w.Copy(u.c, t.c, t.m, t.n)
		}
	case t.bias.Data == nil:
	case t.bias.Row == 0:
		u.addend = w.matrix(w.denseRow(t.bias, t.n), 0)
	default:
		u.rowBias = w.denseRow(t.bias.T(), t.m)
	}
	if t.K <= t.span {
		w.sum(t, u, 0, t.K, true)
		return
	}
	w.sumPairwise(t, u, 0, t.K, 0)
	w.finish(t, u.c, 0, t.m)
}

// sumsFor returns scratch memory for C. Short rows have no gaps, so that one call can finish them all.
func (w *Worker) sumsFor(rows, cols int) Matrix {
	const shortRow = 512 // bytes
	if cols*w.size < shortRow {
		return w.matrix(w.sums.get(rows*cols*w.size), cols)
	}
	return w.scratch(&w.sums, rows, cols)
}

// reusesSums reports whether each group of rows is done with before the next begins.
func (p *plan) reusesSums() bool { return p.copyC && p.K <= p.depth && p.Beta == 0 }

// denseRow returns the first n elements of m's first row, side by side in the working dtype.
func (w *Worker) denseRow(m Matrix, n int) unsafe.Pointer {
	if !w.isNative(m) {
		row := w.scratch(&w.bias, 1, n)
		w.Copy(row, m, 1, n)
		return row.Data
	}
	return m.Data
}

// sumPairwise applies u to the terms from lo to hi, in halves if they are too many for one running total.
func (w *Worker) sumPairwise(t *task, u update, lo, hi, level int) {
	if hi-lo <= t.span {
		w.sum(t, u, lo, hi, false)
		return
	}
	if level == len(w.partials) {
		w.partials = append(w.partials, buffer{})
	}
	middle, rest := lo+numeric.CeilDiv(hi-lo, t.span)/2*t.span, w.scratch(&w.partials[level], t.m, t.n)
	w.sumPairwise(t, update{c: rest, alpha: u.alpha}, middle, hi, level+1)
	w.sumPairwise(t, u, lo, middle, level+1)
	w.combine(&elementwise.Add, u.c, rest, t.m, t.n)
}

// sum applies u to the terms from lo to hi, a block of B at a time.
func (w *Worker) sum(t *task, u update, lo, hi int, finish bool) {
	var b prepared
	for k := lo; k == lo || k < hi; k += t.depth {
		depth := min(t.depth, hi-k)
		w.prepare(&b, t, k, depth)
		next := w.planPrefetchA(t.plan, t.a.From(0, k), t.n, depth)
		for i := 0; i < t.m; i += groupRows {
			rows, a, part := min(groupRows, t.m-i), t.a.From(i, k), u
			if !t.reusesSums() {
				part = u.from(i, 0)
			} else if u.rowBias != nil {
				part.rowBias = unsafe.Add(u.rowBias, i*w.size)
			}
			if t.copyA {
				a = w.scratch(&w.rows, rows, depth)
				w.Copy(a, t.a.From(i, k), rows, depth)
			}
			w.apply(t, &part, a, &b, rows, depth, &next)
			next.skip(rows)
			if finish && k+depth == hi {
				w.finish(t, part.c, i, rows)
			}
		}
		u.addend, u.beta, u.rowBias = u.c, one, nil
	}
}

// from returns the part of u that starts at element (i, j).
func (u update) from(i, j int) update {
	if u.c = u.c.From(i, j); u.addend.Data != nil {
		u.addend = u.addend.From(i, j)
	}
	if u.rowBias != nil {
		u.rowBias = unsafe.Add(u.rowBias, i*u.c.DType.Size())
	}
	return u
}

// apply applies u to the product of some rows of A and a block of B.
func (w *Worker) apply(t *task, u *update, a Matrix, b *prepared, rows, depth int, next *prefetchPlan) {
	switch t.method {
	case portable:
		w.portable(u, a, b.columns, rows, t.n, depth)
	case dotted:
		w.dots(u, a, b.columns, rows, t.n, depth, t.pass)
	default:
		if w.multiplyPanels(u, a, b.first, rows, b.cols, depth, t.pass, next); b.cols < t.n {
			edge := u.from(0, b.cols)
			w.multiplyPanels(&edge, a, b.rest, rows, t.n-b.cols, depth, t.pass, &prefetchPlan{})
		}
	}
}

// finish turns complete sums into the task's rows from i on.
func (w *Worker) finish(t *task, sums Matrix, i, rows int) {
	if w.activate(t, sums, i, rows); t.copyC {
		w.Copy(t.c.From(i, 0), sums, rows, t.n)
	}
}

// activate applies the activation and Other to complete sums, in place.
func (w *Worker) activate(t *task, sums Matrix, i, rows int) {
	if t.Combine == numeric.AddThenActivate {
		w.combine(&elementwise.Add, sums, w.otherRows(t, i, rows), rows, t.n)
	}
	if t.Activation != nil {
		mapRows(t.Activation[w.dtype].Routine(w.tier), sums, sums, rows, t.n)
	}
	switch t.Combine {
	case numeric.ActivateThenAdd:
		w.combine(&elementwise.Add, sums, w.otherRows(t, i, rows), rows, t.n)
	case numeric.ActivateThenMultiply:
		w.combine(&elementwise.Mul, sums, w.otherRows(t, i, rows), rows, t.n)
	}
}

// otherRows returns some of the task's rows of Other, dense and in the working dtype.
func (w *Worker) otherRows(t *task, i, rows int) Matrix {
	other := t.c.From(i, 0)
	if other.Data = unsafe.Add(t.Other, uintptr(other.Data)-uintptr(t.C.Data)); w.isNative(other) {
		return other
	}
	staged := w.matrix(w.other.get(rows*t.n*w.size), t.n)
	w.Copy(staged, other, rows, t.n)
	return staged
}
