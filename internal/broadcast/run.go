package broadcast

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/loop"
	"github.com/tenon/tenon/internal/simd/vmath"
	"github.com/tenon/tenon/internal/strided"
)

// buffers is one thread's room for a tile of each operand. The padding keeps the buffers off each other's cache sets.
type buffers [loop.MaxOperands][transposedTile + 5*vmath.StreamAlignment]byte

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// A worker runs tiles on one thread.
type worker struct {
	*plan
	buffers *buffers
	held    [loop.MaxOperands]contents
	shape   [loop.MaxRank]int // of the current tile
}

// contents says which tile of an input its buffer holds.
type contents struct{ offset, rows, columns int }

func (p *plan) runTiles(first, end int) {
	w := worker{plan: p, shape: p.tile}
	if p.buffered {
		w.buffers = bufferPool.Get().(*buffers)
	}
	var at, corner loop.Cursor
	at.Seek(&p.grid, p.grid.Rank, first)
	corner.Seek(&p.corners, p.grid.Rank, first)
	for range end - first {
		for axis := p.split; axis < p.grid.Rank; axis++ {
			w.shape[axis] = min(p.tile[axis], p.nest.Shape[axis]-corner.Offsets[axis-p.split])
		}
		w.runTile(&at.Offsets)
		at.Next(&p.grid)
		corner.Next(&p.corners)
	}
	if p.streaming {
		vmath.Fence(p.tier)
	}
	if p.buffered {
		bufferPool.Put(w.buffers)
	}
}

func (w *worker) runTile(offsets *[loop.MaxOperands]int) {
	var at Pointers
	var pitch [loop.MaxOperands]int // bytes between rows
	split, rank := w.split, w.nest.Rank
	for k := range w.nest.Operands {
		o := &w.operands[k]
		if !o.buffered {
			at[k], pitch[k] = unsafe.Add(o.data, offsets[k]*o.width), w.nest.Strides[k][split]*o.width
			continue
		}
		at[k], pitch[k] = unsafe.Pointer(&w.buffers[k]), w.packed[split]*o.width
		want, held := contents{offsets[k], w.shape[split], w.shape[rank-1]}, &w.held[k]
		if k > 0 && (want.offset != held.offset || want.rows > held.rows || want.columns > held.columns) {
			strided.Copy(w.tier, o.width, w.shape[split:rank], at[k], w.packed[split:rank],
				unsafe.Add(o.data, offsets[k]*o.width), w.nest.Strides[k][split:rank])
			*held = want
		}
	}

	rows, n := 1, w.shape[split]*w.packed[split]
	if w.byRows {
		rows, n = w.shape[split], w.shape[rank-1]
	}
	for row := range rows {
		dst, x := unsafe.Add(at[0], row*pitch[0]), unsafe.Add(at[1], row*pitch[1])
		y, z := unsafe.Add(at[2], row*pitch[2]), unsafe.Add(at[3], row*pitch[3])
		if w.streaming {
			w.stream(dst, x, y, z, n)
		} else {
			w.routine(dst, x, y, z, n, false)
		}
	}

	if o := &w.operands[0]; o.buffered {
		strided.Copy(w.tier, o.width, w.shape[split:rank], unsafe.Add(o.data, offsets[0]*o.width), w.nest.Strides[0][split:rank],
			at[0], w.packed[split:rank])
	}
}

// stream runs the routine with ordinary stores up to the first cache line, and streaming ones from there.
func (p *plan) stream(dst, x, y, z unsafe.Pointer, n int) {
	o := &p.operands
	gap := int(-uintptr(dst) % vmath.StreamAlignment)
	if gap == 0 {
		p.routine(dst, x, y, z, n, true)
		return
	}
	head := gap / o[0].width
	if head >= n || head*o[0].width != gap {
		p.routine(dst, x, y, z, n, false)
		return
	}
	p.routine(dst, x, y, z, head, false)
	p.routine(unsafe.Add(dst, gap), unsafe.Add(x, head*o[1].width), unsafe.Add(y, head*o[2].width), unsafe.Add(z, head*o[3].width),
		n-head, true)
}
