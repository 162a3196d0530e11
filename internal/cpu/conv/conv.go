// Package conv computes, on the host, the ops that slide a window over images: convolution and pooling.
//
// In the direct algorithm, vectors run along the pixels. With panels and in an implicit product, which only convolution has,
// they run across the filters. Pools and depthwise filters on images with their channels last run them along the channels
// (channelwise.go). Calls that are plain matrix products or reductions are left to gemm and reduce (product.go, pool.go),
// and so is most of a transposed convolution (transposed.go).
//
// # Direct
//
// A call cuts the output into tiles (plan.go). The pixels that a tile needs are staged, a few channels at a time,
// with their padding written out, half types widened and strides undone (axis.go, stage.go). There, each tap of
// the window lies at one distance from every output pixel, so the tile is a flat run of vectors and the window
// is a table of offsets. Convolution is then a matrix product that reads its right side through that table and
// its left side, the filters, where they lie. Depthwise convolution and pooling have one row
// of totals for each channel (worker.go, depthwise.go).
//
// A filter is taken in pieces of at most 256 taps: some channels, or part of a large window. That bounds the staged
// pixels. Each piece is summed apart, and the pieces of a very large filter are summed pairwise (sum.go).
// Pieces depend on shapes alone, so results do not depend on tiles or threads.
// Outer taps that see only padding are left out beforehand (crop.go).
//
// # Panels
//
// A call cuts the output into bands of rows, and the filters into panels a few vectors wide (panelplan.go).
// A band's pixels are staged with their channels innermost and no padding, and each piece of a panel is transposed
// just before its use (panelworker.go). Outputs whose windows overhang the image in the same way are computed
// together, and skip the taps that lie outside it (cluster.go). No lane is wasted on a short row, and an image of
// 7x7 is spared 18% of a 3x3 filter's products. The transposes are the price, so an estimate of both costs chooses.
// Constant weights can be transposed once (packed.go), and pixels that are zero can be skipped (sparse.go).
// Pieces are summed apart here too, and results do not depend on bands or threads.
//
// # Implicit product
//
// Staged pixels, with their channels innermost and their padding written out, are the left factor of a matrix product,
// and packed filters the right one (implicitplan.go, implicitworker.go). That is how bfloat16 reaches a matrix unit.
// In float32 it takes the images with their channels last that panels do not.
package conv

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// An Array is images [N, C, H, W] or filters [O, C/groups, KH, KW]. Strides are in elements, and of any sign.
type Array struct {
	Data           unsafe.Pointer
	Shape, Strides [4]int
}

// A Problem describes a window that slides over images. Its pairs are height and width.
type Problem struct {
	Tier     isa.Tier
	DType    tensor.DType    // of every array: a float
	Unit     *matrix.Kernels // nil, or for bfloat16 a matrix unit of the tier, which convolution uses where it gains
	Dst, Src Array           // they share no memory, and Dst is not empty

	Kernel, Strides, Dilations [2]int
	Pads                       [2]int // top and left; Dst's shape implies the others
}

// Filters are what a convolution applies.
type Filters struct {
	Weights    Array
	Groups     int
	Bias       unsafe.Pointer // or nil
	BiasStride int
	Activation *elementwise.Op // or nil

	// Residual, unless it is nil, is added before the activation. It has Dst's strides, and shares no memory with it.
	Residual unsafe.Pointer
	Packed   *Packed // nil, or from Pack for a problem of the same shapes
}

func (f *Filters) combine() numeric.Combine {
	if f.Residual == nil {
		return numeric.Alone
	}
	return numeric.AddThenActivate
}

// Convolve correlates the images with filters.
func (s *Problem) Convolve(f *Filters) {
	switch {
	case s.coversImage(f):
		s.multiply(f, gemm.Matrix{Data: s.Src.Data, DType: s.DType, Row: s.Src.Strides[0], Col: 1})
	case s.hasFewOutputs(f):
		s.multiplyPatches(f)
	case s.suitsMatMul(f):
		s.multiplyEachImage(f)
	case s.pointwiseWithChannelsLast(f):
		s.multiplyPixels(f)
	case s.runChannelwise(&operation{Filters: *f, fold: &simd.MulAdd}):
	case s.convolveImplicit(f, s.Unit):
	case !alwaysImplicit && s.convolveByPanels(f):
	case !s.convolveImplicit(f, s.float32Kernels()):
		s.convolveDirect(f)
	}
}

// MaxPool finds the greatest pixel in each window. Every window covers some pixel, and dilations are 1.
func (s *Problem) MaxPool() { s.pool(&operation{fold: &simd.Max, padding: math.Inf(-1)}) }

// AvgPool is MaxPool for the mean of the pixels covered.
func (s *Problem) AvgPool() { s.pool(&operation{fold: &simd.Sum, averages: true}) }

// An operation is what is done with each window. Pooling has a group for each channel, and no weights.
type operation struct {
	Filters
	fold     *simd.Fold
	padding  float64 // also what totals begin with, when there is no bias
	averages bool
}

func (op *operation) hasWeights() bool { return op.fold == &simd.MulAdd }

func (a *Array) offset(image, channel, y, x int) int {
	return image*a.Strides[0] + channel*a.Strides[1] + y*a.Strides[2] + x*a.Strides[3]
}

// place returns where the channels of an array lie, from one element on.
func (a *Array) place(size, image, channel, y, x int) simd.Place {
	s := &a.Strides
	return simd.Place{
		Data:  unsafe.Add(a.Data, size*a.offset(image, channel, y, x)),
		Plane: size * s[1], Row: size * s[2], Step: size * s[3],
	}
}

// channelsLast reports whether a pixel's channels are neighbours in memory.
func (a *Array) channelsLast() bool {
	return a.Shape[1] > 1 && a.Strides[1] == 1 && a.Shape[2]*a.Shape[3] > 1
}

// pixelStep returns the distance between an image's pixels in row-major order, if that is always the same.
func (a *Array) pixelStep() (step int, even bool) {
	if a.Shape[3] == 1 {
		return a.Strides[2], true
	}
	return a.Strides[3], a.Shape[2] == 1 || a.Strides[2] == a.Shape[3]*a.Strides[3]
}

// denseFrom reports whether the axes from first on are one run of memory.
func (a *Array) denseFrom(first int) bool {
	run := 1
	for axis := len(a.Shape) - 1; axis >= first; axis-- {
		if a.Shape[axis] > 1 && a.Strides[axis] != run {
			return false
		}
		run *= a.Shape[axis]
	}
	return true
}

// ChannelsLastGain estimates what a tier gains on a call whose images have their channels last, in transposed elements.
// A pool has a weight of zeros.
func ChannelsLastGain(tier isa.Tier, dt tensor.DType, input, weight, output [4]int) float64 {
	moved := float64(numeric.Product(input[:]) + numeric.Product(output[:]))
	filters := output[1]
	if weight[1] > 1 {
		filters /= input[1] / weight[1]
	}
	switch {
	case !hasVectorsAlongChannels(tier, dt, filters) || weight[1] == 1 && input[1] > 1 && output[1] != input[1]:
		return -scatteringCost / transposeCost * moved
	case weight[2]*weight[3] == 1: // a matrix product in either layout
		return 0
	}
	return moved
}
