package opdef

import (
	"bytes"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

type signed = constraints.Signed

const scanGrain = 32 << 10

// firstOutside returns the first value v of a host operand, in row-major order, for which v+bias is not
// in [0, limit) as a uint64. That one comparison serves both guards: an index's range, and a divisor of 0.
func firstOutside[T signed](o *dispatch.Operand, bias, limit uint64) (value T, found bool) {
	data, origin := dispatch.Span[T](o)
	if o.Dense() {
		at := firstOutsideDense(data, bias, limit)
		if at == len(data) {
			return 0, false
		}
		return data[at], true
	}
	var nest loop.Nest
	nest.Reset(o.Shape())
	nest.Add(o.Shape(), o.Strides(), origin)
	for axis, stride := range o.Strides() {
		if stride == 0 {
			nest.Shape[axis] = 1 // a repeat has nothing new
		}
	}
	nest.Merge()
	inner := nest.Rank - 1
	var row loop.Cursor
	row.Seek(&nest, inner, 0)
	for range nest.Len() / nest.Shape[inner] {
		for i := range nest.Shape[inner] {
			if v := data[row.Offsets[0]+i*nest.Strides[0][inner]]; uint64(v)+bias >= limit {
				return v, true
			}
		}
		row.Next(&nest)
	}
	return 0, false
}

// firstOutsideDense returns the value's place, or len(data).
func firstOutsideDense[T signed](data []T, bias, limit uint64) int {
	if len(data) > 2*scanGrain && !anyOutside(data, bias, limit) {
		return len(data)
	}
	return scanRun(data, bias, limit)
}

func anyOutside[T signed](data []T, bias, limit uint64) bool {
	var found atomic.Bool
	parallel.For(len(data), scanGrain, func(lo, hi int) {
		if scanRun(data[lo:hi], bias, limit) < hi-lo {
			found.Store(true)
		}
	})
	return found.Load()
}

func scanRun[T signed](data []T, bias, limit uint64) int {
	i := 0
	for ; i+4 <= len(data); i += 4 {
		four := data[i : i+4]
		if uint64(four[0])+bias >= limit || uint64(four[1])+bias >= limit || uint64(four[2])+bias >= limit || uint64(four[3])+bias >= limit {
			break
		}
	}
	for i < len(data) && uint64(data[i])+bias < limit {
		i++
	}
	return i
}

// holdsZero takes integers of either sign.
func holdsZero(o *dispatch.Operand) (found bool) {
	// Less one, only 0 wraps round to the greatest uint64.
	const minusOne = math.MaxUint64
	switch size := o.DType().Size(); {
	case o.Dense() && o.Len() >= 64:
		return denseHoldsZero(o)
	case size == 1:
		_, found = firstOutside[int8](o, minusOne, minusOne)
	case size == 2:
		_, found = firstOutside[int16](o, minusOne, minusOne)
	case size == 4:
		_, found = firstOutside[int32](o, minusOne, minusOne)
	default:
		_, found = firstOutside[int64](o, minusOne, minusOne)
	}
	return found
}

type truths [4 << 10]byte

var truthPool = sync.Pool{New: func() any { return new(truths) }}

// denseHoldsZero casts to bool, in vectors. A scalar search would take as long as the division that it guards.
func denseHoldsZero(o *dispatch.Operand) bool {
	data, dt := o.Pointer(), o.DType()
	if o.Len() <= 8*scanGrain {
		return runHoldsZero(data, dt, 0, o.Len())
	}
	var found atomic.Bool
	parallel.For(o.Len(), scanGrain, func(lo, hi int) {
		if runHoldsZero(data, dt, lo, hi) {
			found.Store(true)
		}
	})
	return found.Load()
}

func runHoldsZero(data unsafe.Pointer, dt tensor.DType, lo, hi int) (found bool) {
	toBool, room := simd.Cast[tensor.Bool][dt].Routine(isa.Best()), truthPool.Get().(*truths)
	for ; lo < hi && !found; lo += len(room) {
		n := min(hi-lo, len(room))
		toBool(unsafe.Pointer(room), unsafe.Add(data, lo*dt.Size()), nil, nil, n, false)
		found = bytes.IndexByte(room[:n], 0) >= 0
	}
	truthPool.Put(room)
	return found
}
