// Package rope holds the inner loops of rotary position embedding. Their assembly is from internal/simd/gen/cmd/rope.
package rope

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// A Rotation turns the pairs at the start of some heads, whose strides are in bytes. dst may be src.
type Rotation = func(dst, src, cos, sin unsafe.Pointer, pairs, heads, dstStride, srcStride int)

// For returns the loop for float32 or float64. If it is interleaved, cos and sin have an entry for each
// element and not for each pair, and the first sine of a pair is negated.
func For(tier isa.Tier, dt tensor.DType, interleaved bool) Rotation {
	switch {
	case dt == tensor.F64 && interleaved:
		return neighborsFallback[float64]
	case dt == tensor.F64:
		return halvesFallback[float64]
	case interleaved:
		return neighborsF32[tier]
	}
	return halvesF32[tier]
}

func row[T any](first unsafe.Pointer, offset, n int) []T {
	return unsafe.Slice((*T)(unsafe.Add(first, offset)), n)
}

func halvesFallback[T constraints.Float](dst, src, cos, sin unsafe.Pointer, pairs, heads, dstStride, srcStride int) {
	cosines, sines := row[T](cos, 0, pairs), row[T](sin, 0, pairs)
	for head := range heads {
		to, from := row[T](dst, head*dstStride, 2*pairs), row[T](src, head*srcStride, 2*pairs)
		for i, c := range cosines {
			x, y := from[i], from[i+pairs]
			to[i], to[i+pairs] = x*c-y*sines[i], y*c+x*sines[i]
		}
	}
}

func neighborsFallback[T constraints.Float](dst, src, cos, sin unsafe.Pointer, pairs, heads, dstStride, srcStride int) {
	cosines, sines := row[T](cos, 0, 2*pairs), row[T](sin, 0, 2*pairs)
	for head := range heads {
		to, from := row[T](dst, head*dstStride, 2*pairs), row[T](src, head*srcStride, 2*pairs)
		for i := 0; i < len(from); i += 2 {
			to[i], to[i+1] = from[i]*cosines[i]+from[i+1]*sines[i], from[i+1]*cosines[i+1]+from[i]*sines[i+1]
		}
	}
}
