package movement

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// A region within these limits is quicker to copy in the given order than to plan.
const (
	smallBlocks = 8        // calls of simd.Rows
	smallCount  = 64       // rows in each
	smallSize   = 16 << 10 // bytes in all
)

// copySmall copies a small region without merging or ordering its axes, and reports whether it was small.
func copySmall(tier isa.Tier, width int, shape []int, dst unsafe.Pointer, dstStrides []int, src unsafe.Pointer, srcStrides []int) bool {
	var b simd.Block
	b.Dst, b.Src, b.Run, b.Count = dst, src, width, 1
	axis := len(shape) - 1
	if axis >= 0 && dstStrides[axis] == 1 && srcStrides[axis] == 1 {
		b.Run *= shape[axis]
		axis--
	}
	if axis >= 0 {
		b.Count, b.DstStep, b.SrcStep = shape[axis], dstStrides[axis]*width, srcStrides[axis]*width
	}
	if uint(b.Count-1) >= smallCount || uint(b.Run-1) >= smallSize || b.Run*b.Count > smallSize {
		return false
	}
	if axis <= 0 {
		simd.Rows(tier, &b)
		return true
	}
	blocks := 1
	for _, n := range shape[:axis] {
		blocks *= min(n, smallBlocks+1)
	}
	if blocks > smallBlocks || blocks*b.Run*b.Count > smallSize {
		return false
	}
	var index [loop.MaxRank]int
	to, from := 0, 0
	for range blocks {
		b.Dst, b.Src = unsafe.Add(dst, to*width), unsafe.Add(src, from*width)
		simd.Rows(tier, &b)
		for i := axis - 1; i >= 0; i-- {
			index[i]++
			to, from = to+dstStrides[i], from+srcStrides[i]
			if index[i] < shape[i] {
				break
			}
			index[i], to, from = 0, to-shape[i]*dstStrides[i], from-shape[i]*srcStrides[i]
		}
	}
	return true
}

const tinyRows, tinyRun = 8, 4 * simd.Lane

// CopyTiny is [Copy] for a few short rows, which take fewer instructions than a call of assembly does.
// It reports whether it took the region. Its lists are arrays so that all its arguments fit in registers.
func CopyTiny(width, rank int, shape *[loop.MaxRank]int, dst unsafe.Pointer, dstStrides *[loop.MaxRank]int,
	src unsafe.Pointer, srcStrides *[loop.MaxRank]int,
) bool {
	last, rows := uint(rank-1), 1
	if last > 1 || dstStrides[last] != 1 || srcStrides[last] != 1 {
		return false
	}
	if last == 1 {
		rows = shape[0]
	}
	run, dstStep, srcStep := shape[last]*width, dstStrides[0]*width, srcStrides[0]*width
	if uint(rows-1) >= tinyRows || uint(run-simd.Lane) > tinyRun-simd.Lane {
		return false
	}
	type lane = *[simd.Lane]byte
	for {
		for at := run - simd.Lane; at > 0; at -= simd.Lane {
			*lane(unsafe.Add(dst, at)) = *lane(unsafe.Add(src, at))
		}
		*lane(dst) = *lane(src)
		if rows--; rows == 0 {
			return true
		}
		dst, src = unsafe.Add(dst, dstStep), unsafe.Add(src, srcStep)
	}
}
