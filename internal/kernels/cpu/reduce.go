package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/reduce"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	for _, tier := range isa.Built() {
		r := reducer(tier)
		dispatch.Register(opdef.Sum, widening(r.fold(&reduce.Sum)))
		dispatch.Register(opdef.Prod, widening(r.fold(&reduce.Prod)))
		dispatch.Register(opdef.Max, r.fold(&reduce.Max))
		dispatch.Register(opdef.Min, r.fold(&reduce.Min))
		dispatch.Register(opdef.Mean, r.fold(&reduce.Mean))
		dispatch.Register(opdef.Any, r.fold(&reduce.Any))
		dispatch.Register(opdef.All, r.fold(&reduce.All))
		dispatch.Register(opdef.Var, kernel(tier, r.variance))
		dispatch.Register(opdef.ArgMax, r.search(&reduce.ArgMax))
		dispatch.Register(opdef.ArgMin, r.search(&reduce.ArgMin))
		dispatch.Register(opdef.CumSum, widening(overwriting(kernel(tier, r.cumSum))))
		dispatch.Register(opdef.TopK, withScratch(tier, r.topK))
		dispatch.Register(opdef.Softmax, r.softmax(&reduce.Softmax))
		dispatch.Register(opdef.LogSoftmax, r.softmax(&reduce.LogSoftmax))
		dispatch.Register(opdef.LayerNorm, r.norm(&reduce.LayerNorm))
		dispatch.Register(opdef.RMSNorm, r.norm(&reduce.RMSNorm))
		dispatch.Register(opdef.GroupNorm, overwriting(kernel(tier, r.groupNorm)))
	}
}

// A reducer makes the kernels of one tier that run on the reduction engine.
type reducer isa.Tier

// overwriting lets k's output be its argument named input.
func overwriting[P any](k dispatch.Kernel[P]) dispatch.Kernel[P] {
	k.InPlace = []string{"input"}
	return k
}

// widening opts k in to the calls whose output is wider than their input.
func widening[P any](k dispatch.Kernel[P]) dispatch.Kernel[P] {
	k.Types = dispatch.Types{"Out": tensor.AllTypes}
	return k
}

// describe sets x to the call's first input, with no axis reduced yet.
func (r reducer) describe(x *reduce.Input, c *dispatch.Call) {
	o := c.Input(0)
	x.Tier, x.DType, x.Rank = isa.Tier(r), o.DType(), o.Rank()
	copy(x.Shape[:], o.Shape())
	placeFrom(&x.Array, o, 0)
}

// placeFrom sets a to an operand whose axes are the input's from the first'th on.
func placeFrom(a *reduce.Array, o *dispatch.Operand, first int) *reduce.Array {
	a.Data = o.Pointer()
	copy(a.Strides[first:], o.Strides())
	return a
}

// placeReduced sets a to an output that may lack x's reduced axes.
func placeReduced(a *reduce.Array, o *dispatch.Operand, x *reduce.Input) *reduce.Array {
	if o.Rank() == x.Rank {
		return placeFrom(a, o, 0)
	}
	a.Data = o.Pointer()
	strides := o.Strides()
	for axis, reduced := range x.Reduced[:x.Rank] {
		if !reduced {
			a.Strides[axis], strides = strides[0], strides[1:]
		}
	}
	return a
}

// along runs an op on the lines of one axis.
func (r reducer) along(op *reduce.Op, c *dispatch.Call, axis int) error {
	var x reduce.Input
	r.describe(&x, c)
	x.Reduced[axis] = true
	op.Run(placeReduced(new(reduce.Array), c.Output(0), &x), &x)
	return nil
}

func (r reducer) fold(op *reduce.Op) dispatch.Kernel[opdef.ReduceParams] {
	return kernel(isa.Tier(r), func(c *dispatch.Call, p *opdef.ReduceParams) error {
		x := reduce.Input{Reduced: p.Reduced}
		r.describe(&x, c)
		if dst := placeReduced(new(reduce.Array), c.Output(0), &x); c.Input(0).Len() == 0 {
			op.OfNothing(dst, &x)
		} else {
			op.Run(dst, &x)
		}
		return nil
	})
}

func (r reducer) search(op *reduce.Op) dispatch.Kernel[opdef.ArgParams] {
	return kernel(isa.Tier(r), func(c *dispatch.Call, p *opdef.ArgParams) error { return r.along(op, c, p.Axis) })
}

func (r reducer) cumSum(c *dispatch.Call, p *opdef.CumSumParams) error {
	return r.along(&reduce.CumSum, c, p.Axis)
}

func (r reducer) softmax(op *reduce.Op) dispatch.Kernel[opdef.SoftmaxParams] {
	return overwriting(kernel(isa.Tier(r), func(c *dispatch.Call, p *opdef.SoftmaxParams) error { return r.along(op, c, p.Axis) }))
}

func (r reducer) topK(c *dispatch.Call, p *opdef.TopKParams) error {
	var x reduce.Input
	r.describe(&x, c)
	reduce.TopK(placeFrom(new(reduce.Array), c.Output(0), 0), placeFrom(new(reduce.Array), c.Output(1), 0), &x, p.Axis, p.K)
	return nil
}

func (r reducer) norm(op *reduce.Op) dispatch.Kernel[opdef.NormParams] {
	return overwriting(kernel(isa.Tier(r), func(c *dispatch.Call, p *opdef.NormParams) error {
		var x reduce.Input
		r.describe(&x, c)
		first := x.Rank - c.Input(1).Rank()
		for axis := first; axis < x.Rank; axis++ {
			x.Reduced[axis] = true
		}
		var bias *reduce.Array
		if c.NumInputs() > 2 && c.Input(2) != nil {
			bias = placeFrom(new(reduce.Array), c.Input(2), first)
		}
		dst, scale := placeFrom(new(reduce.Array), c.Output(0), 0), placeFrom(new(reduce.Array), c.Input(1), first)
		op.RunWeighted(dst, &x, scale, bias, p.Epsilon)
		return nil
	}))
}

func (r reducer) variance(c *dispatch.Call, p *opdef.VarParams) error {
	x := reduce.Input{Reduced: p.Reduced}
	r.describe(&x, c)
	reduce.Var(placeReduced(new(reduce.Array), c.Output(0), &x), &x, p.Divisor)
	return nil
}

func (r reducer) groupNorm(c *dispatch.Call, p *opdef.GroupNormParams) error {
	var x reduce.Input
	r.describe(&x, c)
	for axis := 1; axis < x.Rank; axis++ {
		x.Reduced[axis] = true
	}
	var bias *reduce.Array
	if c.Input(2) != nil {
		bias = placeFrom(new(reduce.Array), c.Input(2), 1)
	}
	reduce.GroupNorm(placeFrom(new(reduce.Array), c.Output(0), 0), &x, placeFrom(new(reduce.Array), c.Input(1), 1), bias, p.Groups, p.Epsilon)
	return nil
}
