package conv

import (
	"github.com/tenon/tenon/internal/gemm"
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
