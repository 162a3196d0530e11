package qgemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	floatsimd "github.com/tenon/tenon/internal/simd/gemm"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// panels are a block of B as the microkernels read it.
type panels struct {
	terms                 int // with padding
	codes, factors        unsafe.Pointer
	codeSize, factorsSize int // of one panel
}

func (b *panels) panel(p int) unsafe.Pointer     { return unsafe.Add(b.codes, p*b.codeSize) }
func (b *panels) factorsOf(p int) unsafe.Pointer { return unsafe.Add(b.factors, p*b.factorsSize) }

// pack returns the panels of a block of B.
func (w *worker) pack(k, col, depth, cols int) panels {
	kernels := w.kernels
	b, count := panels{terms: w.padded(depth)}, numeric.CeilDiv(cols, kernels.NR)
	group := b.terms
	if w.isScaled() {
		group = simd.Group
	}
	b.codeSize, b.factorsSize = b.terms*kernels.NR*kernels.Code.Size(), numeric.CeilDiv(b.terms, group)*kernels.FactorSize()
	b.codes, b.factors = w.panels.get(count*b.codeSize), w.factors.get(count*b.factorsSize)
	for p := range count {
		src, n := w.weights(k, col+p*kernels.NR), min(kernels.NR, cols-p*kernels.NR)
		if !w.isScaled() && src.Col != 1 {
			w.interleave(b.panel(p), src.T(), depth, n)
		} else {
			w.packColumns(&b, p, src, depth, n)
		}
		for done := 0; done < b.terms; done += group {
			kernels.SetStarts(unsafe.Add(b.factorsOf(p), done/group*kernels.FactorSize()), unsafe.Add(b.panel(p), done*kernels.NR), min(group, b.terms-done))
		}
	}
	return b
}

// packColumns makes the codes of a few columns at a time, and then transposes their words as if those were floats.
func (w *worker) packColumns(b *panels, p int, src gemm.Matrix, depth, cols int) {
	kernels, word := w.kernels, tensor.F32
	if kernels.Word == 8 {
		word = tensor.F64
	}
	transposer := floatsimd.For(kernels.Tier, word)
	side := transposer.Lanes
	codes := w.codes.staggered(kernels.Code, side, b.terms)
	if cols < kernels.NR { // stale subnormal scales would be slow to multiply
		clear(unsafe.Slice((*byte)(b.factorsOf(p)), b.factorsSize))
	}
	for first := 0; first < cols; first += side {
		if n := min(side, cols-first); w.isScaled() {
			for i := range n {
				values := w.floatRow(src.From(first+i, 0), depth, b.terms)
				kernels.Quantize(codes.From(i, 0).Data, unsafe.Add(b.factorsOf(p), 4*(first+i)), values, w.scratch, b.terms, kernels.FactorSize(), false)
			}
		} else {
			w.convert(codes, src.From(first, 0), n, depth)
		}
		t, panelRow := &w.transpose, kernels.NR*kernels.Word
		t.B, t.BStep, t.BNext = codes.Data, rowBytes(codes), side*kernels.Word
		t.C, t.CRow, t.CNext = unsafe.Add(b.panel(p), first*kernels.Word), panelRow, side*panelRow
		t.Depth, t.CAhead = b.codeSize/t.CNext, t.CNext
		transposer.Transpose(t)
	}
}

// interleave makes a panel from some rows of int8. What is not whole words of a whole panel's dense rows goes through a copy.
func (w *worker) interleave(panel unsafe.Pointer, src gemm.Matrix, rows, cols int) {
	kernels, done := w.kernels, 0
	terms := kernels.Word / kernels.Code.Size()
	if cols == kernels.NR && src.Col == 1 {
		done = rows / terms * terms
		kernels.Interleave(panel, src.Data, done, src.Row)
	}
	if done < rows {
		rest := numeric.RoundUp(rows-done, terms)
		copied := w.codes.dense(tensor.I8, rest, kernels.NR)
		w.convert(copied, src.From(done, 0), rows-done, cols)
		kernels.Interleave(unsafe.Add(panel, done*kernels.NR*kernels.Code.Size()), copied.Data, rest, kernels.NR)
	}
}
