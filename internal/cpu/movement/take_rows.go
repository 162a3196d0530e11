package movement

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

type index interface{ int32 | int64 }

const (
	batchSize = 256     // cells that are looked up at a time
	hugeCell  = 1 << 20 // the most bytes that one call of assembly should copy
)

// An offsetList holds where a batch of cells lies in the source.
type offsetList [batchSize + simd.Lookahead]int

func gatherBlock[I index](t *gather, p block, offsets *offsetList) bool {
	// Short rows are walked column by column, as many rows at a time as stay in cache.
	// If every row has the same indices, a column needs only one lookup, so that pays for longer rows too.
	short := p.columns < shortAxis || p.rowStep[lookup] == 0 && p.columns < 6*shortAxis && p.columns*t.cell <= 4*simd.Line
	across := short && p.rows > p.columns && t.cell < simd.Line
	if across {
		p.rows, p.columns, p.rowStep, p.columnStep = p.columns, p.rows, p.columnStep, p.rowStep
	}
	batch := max(1, min(batchSize, hugeCell/t.cell))
	rowsTogether := 1
	if across {
		rowsTogether, batch = p.rows, min(batch, cachedTile/(p.rows*t.cell))
	}
	for first := 0; first < p.rows; first += rowsTogether {
		for column := 0; column < p.columns; column += batch {
			for row := first; row < first+rowsTogether; row++ {
				if !gatherRow[I](t, &p, offsets, row, column, min(batch, p.columns-column)) {
					return false
				}
			}
		}
	}
	return true
}

// gatherRow moves n cells of a row. Unless each is one load and one store, it first lists where they lie,
// so that they can be prefetched.
func gatherRow[I index](t *gather, p *block, offsets *offsetList, row, column, n int) bool {
	at := func(base unsafe.Pointer, operand int) unsafe.Pointer {
		return unsafe.Add(base, p.at[operand]+row*p.rowStep[operand]+column*p.columnStep[operand])
	}
	dst, src, indices := at(t.dst, destination), at(t.src, source), at(t.indices, lookup)
	dstStep, srcStep, indexStep := p.columnStep[destination], p.columnStep[source], p.columnStep[lookup]
	if indexStep == 0 && t.cell < simd.Line {
		i, ok := position(int64(*(*I)(indices)), t.dim)
		if ok {
			simd.Rows(t.tier, &simd.Block{
				Dst: dst, Src: unsafe.Add(src, i*t.stride), Run: t.cell, Count: n, DstStep: dstStep, SrcStep: srcStep,
				Ahead: n * srcStep, DstAhead: n * dstStep,
			})
		}
		return ok
	}
	if srcStep == 0 && row+1 < p.rows {
		t.prefetchPart(unsafe.Add(src, p.rowStep[source]), p, column, n)
	}
	switch t.cell {
	case 1:
		return gatherCells[[1]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 2:
		return gatherCells[[2]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 4:
		return gatherCells[[4]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 8:
		return gatherCells[[8]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	}
	if !locate[I](offsets[:n], indices, srcStep, indexStep, t.dim, t.stride) {
		return false
	}
	if t.cell > hugeCell {
		Copy(t.tier, 1, []int{t.cell}, dst, []int{1}, unsafe.Add(src, offsets[0]), []int{1})
		return true
	}
	b := simd.Block{Dst: dst, Src: src, Run: t.cell, Count: n, DstStep: dstStep, Index: &offsets[0]}
	b.DstAhead = b.DstStep * (prefetchDistance/t.cell + 1)
	moveRows(t.tier, &b, t.streaming)
	return true
}

// prefetchPart fetches a part of the source line at next, in proportion to n columns of a row.
// Indices that will touch most of a line in no order would otherwise miss the cache one by one.
func (t *gather) prefetchPart(next unsafe.Pointer, p *block, column, n int) {
	size := t.dim * t.stride
	if p.rowStep[source] == 0 || size < 4*simd.Line || size > singleTile || size > p.columns*simd.Line/2 {
		return
	}
	perColumn := numeric.CeilDiv(size, p.columns)
	if first := column * perColumn; first < size-t.stride {
		simd.Prefetch(t.tier, unsafe.Add(next, first), min(n*perColumn, size-first))
	}
}

// position wraps a negative index, and reports whether the result is in range.
func position(i int64, dim int) (int, bool) {
	if uint64(i) < uint64(dim) {
		return int(i), true
	}
	i += int64(dim)
	return int(i), uint64(i) < uint64(dim)
}

// gatherCells copies n cells, at least one. Like locate, it takes plain arguments and is not inlined,
// so that all it needs stays in registers.
//
//go:noinline
func gatherCells[T any, I index](dst, src, indices unsafe.Pointer, dstStep, srcStep, indexStep, n, dim, stride int) bool {
	if size := int(unsafe.Sizeof(*new(T))); n >= 4 && dstStep == size && stride == size &&
		srcStep == 0 && indexStep == int(unsafe.Sizeof(I(0))) {
		done := 4 * gatherByFour(unsafe.Slice((*[4]T)(dst), n/4), unsafe.Slice((*T)(src), dim), unsafe.Slice((*[4]I)(indices), n/4))
		if n -= done; n == 0 {
			return true
		}
		dst, indices = unsafe.Add(dst, done*dstStep), unsafe.Add(indices, done*indexStep)
	}
	for {
		i, ok := position(int64(*(*I)(indices)), dim)
		if !ok {
			return false
		}
		*(*T)(dst) = *(*T)(unsafe.Add(src, i*stride))
		if n--; n == 0 {
			return true
		}
		dst, src, indices = unsafe.Add(dst, dstStep), unsafe.Add(src, srcStep), unsafe.Add(indices, indexStep)
	}
}

// gatherByFour is gatherCells for dense operands. It stops at a negative or bad index, and returns how many fours it did.
//
//go:noinline
func gatherByFour[T any, I index](dst [][4]T, src []T, indices [][4]I) int {
	dst, dim := dst[:len(indices)], uint64(len(src))
	for k := range indices {
		four, to := &indices[k], &dst[k]
		a, b, c, d := uint64(four[0]), uint64(four[1]), uint64(four[2]), uint64(four[3])
		if a >= dim || b >= dim || c >= dim || d >= dim {
			return k
		}
		to[0] = src[a]
		to[1] = src[b]
		to[2] = src[c]
		to[3] = src[d]
	}
	return len(indices)
}

//go:noinline
func locate[I index](offsets []int, indices unsafe.Pointer, srcStep, indexStep, dim, stride int) bool {
	from, at := 0, 0
	for k := range offsets {
		i, ok := position(int64(*(*I)(unsafe.Add(indices, at))), dim)
		if !ok {
			return false
		}
		offsets[k] = from + i*stride
		from, at = from+srcStep, at+indexStep
	}
	return true
}
