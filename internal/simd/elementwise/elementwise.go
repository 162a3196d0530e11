// Package elementwise holds the inner loop of every elementwise op, for every dtype and tier.
//
// All but this file, halves.go, interpreter.go and scalars.go is generated from the formulas in internal/simd/gen/cmd/elementwise/ops.go.
// fallback.go shows what each loop computes.
package elementwise

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// A Routine sets dst[i] from x[i], y[i] and z[i], or as many of those as its op takes, for i < n.
// dst may be exactly one of the inputs. An element's result does not depend on its position or on n.
// Assembly cannot be preempted, so callers keep n modest.
//
// stream allows writes that bypass the cache. dst must then be aligned to StreamAlignment,
// and the goroutine must call Fence before another reads dst.
type Routine = func(dst, x, y, z unsafe.Pointer, n int, stream bool)

// StreamAlignment is a cache line, in bytes.
const StreamAlignment = 64

// An Op holds a kernel for each dtype that it takes, and the zero Kernel for the others.
type Op [tensor.C128 + 1]Kernel

// A Kernel is one op on one dtype.
type Kernel struct {
	tiers   *tiers
	Widths  [4]uint8 // the bytes in an element of dst and of each input, then zeros
	Cost    uint8    // of an element, roughly, in additions
	Work    uint16   // Cost times the sum of Widths
	Streams bool     // whether its routines use their stream argument
}

type tiers = [isa.Count]Routine

// Types returns the dtypes that op takes.
func (op *Op) Types() tensor.TypeSet {
	var set tensor.TypeSet
	for dt := range op {
		if op[dt].tiers != nil {
			set |= tensor.SetOf(tensor.DType(dt))
		}
	}
	return set
}

// Routine returns k's code for a tier, or for the next tier down that has some. The lowest is the Go loop.
func (k *Kernel) Routine(tier isa.Tier) Routine {
	for k.tiers[tier] == nil {
		tier--
	}
	return k.tiers[tier]
}

// wrapEach replaces each tier's routine by a wrapper.
func wrapEach(routines tiers, wrap func(Routine) Routine) *tiers {
	for tier, routine := range routines {
		if routine != nil {
			routines[tier] = wrap(routine)
		}
	}
	return &routines
}

// swapped exchanges the first two inputs.
func swapped(routines tiers) *tiers {
	return wrapEach(routines, func(routine Routine) Routine {
		return func(dst, x, y, z unsafe.Pointer, n int, stream bool) { routine(dst, y, x, z, n, stream) }
	})
}

// exceptLarge completes Sin, Cos or Tan of float64, whose vector code cannot reduce very large angles. The Go function gets those.
func exceptLarge(routines tiers, function func(float64) float64) *tiers {
	return wrapEach(routines, func(routine Routine) Routine {
		return func(dst, x, _, _ unsafe.Pointer, n int, _ bool) {
			results, angles, done := elements[float64](dst, n), elements[float64](x, n), 0
			for i, angle := range angles {
				if math.Abs(angle) > 1<<30 {
					routine(unsafe.Pointer(&results[done]), unsafe.Pointer(&angles[done]), nil, nil, i-done, false)
					results[i], done = function(angle), i+1
				}
			}
			if done < n {
				routine(unsafe.Pointer(&results[done]), unsafe.Pointer(&angles[done]), nil, nil, n-done, false)
			}
		}
	})
}

// Fence makes streamed writes visible to other threads.
func Fence(tier isa.Tier) { fence[tier]() }

func fenceGeneric() {}
