package reduce

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

const boolBlock = 2048

// A lister finds the elements that are not zero, a block at a time.
type lister struct {
	simd.Compressor
	bools  [boolBlock]byte
	places [boolBlock]int64
}

var listers = sync.Pool{New: func() any { return new(lister) }}

// NonZero fills dst with the index of each element of x that is not zero, as far as there is room. x is dense.
func NonZero(dst []int64, x *Input) {
	const elementCost = 16
	length := numeric.Product(x.Shape[:x.Rank])
	if parallel.Threads() == 1 || !repaysThreads(costOf(length, elementCost)) {
		listNonZero(dst, x, 0, length)
		return
	}
	// Each part is counted first, to know where its indices go.
	own, span := *x, numeric.RoundUp(numeric.CeilDiv(length, mostParts), 8*boolBlock)
	starts := make([]int, numeric.CeilDiv(length, span)+1)
	parallel.For(len(starts)-1, 1, func(first, end int) {
		l := listers.Get().(*lister)
		for at := first * span; at < min(end*span, length); at += boolBlock {
			starts[1+at/span] += bytes.Count(l.block(&own, at, length), []byte{1})
		}
		listers.Put(l)
	})
	for part := range starts[1:] {
		starts[part+1] = min(starts[part]+starts[part+1]*x.Rank, len(dst))
	}
	parallel.For(len(starts)-1, 1, func(first, end int) {
		listNonZero(dst[starts[first]:starts[end]], &own, first*span, min(end*span, length))
	})
}

// block returns the elements from first on as bools, with falses to make a multiple of 8.
func (l *lister) block(x *Input, first, end int) []byte {
	n, from := min(end-first, boolBlock), unsafe.Add(x.Data, first*x.DType.Size())
	if x.DType == tensor.Bool && n%8 == 0 {
		return unsafe.Slice((*byte)(from), n)
	}
	elementwise.Cast[tensor.Bool][x.DType].Routine(x.Tier)(unsafe.Pointer(&l.bools), from, nil, nil, n, false)
	bools := l.bools[:numeric.RoundUp(n, 8)]
	clear(bools[n:])
	return bools
}

func listNonZero(dst []int64, x *Input, first, end int) {
	l := listers.Get().(*lister)
	for ; first < end; first += boolBlock {
		bools := l.block(x, first, end)
		if x.Rank == 1 && len(dst) >= len(bools) {
			dst = dst[l.Compress(x.Tier, dst, bools, first):]
			continue
		}
		places := l.places[:min(l.Compress(x.Tier, l.places[:], bools, first), len(dst)/x.Rank)]
		unravel(dst, places, x.Shape[:x.Rank])
		dst = dst[len(places)*x.Rank:]
	}
	listers.Put(l)
}

// unravel stores the index of each of some rising positions in a shape. It divides only where a row changes.
func unravel(dst, positions []int64, shape []int) {
	var row [tensor.MaxRank]int64
	last := len(shape) - 1
	rowStart, rowEnd := int64(0), int64(0)
	for i, position := range positions {
		if position >= rowEnd {
			rest := position / int64(shape[last])
			rowStart, rowEnd = rest*int64(shape[last]), (rest+1)*int64(shape[last])
			for axis := last - 1; axis > 0; axis-- {
				rest, row[axis] = rest/int64(shape[axis]), rest%int64(shape[axis])
			}
			row[0] = rest
		}
		index := dst[i*len(shape):][:len(shape)]
		for axis, coordinate := range row[:last] { //nolint:staticcheck // a call of copy costs more than these few moves
			index[axis] = coordinate
		}
		index[last] = position - rowStart
	}
}
