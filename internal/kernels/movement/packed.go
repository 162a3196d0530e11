package movement

import (
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// WithPacked returns k, made to take the packed dtypes too.
func WithPacked[P any](k dispatch.Kernel[P]) dispatch.Kernel[P] {
	k.Types = dispatch.Types{"T": tensor.AllTypes | tensor.PackedTypes}
	return k
}

// Blocked reports whether o has a block dtype, which code that moves elements must see through [Words].
func Blocked(o *dispatch.Operand) bool { return viewOf(o).Blocked() }

// Words holds an operand of a block dtype as one of small integers. Only its last axis has another length.
type Words struct{ handle view.Handle }

// Of returns the operand, which lies in w.
func (w *Words) Of(o *dispatch.Operand) *dispatch.Operand {
	*w.handle.View() = viewOf(o).Words()
	return (*dispatch.Operand)(unsafe.Pointer(&w.handle))
}

// copyBlocks is copy for a block dtype.
func (e Engine) copyBlocks(c *dispatch.Call, shape []int, dst, src *window) error {
	var dstWords, srcWords Words
	to, from := window{of: dstWords.Of(dst.of)}, window{of: srcWords.Of(src.of)}
	dt, last := dst.of.DType(), len(shape)-1
	perBlock := dt.Size() / to.of.DType().Size()
	to.offset, from.offset = dst.offset*perBlock, src.offset*perBlock
	var inWords dims
	for axis := range last {
		inWords[axis], to.strides[axis], from.strides[axis] = shape[axis], dst.strides[axis]*perBlock, src.strides[axis]*perBlock
	}
	inWords[last], to.strides[last], from.strides[last] = shape[last]/dt.BlockLen()*perBlock, 1, 1
	return e.copyElements(c, inWords[:len(shape)], &to, &from)
}
