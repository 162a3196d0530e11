// Package random computes Uniform, Normal and Categorical on the host.
// Each element has its own words of Philox, so the result is the same at any thread count.
package random

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/random"
	"github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// chunk is the number of words that a worker holds.
const chunk = 8 * simd.Group

// A Source is a key, and the dense floats that it fills or draws from.
type Source struct {
	Tier  isa.Tier
	Key   [2]uint64
	DType tensor.DType
	Data  unsafe.Pointer
	Len   int
}

type job struct {
	Source
	schedule simd.Schedule
	task     func(w *worker, first, end int)

	normal bool
	drawn  []int64     // for Categorical, by row
	bad    atomic.Bool // a row has nothing to draw
}

// A worker holds one thread's memory, and the arguments of assembly, which would escape from a stack.
type worker struct {
	words  [chunk]uint32
	floats [chunk]float32
	pairs  [3][chunk / 4]float64

	*job
	own      job
	helpFunc func(first, end int) // help, bound once so that a run allocates nothing

	tile     reduce.Tile
	greatest float32
	bounds   [2]float32
	skipped  int64
}

var workers sync.Pool

func newWorker() *worker {
	w, ok := workers.Get().(*worker)
	if !ok {
		w = new(worker)
		w.helpFunc = w.help
	}
	return w
}

func (s *Source) lead(task func(w *worker, first, end int)) *worker {
	w := newWorker()
	w.job, w.own.Source, w.own.task = &w.own, *s, task
	w.schedule.Set(s.Key)
	return w
}

func (w *worker) release() {
	w.job, w.own.Data, w.own.drawn, w.tile.Src.Data = nil, nil, nil, nil // the pool must not keep the operands alive
	workers.Put(w)
}

// run does the job's task for some units, each of which takes about so long.
func (w *worker) run(units int, each time.Duration) {
	const leastWork = 8 * time.Microsecond
	if units > 1 && parallel.Repays(each*time.Duration(units)) {
		parallel.For(units, int(leastWork/each)+1, w.helpFunc)
	} else {
		w.task(w, 0, units)
	}
}

func (w *worker) help(first, end int) {
	helper := newWorker()
	helper.job = w.job
	w.task(helper, first, end)
	helper.release()
}

// fillWords makes at least n words, from the first'th of the key's on, which starts a block.
func (w *worker) fillWords(first, n int) int {
	n = numeric.RoundUp(n, simd.Group)
	w.schedule.Fill(w.Tier, w.words[:n], uint64(first/4))
	return n
}

// Fill sets the floats to uniform values in [0, 1), or to standard normal ones.
func (s *Source) Fill(normal bool) {
	task, perChunk, each := (*worker).fillSingles, chunk, chunk/2*time.Nanosecond
	if s.DType == tensor.F64 {
		task, perChunk = (*worker).fillDoubles, chunk/2
	}
	if normal {
		each *= 3
	}
	w := s.lead(task)
	w.normal = normal
	w.run(numeric.CeilDiv(s.Len, perChunk), each)
	w.release()
}

var significantBits = [...]int{tensor.F16: 11, tensor.BF16: 8, tensor.F32: 24}

func (w *worker) fillSingles(first, end int) {
	for at := first * chunk; at < min(end*chunk, w.Len); at += chunk {
		n, dst := min(chunk, w.Len-at), unsafe.Add(w.Data, at*w.DType.Size())
		made, floats := w.fillWords(at, n), &w.floats[0]
		if w.DType == tensor.F32 && made == n {
			floats = (*float32)(dst)
		}
		if w.normal {
			simd.Normal[w.Tier](floats, &w.words[0], made)
		} else {
			simd.Uniform[w.Tier](floats, &w.words[0], math.MaxUint64<<(32-significantBits[w.DType]), made)
		}
		if w.DType != tensor.F32 {
			elementwise.Cast[w.DType][tensor.F32].Routine(w.Tier)(dst, unsafe.Pointer(floats), nil, nil, n, false)
		} else if made != n {
			copy(unsafe.Slice((*float32)(dst), n), w.floats[:])
		}
	}
}

func (w *worker) fillDoubles(first, end int) {
	uniform := func(i int) float64 { return float64(int64(w.words[2*i+1])<<21|int64(w.words[2*i]>>11)) * 0x1p-53 }
	apply := func(op *elementwise.Op, dst, src []float64) {
		op[tensor.F64].Routine(w.Tier)(unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), nil, nil, len(src), false)
	}
	for at := first * chunk / 2; at < min(end*chunk/2, w.Len); at += chunk / 2 {
		dst := unsafe.Slice((*float64)(unsafe.Add(w.Data, 8*at)), min(chunk/2, w.Len-at))
		w.fillWords(2*at, 2*len(dst))
		if !w.normal {
			for i := range dst {
				dst[i] = uniform(i)
			}
			continue
		}
		n := (len(dst) + 1) / 2
		logs, cosines, sines := w.pairs[0][:n], w.pairs[1][:n], w.pairs[2][:n]
		for i := range logs {
			logs[i], sines[i] = 1-uniform(2*i), 2*math.Pi*uniform(2*i+1)
		}
		apply(&elementwise.Log, logs, logs)
		apply(&elementwise.Cos, cosines, sines)
		apply(&elementwise.Sin, sines, sines)
		for i, log := range logs {
			radius := math.Sqrt(-2 * log)
			if dst[2*i] = radius * cosines[i]; 2*i+1 < len(dst) {
				dst[2*i+1] = radius * sines[i]
			}
		}
	}
}
