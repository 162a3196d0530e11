package elementwise

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
)

// buffers is one thread's memory for a tile of each operand. The padding keeps the buffers off each other's cache sets.
type buffers [loop.MaxOperands][transposedTile + 5*simd.StreamAlignment]byte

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
		simd.Fence(p.tier)
	}
	if p.buffered {
		bufferPool.Put(w.buffers)
	}
}

func (w *worker) runTile(offsets *[loop.MaxOperands]int) {
	split, last := w.split, w.nest.Rank-1
	rows, n := 1, w.shape[split]*w.packed[split]
	if w.byRows {
		rows, n = w.shape[split], w.shape[last]
		w.shape[last] = min(n, w.call)
	}
	shape, packed := w.shape[split:last+1], w.packed[split:last+1]

	var places [loop.MaxOperands]place
	for k := range w.nest.Operands {
		o, strides := &w.operands[k], w.nest.Strides[k][split:last+1]
		data := unsafe.Add(o.data, offsets[k]*o.width)
		if !o.buffered {
			places[k] = place{data, strides[0] * o.width, o.width}
			continue
		}
		places[k] = place{unsafe.Pointer(&w.buffers[k]), packed[0] * o.width, o.width}
		if n > w.call { // the row is constant, so each call can start at its beginning
			places[k].step = 0
		}
		want, held := contents{offsets[k], shape[0], w.shape[last]}, &w.held[k]
		if k > 0 && (want.offset != held.offset || want.rows > held.rows || want.columns > held.columns) {
			movement.Copy(w.tier, o.width, shape, places[k].start, packed, data, strides)
			*held = want
		}
	}

	for row := range rows {
		w.runRow(&places, row, n)
	}

	if o := &w.operands[0]; o.buffered {
		movement.Copy(w.tier, o.width, shape, unsafe.Add(o.data, offsets[0]*o.width), w.nest.Strides[0][split:last+1], places[0].start, packed)
	}
}

// A place is where the routine finds an operand's tile. Distances are in bytes.
type place struct {
	start       unsafe.Pointer
	pitch, step int
}

func (l *place) at(row, column int) unsafe.Pointer {
	return unsafe.Add(l.start, row*l.pitch+column*l.step)
}

// runRow calls the routine for n elements. Streaming stores begin at the first cache line.
func (p *plan) runRow(l *[loop.MaxOperands]place, row, n int) {
	for done := 0; done < n; {
		dst, count, streaming := l[0].at(row, done), min(n-done, p.call), p.streaming
		if gap := int(-uintptr(dst) % simd.StreamAlignment); streaming && gap > 0 {
			streaming = false
			if width := l[0].step; gap&(width-1) == 0 {
				count = min(count, gap>>bits.TrailingZeros(uint(width)))
			}
		}
		p.routine(dst, l[1].at(row, done), l[2].at(row, done), l[3].at(row, done), count, streaming)
		done += count
	}
}
