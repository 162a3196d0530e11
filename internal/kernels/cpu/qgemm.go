package cpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/cpu/gemm/qgemm"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// The units for int8 have kernels of their own. A tier's kernels for Linear, MatMul and Cast take the same work through the functions below.
func init() {
	blocks := dispatch.Types{"T": tensor.FloatTypes &^ tensor.SetOf(tensor.F64), "Weight": tensor.BlockTypes}
	for _, unit := range qgemm.Units {
		if !unit.Built() {
			continue
		}
		q := quantized{multiplier{tier: unit.Tier()}, qgemm.NewEngine(unit.Tier(), unit)}
		accepts := func(c *dispatch.Call, precision string) error {
			switch {
			case precision != "int8":
				return errNotInt8
			case unit.HasTiles() && c.Output(0).Len() <= q.engine.DotRows()*c.Input(1).Shape()[0]:
				return errFewRows
			}
			return nil
		}
		linear := unitKernel(unit, func(c *dispatch.Call, p *opdef.LinearParams) error { return accepts(c, p.Precision) }, q.linear)
		linear.Types, linear.Extensions = blocks, []string{opdef.MixedWeight}
		dispatch.Register(opdef.Linear, linear)
		fusedLinear := unitKernel(unit, func(c *dispatch.Call, p *fused.MixedLinearParams) error { return accepts(c, p.Precision) }, q.fusedLinear)
		fusedLinear.Types = blocks
		dispatch.Register(fused.MixedLinear, combining(fusedLinear))
		matMul := unitKernel(unit, nil, q.matMul)
		matMul.Types = dispatch.Types{"T": tensor.SetOf(tensor.I8), "Out": tensor.SetOf(tensor.I32)}
		dispatch.Register(opdef.MatMul, matMul)
	}
}

var (
	errNotInt8 = errors.New("its precision is int8")
	errFewRows = errors.New("vectors are faster than tiles for so few rows")

	anyWeight = dispatch.Types{"Weight": tensor.FloatTypes | tensor.PackedTypes}
)

// A quantized runs Linear on a weight of another dtype than the input's, and MatMul of int8.
type quantized struct {
	multiplier multiplier
	engine     *qgemm.Engine
}

// tierQuantized holds those that use no unit.
var tierQuantized = func() (all [isa.Count]quantized) {
	for _, tier := range isa.Built() {
		all[tier] = quantized{multiplier{tier: tier}, qgemm.NewEngine(tier, isa.NoUnit)}
	}
	return all
}()

func (q quantized) linear(c *dispatch.Call, p *opdef.LinearParams) error {
	return q.fusedLinear(c, &fused.MixedLinearParams{Epilogue: fused.Epilogue{Activation: p.Activation}, Precision: p.Precision})
}

func (q quantized) fusedLinear(c *dispatch.Call, p *fused.MixedLinearParams) error {
	var product gemm.Product
	q.multiplier.describeLinear(&product, c, &p.Epilogue)
	return q.multiply(&product, c, p.Precision == "int8")
}

func (q quantized) matMul(c *dispatch.Call, p *opdef.MatMulParams) error {
	var product gemm.Product
	describeMatMul(&product, c, p)
	return q.multiply(&product, c, false)
}

func (q quantized) multiply(product *gemm.Product, c *dispatch.Call, rounds bool) (err error) {
	defer hostmem.Catch(&err)
	a, b := c.Input(0), c.Input(1)
	if axes := max(a.Rank(), b.Rank()) - 2; axes > 0 {
		var batch loop.Nest
		describeBatch(&batch, c.Output(0), axes, a, b)
		q.engine.MultiplyBatch(product, &batch, rounds)
	} else {
		q.engine.Multiply(product, rounds)
	}
	return nil
}

// dequantizing makes a tier's kernel for Cast take packed inputs too.
func dequantizing(tier isa.Tier, k *dispatch.Kernel[opdef.CastParams]) {
	plain := k.Run
	k.Types = dispatch.Types{"T": tensor.AllTypes | tensor.PackedTypes}
	k.Run = func(c *dispatch.Call, p *opdef.CastParams) error {
		if tensor.PackedTypes.Has(c.Input(0).DType()) {
			return dequantize(tier, c.Output(0), c.Input(0))
		}
		return plain(c, p)
	}
}

func dequantize(tier isa.Tier, y, x *dispatch.Operand) (err error) {
	defer hostmem.Catch(&err)
	var nest loop.Nest
	nest.Reset(y.Shape())
	nest.Add(y.Shape(), y.Strides(), 0)
	nest.Add(x.Shape(), x.Strides(), 0)
	if blockLen, last := x.DType().BlockLen(), nest.Rank-1; blockLen > 1 {
		nest.Shape[last] /= blockLen
		nest.Strides[0][last] *= blockLen
		nest.Strides[1][last] = 1
	} else {
		nest.Merge()
	}
	qgemm.Dequantize(tier, gemm.Matrix{Data: y.Pointer(), DType: y.DType()}, gemm.Matrix{Data: x.Pointer(), DType: x.DType()}, &nest)
	return nil
}
