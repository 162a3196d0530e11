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
	if c.table != nil && !c.streams && !slices.ContainsFunc(c.hazards, c.occurs) {
		c.runStages(c.table, c.length)
	} else if c.chooseStores(); c.tiles > 1 && worthThreads(c.work) {
		parallel.For(c.tiles, c.tiles/int(1+c.work/grain), c.body)
	} else {
		c.runTiles(0, c.tiles)
	}
	clear(c.Data)
}

func (c *Chain) occurs(h hazard) bool { return c.Data[h.input] == c.Data[h.output] }

// chooseStores decides how each output is written in this run.
func (c *Chain) chooseStores() {
	for k := c.inputs; k < len(c.Data); k++ {
		c.registers[k].delayed = false
	}
	for _, h := range c.hazards {
		if c.occurs(h) {
			c.registers[h.output].delayed = true
		}
	}
	if !c.streams {
		return
	}
	for k := c.inputs; k < len(c.Data); k++ {
		// An output that is also an input is in the cache by the time that it is written.
		r := &c.registers[k]
		r.streaming = r.inPlace && !r.reread && !slices.Contains(c.Data[:c.inputs], c.Data[k]) && c.tilesAreAligned(k)
	}
	for _, s := range c.stages {
		for i := range s.code {
			if in := &s.code[i]; c.registers[in.Result/pointerSize].streaming {
				in.Code |= simd.Stream
			} else {
				in.Code &^= simd.Stream
			}
		}
	}
}

// tilesAreAligned reports whether every tile of an operand starts a cache line.
func (c *Chain) tilesAreAligned(k int) bool {
	width := c.registers[k].width
	bits := int(uintptr(c.Data[k])) + c.offsets[k]*width
	for axis, tiles := range c.grid[:c.rank] {
		if tiles > 1 {
			bits |= c.tile[axis] * c.strides[k][axis] * width
		}
	}
	return bits%simd.StreamAlignment == 0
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
	w.scratch = slices.Grow(w.scratch[:0], c.scratch+simd.StreamAlignment)
	w.at = slices.Grow(w.at[:0], len(c.registers))[:len(c.registers)]
	w.held = slices.Grow(w.held[:0], c.inputs)[:c.inputs]
	clear(w.held)
	for i := range c.registers {
		w.at[i] = unsafe.Add(alignedStart(w.scratch), c.registers[i].buffer)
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
	if c.streams {
		simd.Fence(c.tier)
	}
	clear(w.at)
	chainWorkers.Put(w)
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
		if data = unsafe.Add(data, offset*r.width); r.inPlace && !r.delayed {
			w.at[k] = data
		} else if want := (contents{offset, shape[from], shape[to-1]}); k < c.inputs && w.held[k] != want {
			movement.Copy(c.tier, r.width, shape[from:to], w.at[k], packed[from:to], data, c.strides[k][from:to])
			w.held[k] = want
		}
	}
	c.runStages(w.at, n)
	for k := c.inputs; k < len(c.Data); k++ {
		if r := &c.registers[k]; !r.inPlace || r.delayed {
			data := unsafe.Add(c.Data[k], c.offset(k, index)*r.width)
			movement.Copy(c.tier, r.width, shape[from:to], data, c.strides[k][from:to], w.at[k], packed[from:to])
		}
	}
}

func (c *Chain) runStages(at []unsafe.Pointer, n int) {
	for i := range c.stages {
		if s := &c.stages[i]; s.routine != nil {
			s.routine(at[s.at[0]], at[s.at[1]], at[s.at[2]], at[s.at[3]], n, c.registers[s.at[0]].streaming)
		} else {
			s.interpreter(unsafe.Pointer(unsafe.SliceData(s.code)), len(s.code), unsafe.Pointer(unsafe.SliceData(at)), n)
		}
	}
}
