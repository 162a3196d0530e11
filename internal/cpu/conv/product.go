package conv

import (
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// coversImage reports whether each filter lies just once on each image, so that both are plain vectors.
func (s *Problem) coversImage(f *Filters) bool {
	return f.Groups == 1 && s.Dst.Shape[2]*s.Dst.Shape[3] == 1 && s.Pads == [2]int{} && s.Dilations == [2]int{1, 1} &&
		s.Kernel == [2]int(s.Src.Shape[2:]) && s.Src.denseFrom(1) && f.Weights.denseFrom(1)
}

// multiply is Convolve given the patch of pixels under each output, for one image or one output to an image.
func (s *Problem) multiply(f *Filters, patches gemm.Matrix) {
	outputs, step := s.Dst.Shape[0], s.Dst.Strides[0]
	if outputs == 1 {
		outputs, step = s.Dst.Shape[2]*s.Dst.Shape[3], 1
	}
	unit := s.Unit
	if patches.DType != s.DType {
		unit = nil
	}
	gemm.Multiply(s.Tier, &gemm.Product{
		M: outputs, N: s.Dst.Shape[1], K: s.Src.Shape[1] * s.Kernel[0] * s.Kernel[1], Alpha: 1, A: patches,
		B:    gemm.Matrix{Data: f.Weights.Data, DType: s.DType, Row: 1, Col: f.Weights.Strides[0]},
		C:    gemm.Matrix{Data: s.Dst.Data, DType: s.DType, Row: step, Col: s.Dst.Strides[1]},
		Bias: gemm.Matrix{Data: f.Bias, DType: s.DType, Col: f.BiasStride}, Activation: f.Activation,
		Other: f.Residual, Combine: f.combine(), Unit: unit,
	})
}

// hasFewOutputs reports whether the output pixels would leave the microkernel's vectors mostly empty, and their patches are small.
func (s *Problem) hasFewOutputs(f *Filters) bool {
	const mostBytes, leastTaps, leastFilters = 256 << 10, 128, 32
	lane, images, pixels := max(s.DType, tensor.F32), s.Dst.Shape[0], s.Dst.Shape[2]*s.Dst.Shape[3]
	taps := s.Src.Shape[1] * s.Kernel[0] * s.Kernel[1]
	return f.Groups == 1 && min(images, pixels) == 1 && images*pixels <= simd.Lanes(s.Tier, lane)*3/2 && s.Dst.Shape[1] >= leastFilters &&
		taps >= leastTaps && taps <= mostBytes/(images*pixels*lane.Size()) && s.Dst.denseFrom(2) && f.Weights.denseFrom(1)
}

// multiplyPatches is Convolve for few outputs. Its vectors run along the filters.
func (s *Problem) multiplyPatches(f *Filters) {
	w, lane, channels := borrowWorker(), max(s.DType, tensor.F32), s.Src.Shape[1]
	size, width, pixels, taps := lane.Size(), s.Dst.Shape[3], s.Dst.Shape[2]*s.Dst.Shape[3], s.Kernel[0]*s.Kernel[1]
	outputs, patchBytes := s.Dst.Shape[0]*pixels, channels*taps*size
	w.staged.reserve(outputs * patchBytes)
	clear(elements[byte](w.staged.data, outputs*patchBytes))
	for output := range outputs {
		for tap := range taps {
			y := output%pixels/width*s.Strides[0] - s.Pads[0] + tap/s.Kernel[1]*s.Dilations[0]
			x := output%width*s.Strides[1] - s.Pads[1] + tap%s.Kernel[1]*s.Dilations[1]
			if y < 0 || y >= s.Src.Shape[2] || x < 0 || x >= s.Src.Shape[3] {
				continue
			}
			src := s.Src.place(s.DType.Size(), output/pixels, 0, y, x)
			w.box = simd.Box{
				Dst: simd.Place{Data: w.staged.at(output*patchBytes + tap*size), Step: taps * size},
				Src: simd.Place{Data: src.Data, Step: src.Plane}, Planes: 1, Rows: 1, Columns: channels,
			}
			w.box.Copy(s.Tier, lane, s.DType)
		}
	}
	s.multiply(f, gemm.Matrix{Data: w.staged.data, DType: lane, Row: channels * taps, Col: 1})
	w.release()
}

// pointwise reports whether the filter is 1×1 with stride 1 and no padding, and the images are dense.
func (s *Problem) pointwise() bool {
	return s.keepsPixels() && s.Src.denseFrom(2) && s.Dst.denseFrom(2)
}

// keepsPixels reports whether each output sees just the pixel in its own place.
func (s *Problem) keepsPixels() bool {
	return s.Kernel == [2]int{1, 1} && s.Strides == [2]int{1, 1} && s.Pads == [2]int{} && [2]int(s.Src.Shape[2:]) == [2]int(s.Dst.Shape[2:])
}

// suitsMatMul reports whether a convolution is best done as a matrix product for each image.
// Small images are not, since a tile holds several side by side. Nor are thin layers on huge ones: their time goes
// to memory, which tiles prefetch.
func (s *Problem) suitsMatMul(f *Filters) bool {
	const largeImage, hugeImage, thinLayer = 128, 2048, 96
	pixels, filters := s.Dst.Shape[2]*s.Dst.Shape[3], s.Dst.Shape[1]
	thin := max(s.Src.Shape[1], filters) <= thinLayer && filters >= manyFilters
	return f.Groups == 1 && s.pointwise() && pixels >= largeImage && (!thin || pixels < hugeImage)
}

// multiplyEachImage is Convolve for pointwise filters.
func (s *Problem) multiplyEachImage(f *Filters) {
	batch := loop.Nest{Rank: 1, Operands: 3}
	batch.Shape[0], batch.Strides[0][0], batch.Strides[2][0] = s.Dst.Shape[0], s.Dst.Strides[0], s.Src.Strides[0]
	gemm.MultiplyBatch(s.Tier, &gemm.Product{
		M: s.Dst.Shape[1], N: s.Dst.Shape[2] * s.Dst.Shape[3], K: s.Src.Shape[1], Alpha: 1,
		A:    gemm.Matrix{Data: f.Weights.Data, DType: s.DType, Row: f.Weights.Strides[0], Col: f.Weights.Strides[1]},
		B:    gemm.Matrix{Data: s.Src.Data, DType: s.DType, Row: s.Src.Strides[1], Col: 1},
		C:    gemm.Matrix{Data: s.Dst.Data, DType: s.DType, Row: s.Dst.Strides[1], Col: 1},
		Bias: gemm.Matrix{Data: f.Bias, DType: s.DType, Row: f.BiasStride}, Activation: f.Activation,
		Other: f.Residual, Combine: f.combine(), Unit: s.Unit,
	}, &batch)
}

// pointwiseWithChannelsLast reports whether the filter is 1×1 with stride 1 and no padding, on evenly spaced pixels
// of which those in or those out have their channels last.
func (s *Problem) pointwiseWithChannelsLast(f *Filters) bool {
	_, evenIn := s.Src.pixelStep()
	_, evenOut := s.Dst.pixelStep()
	return f.Groups == 1 && s.keepsPixels() && evenIn && evenOut && (s.Src.channelsLast() || s.Dst.channelsLast())
}

// multiplyPixels is Convolve for those. Each pixel is a row of the product.
func (s *Problem) multiplyPixels(f *Filters) {
	batch := loop.Nest{Rank: 1, Operands: 3}
	batch.Shape[0], batch.Strides[0][0], batch.Strides[1][0] = s.Dst.Shape[0], s.Dst.Strides[0], s.Src.Strides[0]
	in, _ := s.Src.pixelStep()
	out, _ := s.Dst.pixelStep()
	gemm.MultiplyBatch(s.Tier, &gemm.Product{
		M: s.Dst.Shape[2] * s.Dst.Shape[3], N: s.Dst.Shape[1], K: s.Src.Shape[1], Alpha: 1,
		A:    gemm.Matrix{Data: s.Src.Data, DType: s.DType, Row: in, Col: s.Src.Strides[1]},
		B:    gemm.Matrix{Data: f.Weights.Data, DType: s.DType, Row: f.Weights.Strides[1], Col: f.Weights.Strides[0]},
		C:    gemm.Matrix{Data: s.Dst.Data, DType: s.DType, Row: out, Col: s.Dst.Strides[1]},
		Bias: gemm.Matrix{Data: f.Bias, DType: s.DType, Col: f.BiasStride}, Activation: f.Activation,
		Other: f.Residual, Combine: f.combine(), Unit: s.Unit,
	}, &batch)
}
