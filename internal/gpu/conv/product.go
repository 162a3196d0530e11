package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu/gemm"
)

// leastProductPlaces is what fills a product's tiles, if they cannot span images.
const leastProductPlaces = 128

// asProduct returns a pointwise convolution on tensor cores as a batch of products, of pixels and weights, if it is one.
// The batch has the groups, and the images unless each follows on from the last.
func (c *convolution) asProduct() (p gemm.Product, ok bool) {
	if !c.TensorCores || !c.isPointwise() || c.terms() == 0 || c.Bias.Memory != nil && c.Groups > 1 { // the products of a batch share one bias
		return p, false
	}
	shape := [...]int{c.dst.Shape[3], c.dst.Shape[2]}
	inStrides, outStrides := [...]int{c.src.Strides[3] * c.Strides[1], c.src.Strides[2] * c.Strides[0]}, [...]int{c.dst.Strides[3], c.dst.Strides[2]}
	in, inEven := joinAxes(shape[:], inStrides[:])
	out, outEven := joinAxes(shape[:], outStrides[:])
	if !inEven || !outEven || in != 1 && c.src.Strides[1] != 1 {
		return p, false
	}
	inputs, outputs := c.groupInputs(), c.groupOutputs()
	p = gemm.Product{DType: c.DType, M: c.dst.LenFrom(2), N: outputs, K: inputs, Activation: c.Activation}
	p.Matrices = [...]gemm.Matrix{
		gemm.Out: {Memory: c.dst.Memory, Line: out, Step: c.dst.Strides[1]},
		gemm.A:   {Memory: c.src.Memory, Line: in, Step: c.src.Strides[1]},
		gemm.B:   {Memory: c.Weights.Memory, Line: inputs, Step: 1},
	}
	if c.Bias.Memory != nil {
		p.HasBias, p.Bias, p.BiasOrigin = true, gemm.Matrix{Memory: c.Bias.Memory, Step: c.biasStride()}, c.Bias.Offset
	}
	if c.Residual != nil {
		p.Combine, p.Other, p.OtherShift = numeric.AddThenActivate, c.Residual, c.ResidualShift
	}
	batch := []int{c.Groups, c.dst.Shape[0]}
	p.Batch.Reset(batch)
	p.Batch.Add(batch, []int{outputs * c.dst.Strides[1], c.dst.Strides[0]}, c.dst.Offset)
	p.Batch.Add(batch, []int{inputs * c.src.Strides[1], c.src.Strides[0]}, c.src.Offset)
	p.Batch.Add(batch, []int{outputs * inputs, 0}, c.Weights.Offset)
	p.Simplify()
	return p, true
}

// suitsProduct reports whether package gemm is faster with p than the kernels for any filter.
// A patch repays its staging over several taps; with one, a product's asynchronous copies are faster.
func (c *convolution) suitsProduct(p *gemm.Product) bool {
	if c.Hopper {
		return p.Across(gemm.A) && p.M >= leastProductPlaces && p.Aligned(gemm.A) && p.SuitsWgmma(c.Queue.DeviceInfo()) == nil
	}
	return p.M >= leastProductPlaces || p.M == c.dst.Len()/c.dst.Shape[1] && !p.Across(gemm.A)
}
