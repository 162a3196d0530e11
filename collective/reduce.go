package collective

import (
	"math"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// prepareReduction is prepare for AllReduce and ReduceScatter. It makes up for what the libraries lack.
func (c *call) prepareReduction() (finish func()) {
	x := c.dense(c.x)
	dt := c.dtype
	switch dt { // these have the same bytes as a dtype that gives the same result
	case tensor.Bool:
		dt = tensor.I8
	case tensor.C64:
		dt = tensor.F32
	case tensor.C128:
		dt = tensor.F64
	}

	// What a library's maximum makes of a NaN depends on the order of the ranks, so the places of NaNs travel too.
	var anyNaN *tensor.Tensor
	if c.how != Sum && tensor.FloatTypes.Has(dt) {
		anyNaN = c.scratch(tensor.Bool)
		c.add(anyNaN, c.compute(func(on ops.Option) (*tensor.Tensor, error) { return ops.IsNaN(x, on) }), Max, tensor.I8)
	}

	// An unsigned integer's bytes sum as a signed one's, and compare as one's once their top bit is flipped.
	as := c.transport.reducesAs(dt, c.how)
	widens := as.Size() != dt.Size()
	convert := func(x *tensor.Tensor, _ tensor.DType) *tensor.Tensor { return x }
	switch {
	case widens:
		convert = func(x *tensor.Tensor, to tensor.DType) *tensor.Tensor {
			return c.compute(func(on ops.Option) (*tensor.Tensor, error) { return ops.Cast(x, to, on) })
		}
	case as != dt && c.how != Sum:
		topBit := tensor.ScalarOf(dt, math.Ldexp(1, 8*dt.Size()-1))
		convert = func(x *tensor.Tensor, _ tensor.DType) *tensor.Tensor {
			return c.compute(func(on ops.Option) (*tensor.Tensor, error) { return ops.Add(x, topBit, on) })
		}
	}

	src := convert(x, as)
	var dst *tensor.Tensor
	switch {
	case src == x:
		dst = c.destinationApartFrom(x)
	case c.kind == allReduce:
		dst = src
	default:
		dst = c.scratch(src.DType())
	}
	c.add(dst, src, c.how, as)
	return func() {
		values := convert(dst, dt)
		if anyNaN != nil {
			values = c.compute(func(on ops.Option) (*tensor.Tensor, error) {
				return ops.Where(anyNaN, tensor.ScalarOf(dt, math.NaN()), values, on)
			})
		}
		c.deliver(values)
	}
}
