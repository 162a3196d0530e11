package conv

import (
	"errors"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// ErrTooLarge is the reason for operands that are not [Indexable].
var ErrTooLarge = errors.New("one image, or the weights, span more elements than a kernel can index")

// sizeLimit leaves room for the padding around an image, which is less than 2³⁰.
func sizeLimit() int { return gpu.IndexLimit() / 2 }

// Indexable reports whether kernels can take the images, of which there may be any number, and so many weights.
// An operand with no strides stands for a dense one.
func Indexable(dst, src gpu.Operand, weights int) bool {
	return max(imageSize(&dst), imageSize(&src), weights) <= sizeLimit()
}

// imageSize bounds both the elements of one image and the offsets within it.
func imageSize(o *gpu.Operand) int {
	span := 1
	for axis := 1; axis < len(o.Strides); axis++ {
		span += max(o.Shape[axis]-1, 0) * numeric.Abs(o.Strides[axis])
	}
	return max(span, o.LenFrom(1))
}

// hasAlignedRuns reports whether the rows of o are made of aligned runs of so many elements.
func hasAlignedRuns(o *gpu.Operand, run int) bool {
	return o.Len() > 0 && (o.Shape[3]|o.Strides[0]|o.Strides[1]|o.Strides[2])%run == 0 && o.Misalignment()%(run*o.DType.Size()) == 0
}

// batchLimit returns how many images one launch can index.
func batchLimit(o *gpu.Operand) int {
	size := imageSize(o)
	return 1 + (sizeLimit()-size)/max(size, numeric.Abs(o.Strides[0]))
}

// inBatches runs launch on as few runs of the images as can be indexed in 32 bits.
func inBatches(dst, src gpu.Operand, launch func(dst, src gpu.Operand) error) (err error) {
	batch := min(batchLimit(&dst), batchLimit(&src))
	if batch >= dst.Shape[0] {
		return launch(dst, src)
	}
	for first := 0; first < dst.Shape[0] && err == nil; first += batch {
		count := min(batch, dst.Shape[0]-first)
		err = launch(dst.Narrow(0, first, count), src.Narrow(0, first, count))
	}
	return err
}
