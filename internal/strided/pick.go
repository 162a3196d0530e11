package strided

import (
	"unsafe"

	"github.com/tenon/tenon/internal/simd/move"
)

type index interface{ int32 | int64 }

const (
	batchSize = 256     // cells that are looked up at a time
	hugeCell  = 1 << 20 // the most bytes that one call of assembly should copy
)

// An offsetList holds where a batch of cells lies in the source.
type offsetList [batchSize + move.Lookahead]int

func takePatch[I index](t *taker, p patch, offsets *offsetList) bool {
	// Short rows are walked across, a cached batch of them at a time.
	across := p.columns < shortAxis && p.rows > p.columns && t.cell < move.Line
	if across {
		p.rows, p.columns, p.rowStep, p.columnStep = p.columns, p.rows, p.columnStep, p.rowStep
	}
	batch := max(1, min(batchSize, hugeCell/t.cell))
	rowsTogether := 1
	if across {
		rowsTogether = p.rows
	}
	for first := 0; first < p.rows; first += rowsTogether {
		for column := 0; column < p.columns; column += batch {
			for row := first; row < first+rowsTogether; row++ {
				if !takeLine[I](t, &p, offsets, row, column, min(batch, p.columns-column)) {
					return false
				}
			}
		}
	}
	return true
}

// takeLine moves n cells of a row. Unless each is one load and one store, it first lists where they lie,
// so that they can be prefetched.
func takeLine[I index](t *taker, p *patch, offsets *offsetList, row, column, n int) bool {
	at := func(base unsafe.Pointer, operand int) unsafe.Pointer {
		return unsafe.Add(base, p.at[operand]+row*p.rowStep[operand]+column*p.columnStep[operand])
	}
	dst, src, indices := at(t.dst, destination), at(t.src, source), at(t.indices, lookup)
	dstStep, srcStep, indexStep := p.columnStep[destination], p.columnStep[source], p.columnStep[lookup]
	switch t.cell {
	case 1:
		return pick[[1]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 2:
		return pick[[2]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 4:
		return pick[[4]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	case 8:
		return pick[[8]byte, I](dst, src, indices, dstStep, srcStep, indexStep, n, t.dim, t.stride)
	}
	if !locate[I](offsets[:n], indices, srcStep, indexStep, t.dim, t.stride) {
		return false
	}
	if t.cell > hugeCell {
		Copy(t.tier, 1, []int{t.cell}, dst, []int{1}, unsafe.Add(src, offsets[0]), []int{1})
		return true
	}
	b := move.Block{Dst: dst, Src: src, Run: t.cell, Count: n, DstStep: dstStep, Index: &offsets[0]}
	b.DstAhead = b.DstStep * (prefetchDistance/t.cell + 1)
	moveRows(t.tier, &b, t.streaming)
	return true
}

// position wraps a negative index, and reports whether the result is in range.
func position(i int64, dim int) (int, bool) {
	if uint64(i) < uint64(dim) {
		return int(i), true
	}
	i += int64(dim)
	return int(i), uint64(i) < uint64(dim)
}

// pick copies n cells, at least one. Like locate, it takes plain arguments and is not inlined,
// so that all it needs stays in registers.
//
//go:noinline
func pick[T any, I index](dst, src, indices unsafe.Pointer, dstStep, srcStep, indexStep, n, dim, stride int) bool {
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
