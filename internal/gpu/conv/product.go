package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu/gemm"
)

// asProduct returns a pointwise convolution as weights × pixels for each image and group, if that suits tensor cores.
// A patch repays its staging over several taps; with one, a product's asynchronous copies are faster.
func (c *convolution) asProduct() (p gemm.Product, ok bool) {
	const leastPlaces = 128 // a product's tiles cannot span images
	places, inputs, outputs := c.dst.Shape[3], c.groupInputs(), c.groupOutputs()
	if !c.isPointwise() || c.dst.Shape[2] != 1 || c.Strides[1] != 1 || places < leastPlaces {
		return p, false
	}
	if c.Bias.Memory != nil && c.Groups > 1 { // the products of a batch share one bias
		return p, false
	}
	p = gemm.Product{DType: c.DType, M: outputs, N: places, K: inputs, Activation: c.Activation}
	p.Matrices = [...]gemm.Matrix{
		gemm.Out: {Memory: c.dst.Memory, Line: c.dst.Strides[1], Step: 1},
		gemm.A:   {Memory: c.Weights.Memory, Line: inputs, Step: 1},
		gemm.B:   {Memory: c.src.Memory, Line: 1, Step: c.src.Strides[1]},
	}
	if c.Bias.Memory != nil {
		p.HasBias, p.Bias, p.BiasOrigin = true, gemm.Matrix{Memory: c.Bias.Memory, Line: c.biasStride()}, c.Bias.Offset
	}
	if c.Residual != nil {
		p.Combine, p.Other, p.OtherShift = numeric.AddThenActivate, c.Residual, c.ResidualShift
	}
	batch := []int{c.dst.Shape[0], c.Groups}
	p.Batch.Reset(batch)
	p.Batch.Add(batch, []int{c.dst.Strides[0], outputs * c.dst.Strides[1]}, c.dst.Offset)
	p.Batch.Add(batch, []int{0, outputs * inputs}, c.Weights.Offset)
	p.Batch.Add(batch, []int{c.src.Strides[0], inputs * c.src.Strides[1]}, c.src.Offset)
	p.Simplify()
	return p, true
}
