package gemm

import "github.com/tenon/tenon/internal/simd/elementwise"

// Finish completes a rectangle of p's C from sums that were made elsewhere: it applies the bias, the activation and Other.
// The sums have dense rows of the working dtype, and are overwritten.
func (w *Worker) Finish(p *Product, sums Matrix, i, j, rows, cols int) {
	if p.Bias.Data != nil {
		w.combine(&elementwise.Add, sums, w.matrix(w.denseRow(p.Bias.From(0, j), cols), 0), rows, cols)
	}
	w.plan.Product, w.plan.copyC = *p, true
	w.finish(&task{plan: &w.plan, n: cols, c: p.C.From(i, j)}, sums, 0, rows)
	w.plan.Product = Product{}
}
