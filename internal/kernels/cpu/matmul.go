package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/internal/kernels/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// A tier multiplies integers, and floats if it has vectors. The rest goes to gonum's BLAS, in the tasks of the generic tier.
func init() {
	register := func(target movement.Target, x multiplier, types tensor.TypeSet) {
		matMul := movement.Kernel(target, x.matMul)
		matMul.Types = dispatch.Types{"T": types}
		if types.Has(tensor.I32) {
			matMul.Types = dispatch.Types{"T": types | tensor.SetOf(tensor.I8), "Out": types}
		}
		dispatch.Register(opdef.MatMul, matMul)
		if types&tensor.FloatTypes != 0 {
			linear, mixed := movement.Kernel(target, x.linear), movement.Kernel(target, tierQuantized[x.tier].fusedLinear)
			linear.Types, linear.Extensions, mixed.Types = anyWeight, []string{opdef.MixedWeight}, anyWeight
			dispatch.Register(opdef.Linear, linear)
			dispatch.Register(fused.MixedLinear, combining(mixed))
			dispatch.Register(fused.MatMul, combining(movement.Kernel(target, x.fusedMatMul)))
			dispatch.Register(fused.Linear, combining(movement.Kernel(target, x.fusedLinear)))
		}
	}
	gonum := targets[isa.Generic]
	gonum.Name = "cpu/gonum"
	register(gonum, multiplier{tier: isa.Generic}, tensor.FloatTypes|tensor.ComplexTypes)
	register(targets[isa.Generic], multiplier{tier: isa.Generic}, tensor.IndexTypes)
	for _, tier := range isa.Built()[1:] {
		types := tensor.IndexTypes | tensor.FloatTypes
		if tier == isa.NEON { // which cannot multiply 64-bit integers
			types &^= tensor.SetOf(tensor.I64)
		}
		register(targets[tier], multiplier{tier: tier}, types)
	}
}

// combining lets k's output be the other input of its epilogue.
func combining[P any](k dispatch.Kernel[P]) dispatch.Kernel[P] {
	k.InPlace = []string{"other"}
	return k
}

// A multiplier runs the ops that are a batch of matrix products.
type multiplier struct {
	tier isa.Tier
	unit *matrix.Kernels // or nil
}

func (x multiplier) matMul(c *dispatch.Call, p *opdef.MatMulParams) error {
	if c.Input(0).DType() == tensor.I8 {
		return tierQuantized[x.tier].matMul(c, p)
	}
	return x.fusedMatMul(c, &fused.MatMulParams{MatMulParams: *p})
}

func (x multiplier) fusedMatMul(c *dispatch.Call, p *fused.MatMulParams) error {
	var product gemm.Product
	if describeMatMul(&product, c, &p.MatMulParams); p.Activation != "" {
		x.setEpilogue(&product, c, &p.Epilogue)
	}
	a, b := c.Input(0), c.Input(1)
	x.multiply(&product, c.Output(0), max(a.Rank(), b.Rank())-2, a, b)
	return nil
}

func describeMatMul(product *gemm.Product, c *dispatch.Call, p *opdef.MatMulParams) {
	a, b, y := c.Input(0), c.Input(1), c.Output(0)
	hasRows, hasCols := a.Rank() > 1, b.Rank() > 1
	product.M, product.N, product.K, product.Alpha = p.M, p.N, p.K, 1
	product.A, product.B, product.C = lastAxes(a, hasRows, true), lastAxes(b, true, hasCols), lastAxes(y, hasRows, hasCols)
}

func (x multiplier) linear(c *dispatch.Call, p *opdef.LinearParams) error {
	if p.Mixed {
		return tierQuantized[x.tier].linear(c, p)
	}
	return x.fusedLinear(c, &fused.Epilogue{Activation: p.Activation})
}

func (x multiplier) fusedLinear(c *dispatch.Call, e *fused.Epilogue) error {
	var product gemm.Product
	x.describeLinear(&product, c, e)
	x.multiply(&product, c.Output(0), c.Input(0).Rank()-2, c.Input(0), c.Input(1))
	return nil
}

func (x multiplier) describeLinear(product *gemm.Product, c *dispatch.Call, e *fused.Epilogue) {
	input, weight, y := c.Input(0), c.Input(1), c.Output(0)
	hasRows := input.Rank() > 1
	product.M, product.N, product.K, product.Alpha = 1, weight.Shape()[0], weight.Shape()[1], 1
	product.A, product.B, product.C = lastAxes(input, hasRows, true), lastAxes(weight, true, true).T(), lastAxes(y, hasRows, true)
	if hasRows {
		product.M = input.Shape()[input.Rank()-2]
	}
	if bias := c.Input(2); bias != nil {
		product.Bias = lastAxes(bias, false, true)
	}
	x.setEpilogue(product, c, e)
}

// setEpilogue copies the other input to the output if their strides differ.
func (x multiplier) setEpilogue(product *gemm.Product, c *dispatch.Call, e *fused.Epilogue) {
	if product.Activation, product.Combine = activationNamed(e.Activation), e.Combine; e.Combine == numeric.Alone {
		return
	}
	other, y := c.Input(fused.Other), c.Output(0)
	if product.Other = other.Pointer(); !fused.SameStrides(other, y) {
		mapViews(x.tier, &simd.Cast[y.DType()][y.DType()], []*dispatch.Operand{y, other})
		product.Other = y.Pointer()
	}
}

// multiply repeats a product over the first axes of y, to which all but the last two of a and b broadcast.
func (x multiplier) multiply(product *gemm.Product, y *dispatch.Operand, axes int, a, b *dispatch.Operand) {
	if product.Unit = x.unit; axes <= 0 {
		gemm.Multiply(x.tier, product)
		return
	}
	var batch loop.Nest
	describeBatch(&batch, y, axes, a, b)
	gemm.MultiplyBatch(x.tier, product, &batch)
}

func describeBatch(batch *loop.Nest, y *dispatch.Operand, axes int, a, b *dispatch.Operand) {
	batch.Reset(y.Shape()[:axes])
	batch.Add(y.Shape()[:axes], y.Strides(), 0)
	for _, o := range [...]*dispatch.Operand{a, b} {
		batch.Add(o.Shape()[:max(o.Rank()-2, 0)], o.Strides(), 0)
	}
}

// lastAxes returns the matrix at the start of o, whose last axes are its rows, its columns, both or neither.
func lastAxes(o *dispatch.Operand, hasRows, hasCols bool) gemm.Matrix {
	m, strides := gemm.Matrix{Data: o.Pointer(), DType: o.DType()}, o.Strides()
	if hasCols {
		m.Col, strides = strides[len(strides)-1], strides[:len(strides)-1]
	}
	if hasRows {
		m.Row = strides[len(strides)-1]
	}
	return m
}
