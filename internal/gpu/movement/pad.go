package movement

import (
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

var padKernels = declare(family{name: "pad", depths: []int{8, 8, 8, 4, 2}})

// A PadMode says what lies beyond an array.
type PadMode uint32

// The values are those in kernels/pad.cl.
const (
	PadConstant PadMode = iota
	PadEdge
	PadReflect
)

type padAxis struct {
	padded, period      gpu.Divisor
	before, dim, stride int32
}

type padParams struct {
	dstOrigin, srcOrigin int64
	value                [gpu.VectorBytes]byte
	count                uint32
	mode                 PadMode
	rank                 uint32
	axes                 [loop.MaxRank]padAxis
}

// An extent is one axis of a padding.
type extent struct{ before, dim, padded int }

// Pad queues one launch that fills dst with src, placed at index before, and with padding around it.
// Element is the constant, and gives the width. Both are dense, src is not empty, and dst has at most half of [gpu.IndexLimit] bytes.
func Pad(q *gpu.Queue, dst, src gpu.Operand, before []int, mode PadMode, element []byte) error {
	width := len(element)
	p := padParams{dstOrigin: int64(dst.Offset * width), srcOrigin: int64(src.Offset * width), value: repeated(element), mode: mode}

	// The innermost extent starts as the bytes of an element, and takes in the axes that it can.
	extents, rank := [loop.MaxRank + 1]extent{{0, width, width}}, 1
	for axis := len(before) - 1; axis >= 0; axis-- {
		e, inner := extent{before[axis], src.Shape[axis], dst.Shape[axis]}, &extents[rank-1]
		if inner.dim == inner.padded && (mode == PadConstant || e.dim == e.padded) {
			*inner = extent{e.before * inner.dim, e.dim * inner.dim, e.padded * inner.dim}
		} else {
			extents[rank], rank = e, rank+1
		}
	}
	first := &extents[0]
	width = widestDividing(first.before | first.dim | first.padded | dst.Misalignment() | src.Misalignment())
	*first = extent{first.before / width, first.dim / width, first.padded / width}

	count, stride := 1, width
	for _, e := range extents[:rank] {
		if e.padded > 1 {
			p.axes[p.rank] = padAxis{gpu.NewDivisor(e.padded), gpu.NewDivisor(max(2*e.dim-2, 1)), int32(e.before), int32(e.dim), int32(stride)}
			p.rank++
		}
		count, stride = count*e.padded, stride*e.dim
	}
	p.count = uint32(count)
	return launch(q, padKernels.of(width), count, &p, dst.Memory, src.Memory)
}
