package gemm

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/tensor"
)

// A Mixed is a [Product] whose B has another dtype than the rest. B is the same for the whole batch,
// and its origin and strides count blocks.
type Mixed struct {
	Product
	Weight tensor.DType
	Int8   bool // A may be quantized
}

// panelLimit is the most weights that are converted at once. Tests lower it.
var panelLimit = 16 << 20

// MultiplyMixed queues p, which it may change.
func (e Engine) MultiplyMixed(p *Mixed) error {
	if p.K == 0 || p.Weight == p.DType {
		return e.Multiply(&p.Product)
	}
	if e.Hopper && p.DecodesInWgmma(e.Queue.DeviceInfo()) == nil {
		return e.chooseAndMultiplyPacked(p)
	}
	if p.Batch.Len() == 1 && p.M <= gemvRows(e.Queue, p.DType, p.Weight, p.Int8) {
		g := p.asGemv()
		if done, err := g.Run(e.Queue); done || err != nil {
			return err
		}
	}
	if e.decodesInTensorCores(p) {
		return e.tensorPacked(p)
	}
	return e.multiplyPanels(p)
}

// gemvRows returns the most rows for which decoding the weights once for each is quickest.
func gemvRows(q *gpu.Queue, dt, weight tensor.DType, quantized bool) int {
	switch {
	case weight == dt && HasAsyncCopies(q):
		return 1
	case weight == dt:
		return 0
	case quantized && tensor.BlockTypes.Has(weight):
		return 16
	}
	return 6
}

// Product returns one of g's layers, without the norm and the gate.
func (g *Gemv) Product(layer int) Mixed {
	l := &g.Layers[layer]
	p := Mixed{Weight: l.Weights.DType, Int8: g.Int8, Product: Product{
		DType: g.X.DType, M: g.M, N: l.N, K: g.K, Activation: l.Activation,
		HasBias: l.Bias.Memory != nil, Bias: Matrix{Memory: l.Bias.Memory, Step: l.Bias.Step}, BiasOrigin: l.Bias.Origin,
	}}
	if layer == 0 {
		p.Combine, p.Other, p.OtherShift = g.Combine, g.Other, g.OtherShift
	}
	p.Batch.Reset(nil)
	for i, r := range [...]*quant.Rows{Out: &l.Out, A: &g.X, B: &l.Weights} {
		p.Matrices[i] = Matrix{r.Memory, r.Line, r.Step}
		p.Batch.Add(nil, nil, r.Origin)
	}
	p.Simplify()
	return p
}

func (p *Mixed) rows(operand int, dt tensor.DType) quant.Rows {
	m := &p.Matrices[operand]
	return quant.Rows{Memory: m.Memory, DType: dt, Origin: p.Batch.Offsets[operand], Line: m.Line, Step: m.Step}
}

func (p *Mixed) asGemv() Gemv {
	g := Gemv{M: p.M, K: p.K, X: p.rows(A, p.DType), Count: 1, Combine: p.Combine, Other: p.Other, OtherShift: p.OtherShift, Int8: p.Int8}
	g.Layers[0] = Layer{
		N: p.N, Weights: p.rows(B, p.Weight), Out: p.rows(Out, p.DType), Activation: p.Activation,
		Bias: quant.Rows{Memory: p.Bias.Memory, Origin: p.BiasOrigin, Step: p.Bias.Step},
	}
	return g
}

// multiplyPanels converts some rows of the weights at a time, and multiplies by those.
func (e Engine) multiplyPanels(p *Mixed) error {
	pitch := numeric.RoundUp(p.K, vectorHalves)
	height := numeric.CeilDiv(p.N, numeric.CeilDiv(p.N, max(panelLimit/pitch, 1)))
	if tile := 256; height > tile {
		height = min(numeric.RoundUp(height, tile), p.N)
	}
	panel, err := e.Scratch.Alloc(height * pitch * p.DType.Size())
	for first := 0; first < p.N && err == nil; first += height {
		if height < p.N {
			e.Scratch.Reset()
		}
		part, weights := p.Product, p.rows(B, p.Weight)
		part.N, weights.Origin = min(height, p.N-first), weights.Origin+first*weights.Line
		part.Matrices[B], part.Batch.Offsets[B] = Matrix{panel, pitch, 1}, 0
		part.Batch.Offsets[Out] += first * p.Matrices[Out].Step
		part.BiasOrigin += first * p.Bias.Step
		if err = e.convert(quant.Rows{Memory: panel, DType: p.DType, Line: pitch, Step: 1}, weights, part.N, p.K); err == nil {
			part.Simplify()
			err = e.Multiply(&part)
		}
	}
	return err
}

func (e Engine) convert(dst, src quant.Rows, rows, length int) error {
	if tensor.PackedTypes.Has(src.DType) {
		return quant.Dequantize(e.Queue, dst, src, rows, length)
	}
	var m elementwise.Map
	shape := []int{rows, length}
	m.Output(gpu.Operand{Region: driver.Region{Memory: dst.Memory, Strides: []int{dst.Line, 1}}, Shape: shape, DType: dst.DType})
	m.Input(gpu.Operand{Region: driver.Region{Memory: src.Memory, Offset: src.Origin, Strides: []int{src.Line, src.Step}}, Shape: shape, DType: src.DType})
	return m.Run(e.Queue, elementwise.Find("Cast", dst.DType), src.DType, e.Scratch)
}
