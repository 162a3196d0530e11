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
	c.anyDelayed = false
	for _, h := range c.hazards {
		if c.occurs(h) {
			c.registers[h.output].delayed, c.anyDelayed = true, true
		}
	}
	if !c.streams {
		return
	}
	for k := c.inputs; k < len(c.Data); k++ {
		// An output that is also an input is in the cache by the time that it is written.
		r := &c.registers[k]
		r.streaming = r.inPlace && !r.reread && !slices.Contains(c.Data[:c.inputs], c.Data[k]) && c.isAligned(k)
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

// isAligned reports whether an op always finds an operand at the start of a cache line.
func (c *Chain) isAligned(k int) bool {
	width := c.registers[k].width
	bits := int(uintptr(c.Data[k])) + c.offsets[k]*width
	if c.byRows {
		bits |= c.steps[k]
	}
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

	// These are at and the chain's steps, for a tile that goes by rows.
	row   []unsafe.Pointer
	steps []int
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
	for tile := first; tile < end; tile++ {
		c.runTile(w, &index)
		if axis := c.split; c.steps != nil && !c.byRows && !c.anyDelayed { // the next whole tiles need no set-up
			more := max(min(end-tile, (c.shape[axis]-index[axis])/c.tile[axis])-1, 0)
			c.runSteps(w.at, c.steps, more, c.length)
			tile, index[axis] = tile+more, index[axis]+more*c.tile[axis]
		}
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
	if c.byRows {
		c.runRows(w, shape[from], shape[to-1])
	} else {
		c.runStages(w.at, n)
	}
	for k := c.inputs; k < len(c.Data); k++ {
		if r := &c.registers[k]; !r.inPlace || r.delayed {
			data := unsafe.Add(c.Data[k], c.offset(k, index)*r.width)
			movement.Copy(c.tier, r.width, shape[from:to], data, c.strides[k][from:to], w.at[k], packed[from:to])
		}
	}
}

// runRows leaves the addresses of the buffers as they were.
func (c *Chain) runRows(w *chainWorker, rows, n int) {
	w.row, w.steps = append(w.row[:0], w.at...), append(w.steps[:0], c.steps...)
	for k := range w.steps {
		if r := &c.registers[k]; !r.inPlace || r.delayed {
			w.steps[k] = n * r.width
		}
	}
	c.runStages(w.row, n)
	c.runSteps(w.row, w.steps, rows-1, n)
	clear(w.row)
}

// runSteps moves the operands on and runs the stages, count times.
func (c *Chain) runSteps(at []unsafe.Pointer, steps []int, count, n int) {
	for range count {
		for k, step := range steps {
			at[k] = unsafe.Add(at[k], step)
		}
		c.runStages(at, n)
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
