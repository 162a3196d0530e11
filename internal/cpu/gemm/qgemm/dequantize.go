package qgemm

import (
	"sync"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/cpu/movement"
)

// castChunk is the elements that are converted at once, a multiple of every block's.
const castChunk = 4096

// A cast is a call of Dequantize. It is pooled with its closure, so that a call allocates nothing.
type cast struct {
	tier     isa.Tier
	dst, src gemm.Matrix
	rows     loop.Nest
	length   int // of a row
	body     func(lo, hi int)
}

var casts = sync.Pool{New: func() any {
	c := new(cast)
	c.body = c.run
	return c
}}

// Dequantize converts packed elements to floats. The nest's operands are dst and src, and its last axis counts blocks,
// so that dst's stride there is that of a block's worth of elements. The matrices' own strides are not used.
func Dequantize(tier isa.Tier, dst, src gemm.Matrix, nest *loop.Nest) {
	const perNanosecond = 4 // elements
	c := casts.Get().(*cast)
	c.rows = *nest
	blockLen, last := src.DType.BlockLen(), nest.Rank-1
	dst.Row, dst.Col, src.Row, src.Col = 0, nest.Strides[0][last]/blockLen, 0, nest.Strides[1][last]
	c.tier, c.dst, c.src, c.length = tier, dst, src, nest.Shape[last]*blockLen
	// The last axis takes in those before it for as long as both sides continue it.
	for ; last > 0 && (nest.Shape[last-1] == 1 ||
		nest.Strides[0][last-1] == c.length*dst.Col && nest.Strides[1][last-1] == c.length/blockLen*src.Col); last-- {
		c.length *= nest.Shape[last-1]
	}
	c.rows.Rank = last
	spread(c.rows.Len()*numeric.CeilDiv(c.length, castChunk), float64(c.rows.Len()*c.length)/perNanosecond, c.body)
	c.dst.Data, c.src.Data = nil, nil
	casts.Put(c)
}

func (c *cast) run(lo, hi int) {
	w, chunks := acquire(c.tier), numeric.CeilDiv(c.length, castChunk)
	var at loop.Cursor
	at.Seek(&c.rows, c.rows.Rank, lo/chunks)
	for ; lo < hi; lo++ {
		start := lo % chunks * castChunk
		dst, src := offset(c.dst, at.Offsets[0]).From(0, start), offset(c.src, at.Offsets[1]).From(0, start/c.src.DType.BlockLen())
		if n := min(castChunk, c.length-start); dst.Col == 1 {
			w.convert(dst, src, 1, n)
		} else {
			row := w.row.dense(dst.DType, 1, n)
			w.convert(row, src, 1, n)
			movement.Copy(c.tier, dst.DType.Size(), []int{n}, dst.Data, []int{dst.Col}, row.Data, []int{1})
		}
		if start+castChunk >= c.length {
			at.Next(&c.rows)
		}
	}
	w.release()
}
