// Package reduce runs the GPU kernels that work along an axis: folds, running sums, TopK, Sort, Softmax and the norms.
//
// All of them see an array as lines along that axis. A line is cut into chunks, and each chunk is the task of a subgroup:
// a power of two of work-items, from one to a whole group. Planning a call means choosing the sizes of both so that the
// accesses are wide and the device is full. Chunks are joined in a fixed order and never by atomic sums, so the same
// call always gives the same bits.
package reduce

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/gpu/movement"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// An Engine queues the work of one call. No output may be empty, nor overlap an input unless a method allows it.
type Engine struct {
	Queue   *gpu.Queue
	Scratch gpu.Arena
}

// temporary returns an array like a in scratch memory. It is dense, but for having one axis innermost.
func (e Engine) temporary(a gpu.Operand, innermost int) (gpu.Operand, error) {
	strides, size := make([]int, len(a.Shape)), a.Shape[innermost]
	strides[innermost] = 1
	for axis, dim := range slices.Backward(a.Shape) {
		if axis != innermost {
			strides[axis], size = size, size*dim
		}
	}
	memory, err := e.Scratch.Alloc(size * a.DType.Size())
	return gpu.Operand{Region: driver.Region{Memory: memory, Strides: strides}, Shape: a.Shape, DType: a.DType}, err
}

// compacted returns a copy of a that is laid out by [Engine.temporary].
func (e Engine) compacted(a gpu.Operand, innermost int) (gpu.Operand, error) {
	compact, err := e.temporary(a, innermost)
	if err == nil {
		err = e.copy(compact, a)
	}
	return compact, err
}

func (e Engine) copy(dst, src gpu.Operand) error {
	return movement.Copy(e.Queue, src.DType.Size(), src.Shape, dst.Region, src.Region)
}

// vectorLanes returns the number of elements in the widest access.
func vectorLanes(dt tensor.DType) int { return gpu.VectorBytes / dt.Size() }

func log2(powerOfTwo int) uint32 { return uint32(bits.TrailingZeros(uint(powerOfTwo))) }

// powerAbove returns the least power of two that is at least n.
func powerAbove(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// powerBelow returns the greatest power of two that is at most n, or else 1.
func powerBelow(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

func clamp(n, low, high int) int { return min(max(n, low), high) }
