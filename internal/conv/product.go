package conv

import (
	"github.com/tenon/tenon/internal/gemm"
	"github.com/tenon/tenon/internal/loop"
)

// coversImage reports whether each filter lies just once on each image, so that both are plain vectors.
func (s *Slide) coversImage(f *Filters) bool {
	return f.Groups == 1 && s.Dst.Shape[2]*s.Dst.Shape[3] == 1 && s.Pads == [2]int{} && s.Dilations == [2]int{1, 1} &&
		s.Kernel == [2]int(s.Src.Shape[2:]) && s.Src.denseFrom(1) && f.Weights.denseFrom(1)
}

// multiply is Convolve for filters that cover the image. One output pixel would fill only one lane of a strip.
func (s *Slide) multiply(f *Filters) {
	gemm.Multiply(s.Tier, &gemm.Product{
		M: s.Dst.Shape[0], N: s.Dst.Shape[1], K: s.Src.Shape[1] * s.Kernel[0] * s.Kernel[1], Alpha: 1,
		A:    gemm.Matrix{Data: s.Src.Data, DType: s.DType, Row: s.Src.Strides[0], Col: 1},
		B:    gemm.Matrix{Data: f.Weights.Data, DType: s.DType, Row: 1, Col: f.Weights.Strides[0]},
		C:    gemm.Matrix{Data: s.Dst.Data, DType: s.DType, Row: s.Dst.Strides[0], Col: s.Dst.Strides[1]},
		Bias: gemm.Matrix{Data: f.Bias, DType: s.DType, Col: f.BiasStride}, Activation: f.Activation,
	})
}

// pointwise reports whether the window is a single pixel that visits them all, and images are dense.
func (s *Slide) pointwise() bool {
	return s.Kernel == [2]int{1, 1} && s.Strides == [2]int{1, 1} && s.Pads == [2]int{} &&
		[2]int(s.Src.Shape[2:]) == [2]int(s.Dst.Shape[2:]) && s.Src.denseFrom(2) && s.Dst.denseFrom(2)
}

// mixesChannels reports whether a convolution is best done as a matrix product for each image.
// Small images are not, since a tile holds several side by side.
func (s *Slide) mixesChannels(f *Filters) bool {
	const largeImage = 128
	return f.Groups == 1 && s.pointwise() && s.Dst.Shape[2]*s.Dst.Shape[3] >= largeImage
}

// multiplyEachImage is Convolve for pointwise filters.
func (s *Slide) multiplyEachImage(f *Filters) {
	batch := loop.Nest{Rank: 1, Operands: 3}
	batch.Shape[0], batch.Strides[0][0], batch.Strides[2][0] = s.Dst.Shape[0], s.Dst.Strides[0], s.Src.Strides[0]
	gemm.MultiplyBatch(s.Tier, &gemm.Product{
		M: s.Dst.Shape[1], N: s.Dst.Shape[2] * s.Dst.Shape[3], K: s.Src.Shape[1], Alpha: 1,
		A:    gemm.Matrix{Data: f.Weights.Data, DType: s.DType, Row: f.Weights.Strides[0], Col: f.Weights.Strides[1]},
		B:    gemm.Matrix{Data: s.Src.Data, DType: s.DType, Row: s.Src.Strides[1], Col: 1},
		C:    gemm.Matrix{Data: s.Dst.Data, DType: s.DType, Row: s.Dst.Strides[1], Col: 1},
		Bias: gemm.Matrix{Data: f.Bias, DType: s.DType, Row: f.BiasStride}, Activation: f.Activation,
	}, &batch)
}
