package elementwise

import (
	"bytes"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// Integers is a view of host memory, not empty, in which an op's guard looks for bad values.
type Integers struct {
	Data           unsafe.Pointer // the element at index 0
	DType          tensor.DType
	Shape, Strides []int
	Len            int
	Dense          bool
}

// scanGrain is the least number of elements that a thread scans.
const scanGrain = 32 << 10

// FirstBadIndex returns the first value, in row-major order, that is outside [-dim, dim). x holds int32 or int64.
func (x *Integers) FirstBadIndex(dim int) (index int64, found bool) {
	return x.firstOutside(uint64(dim), 2*uint64(dim))
}

// HasNegative reports whether any element is below 0. x is signed.
func (x *Integers) HasNegative() bool {
	_, found := x.firstOutside(0, 1<<63)
	return found
}

// HasZero reports whether any element is 0.
func (x *Integers) HasZero() bool {
	data, dt := x.Data, x.DType
	switch {
	case !x.Dense || x.Len < 64:
		// Only 0 becomes the greatest uint64 when 1 is subtracted.
		_, found := x.firstOutside(math.MaxUint64, math.MaxUint64)
		return found
	case x.Len <= 8*scanGrain:
		return hasZero(data, dt, 0, x.Len)
	}
	return anyRange(x.Len, func(lo, hi int) bool { return hasZero(data, dt, lo, hi) })
}

// anyRange splits [0, n) among threads, and reports whether test is true of any range.
func anyRange(n int, test func(lo, hi int) bool) bool {
	var found atomic.Bool
	parallel.For(n, scanGrain, func(lo, hi int) {
		if test(lo, hi) {
			found.Store(true)
		}
	})
	return found.Load()
}

type boolBlock [4 << 10]byte

var boolBlocks = sync.Pool{New: func() any { return new(boolBlock) }}

// hasZero casts to bool with vector code. A scalar search would take as long as the division that it guards.
func hasZero(data unsafe.Pointer, dt tensor.DType, lo, hi int) (found bool) {
	toBool, block := simd.Cast[tensor.Bool][dt].Routine(isa.Best()), boolBlocks.Get().(*boolBlock)
	for ; lo < hi && !found; lo += len(block) {
		n := min(hi-lo, len(block))
		toBool(unsafe.Pointer(block), unsafe.Add(data, lo*dt.Size()), nil, nil, n, false)
		found = bytes.IndexByte(block[:n], 0) >= 0
	}
	boolBlocks.Put(block)
	return found
}

// firstOutside returns the first value v, read as signed, for which uint64(v)+bias is at least limit.
func (x *Integers) firstOutside(bias, limit uint64) (value int64, found bool) {
	switch x.DType.Size() {
	case 1:
		return firstOutside[int8](x, bias, limit)
	case 2:
		return firstOutside[int16](x, bias, limit)
	case 4:
		return firstOutside[int32](x, bias, limit)
	}
	return firstOutside[int64](x, bias, limit)
}

func firstOutside[T constraints.Signed](x *Integers, bias, limit uint64) (value int64, found bool) {
	if !x.Dense {
		return firstOutsideStrided[T](x, bias, limit)
	}
	data := unsafe.Slice((*T)(x.Data), x.Len)
	if len(data) > 2*scanGrain && !anyRange(len(data), func(lo, hi int) bool { return indexOutside(data[lo:hi], bias, limit) < hi-lo }) {
		return 0, false
	}
	if at := indexOutside(data, bias, limit); at < len(data) {
		return int64(data[at]), true
	}
	return 0, false
}

// indexOutside returns the position of the first such value, or len(data).
func indexOutside[T constraints.Signed](data []T, bias, limit uint64) int {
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

func firstOutsideStrided[T constraints.Signed](x *Integers, bias, limit uint64) (value int64, found bool) {
	var nest loop.Nest
	nest.Reset(x.Shape)
	nest.Add(x.Shape, x.Strides, 0)
	for axis, stride := range x.Strides {
		if stride == 0 {
			nest.Shape[axis] = 1 // a broadcast axis repeats the same values
		}
	}
	nest.Merge()
	inner, width := nest.Rank-1, int(unsafe.Sizeof(T(0)))
	var row loop.Cursor
	row.Seek(&nest, inner, 0)
	for range nest.Len() / nest.Shape[inner] {
		for i := range nest.Shape[inner] {
			if v := *(*T)(unsafe.Add(x.Data, (row.Offsets[0]+i*nest.Strides[0][inner])*width)); uint64(v)+bias >= limit {
				return int64(v), true
			}
		}
		row.Next(&nest)
	}
	return 0, false
}
