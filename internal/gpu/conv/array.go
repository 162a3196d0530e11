package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

func (a *Array) len() int { return a.Shape[0] * a.Shape[1] * a.Shape[2] * a.Shape[3] }

// DenseStrides returns the strides of a row-major array.
func DenseStrides(shape [4]int) [4]int {
	return [4]int{shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}
}

// IsDense reports whether a is laid out as kernels need weights to be.
func (a *Array) IsDense() bool {
	for axis, stride := range DenseStrides(a.Shape) {
		if a.Shape[axis] > 1 && a.Strides[axis] != stride {
			return a.len() == 0
		}
	}
	return true
}

// HasDenseRows reports whether a is laid out as kernels need images to be.
func (a *Array) HasDenseRows() bool { return a.Strides[3] == 1 || a.Shape[3] == 1 || a.len() == 0 }

// isInRuns reports whether the rows are made of aligned runs of some elements, which have some size.
func (a *Array) isInRuns(run, size int) bool {
	return a.len() > 0 && (a.Shape[3]|a.Strides[0]|a.Strides[1]|a.Strides[2])%run == 0 &&
		gpu.Misalignment(a.Memory, a.Offset*size)%(run*size) == 0
}

// imageSize bounds both the elements of one image and the offsets within it.
func (a *Array) imageSize() int {
	span := 1
	for axis := 1; axis < len(a.Shape); axis++ {
		span += max(a.Shape[axis]-1, 0) * numeric.Abs(a.Strides[axis])
	}
	return max(span, a.Shape[1]*a.Shape[2]*a.Shape[3])
}

// sizeLimit leaves room for the padding around an image, which is less than 2³⁰.
func sizeLimit() int { return gpu.IndexLimit() / 2 }

// Indexable reports whether kernels can take a as images. The number of those is not limited.
func (a *Array) Indexable() bool { return a.imageSize() <= sizeLimit() }

// IndexableWhole reports whether kernels can take a as weights.
func (a *Array) IndexableWhole() bool { return a.len() <= sizeLimit() }

// batchLimit returns how many images one launch can index.
func (a *Array) batchLimit() int {
	size := a.imageSize()
	return 1 + (sizeLimit()-size)/max(size, numeric.Abs(a.Strides[0]))
}

func (a Array) narrowed(axis, first, count int) Array {
	a.Offset += first * a.Strides[axis]
	a.Shape[axis] = count
	return a
}

// inBatches runs launch on as few runs of the images as can be indexed in 32 bits.
func inBatches(dst, src Array, launch func(dst, src Array) error) (err error) {
	batch := min(dst.batchLimit(), src.batchLimit())
	for first := 0; first < dst.Shape[0] && err == nil; first += batch {
		count := min(batch, dst.Shape[0]-first)
		err = launch(dst.narrowed(0, first, count), src.narrowed(0, first, count))
	}
	return err
}
