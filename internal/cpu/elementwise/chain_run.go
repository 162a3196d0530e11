package elementwise

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
)

// Run computes the chain on Data, and clears that so as to keep no memory alive. Calls must not be concurrent.
func (c *Chain) Run() {
	for k := c.inputs; k < len(c.Data); k++ {
		r := &c.registers[k]
		r.delayed = slices.ContainsFunc(r.laterInputs, func(input int) bool { return c.Data[input] == c.Data[k] })
	}
	if c.tiles > 1 && worthThreads(c.work) {
		parallel.For(c.tiles, c.tiles/int(1+c.work/grain), c.body)
	} else {
		c.runTiles(0, c.tiles)
	}
	clear(c.Data)
}

// A chainWorker is one thread's memory.
type chainWorker struct {
	scratch []byte
	at      []unsafe.Pointer // each register's place
	held    []contents       // of each input's buffer
}

var chainWorkers = sync.Pool{New: func() any { return new(chainWorker) }}

func (c *Chain) runTiles(first, end int) {
	w := chainWorkers.Get().(*chainWorker)
	w.scratch = slices.Grow(w.scratch[:0], c.scratch+simd.StreamAlignment)[:1]
	w.at = slices.Grow(w.at[:0], len(c.registers))[:len(c.registers)]
	w.held = slices.Grow(w.held[:0], c.inputs)[:c.inputs]
	clear(w.held)
	base := unsafe.Pointer(&w.scratch[0])
	base = unsafe.Add(base, -uintptr(base)%simd.StreamAlignment)
	for i := range c.registers {
		w.at[i] = unsafe.Add(base, c.registers[i].buffer)
	}
	var index axes
	for axis, rest := c.rank-1, first; rest > 0; axis-- {
		index[axis], rest = rest%c.grid[axis]*c.tile[axis], rest/c.grid[axis]
	}
	for range end - first {
		c.runTile(w, &index)
		for axis := c.rank - 1; axis >= 0; axis-- {
			if index[axis] += c.tile[axis]; index[axis] < c.shape[axis] {
				break
			}
			index[axis] = 0
		}
	}
	clear(w.at)
	chainWorkers.Put(w)
}

func (c *Chain) offset(k int, index *axes) int {
	offset := c.offsets[k]
	for axis, i := range index[:c.rank] {
		offset += i * c.strides[k][axis]
	}
	return offset
}

func (c *Chain) runTile(w *chainWorker, index *axes) {
	var shape, packed axes
	n, from, to := 1, c.split, c.rank
	for axis := to - 1; axis >= from; axis-- {
		shape[axis], packed[axis] = min(c.tile[axis], c.shape[axis]-index[axis]), n
		n *= shape[axis]
	}
	for k, data := range c.Data {
		r, offset := &c.registers[k], c.offset(k, index)
		if data = unsafe.Add(data, offset*r.width); c.direct[k] && !r.delayed {
			w.at[k] = data
		} else if want := (contents{offset, shape[from], shape[to-1]}); k < c.inputs && w.held[k] != want {
			movement.Copy(c.tier, r.width, shape[from:to], w.at[k], packed[from:to], data, c.strides[k][from:to])
			w.held[k] = want
		}
	}
	at := w.at
	for i := range c.code {
		in := &c.code[i]
		in.routine(at[in.at[0]], at[in.at[1]], at[in.at[2]], at[in.at[3]], n, false)
	}
	for k := c.inputs; k < len(c.Data); k++ {
		if r := &c.registers[k]; !c.direct[k] || r.delayed {
			data := unsafe.Add(c.Data[k], c.offset(k, index)*r.width)
			movement.Copy(c.tier, r.width, shape[from:to], data, c.strides[k][from:to], at[k], packed[from:to])
		}
	}
}
