// Package rope computes rotary position embedding on the host. A token's angles are worked out once, in float64, for all its heads.
package rope

import (
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/rope"
	"github.com/tenon/tenon/tensor"
)

// A Problem describes a call on any views. Src may be Dst.
type Problem struct {
	Tier         isa.Tier
	DType, Index tensor.DType
	Interleaved  bool

	Tokens              loop.Nest // over Dst, Src and Positions
	Heads, Depth, Pairs int

	Dst, Src, Positions, Frequencies unsafe.Pointer
	DstStrides, SrcStrides           [2]int // of the heads and of their elements
	FrequencyStride                  int
}

// blockElements is about the most that one call of a loop takes.
const blockElements = 4096

type worker struct {
	*Problem
	own      Problem
	helpFunc func(first, end int) // help, bound once so that a run allocates nothing
	memory   []float64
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

func (w *worker) release() {
	w.Problem, w.own = nil, Problem{} // the pool must not keep the operands alive
	workers.Put(w)
}

// Run computes p.Dst, which is not empty.
func (p *Problem) Run() {
	const leastWork = 4 * time.Microsecond
	w := newWorker()
	w.Problem, w.own = &w.own, *p
	w.Tokens.Merge()
	tokens, each := w.Tokens.Len(), time.Duration(50+4*p.Pairs+p.Heads*p.Depth/8)
	if tokens > 1 && parallel.Repays(each*time.Duration(tokens)) {
		parallel.For(tokens, int(leastWork/each)+1, w.helpFunc)
	} else {
		w.work(0, tokens)
	}
	w.release()
}

func (w *worker) help(first, end int) {
	helper := newWorker()
	helper.Problem = w.Problem
	helper.work(first, end)
	helper.release()
}

func (w *worker) work(first, end int) {
	size, turned := w.DType.Size(), 2*w.Pairs
	block := min(numeric.CeilDiv(blockElements, w.Depth), w.Heads)
	if n := (3 + 2*block) * turned; len(w.memory) < n {
		w.memory = hostmem.Scratch[float64](n)
	}
	var token loop.Cursor
	for token.Seek(&w.Tokens, w.Tokens.Rank, first); first < end; first++ {
		dst, src := unsafe.Add(w.Dst, token.Offsets[0]*size), unsafe.Add(w.Src, token.Offsets[1]*size)
		if turned < w.Depth && dst != src {
			movement.Copy(w.Tier, size, []int{w.Heads, w.Depth - turned},
				unsafe.Add(dst, turned*w.DstStrides[1]*size), w.DstStrides[:], unsafe.Add(src, turned*w.SrcStrides[1]*size), w.SrcStrides[:])
		}
		if turned > 0 {
			w.tabulate(w.position(token.Offsets[2]))
			for head := 0; head < w.Heads; head += block {
				w.rotate(unsafe.Add(dst, head*w.DstStrides[0]*size), unsafe.Add(src, head*w.SrcStrides[0]*size), min(block, w.Heads-head))
			}
		}
		token.Next(&w.Tokens)
	}
}

func (w *worker) position(at int) float64 {
	if w.Index == tensor.I32 {
		return float64(*(*int32)(unsafe.Add(w.Positions, 4*at)))
	}
	return float64(*(*int64)(unsafe.Add(w.Positions, 8*at)))
}

// row returns some of the worker's memory, which is in rows of 2·Pairs.
// Rows 0 and 1 are the tables of cosines and sines, row 2 is what they are made from, and the rest stage heads.
func (w *worker) row(i int) unsafe.Pointer { return unsafe.Pointer(&w.memory[i*2*w.Pairs]) }

func (w *worker) tabulate(position float64) {
	cosines, sines := w.memory[4*w.Pairs:][:w.Pairs], w.memory[5*w.Pairs:][:w.Pairs]
	for i := range sines {
		sines[i] = position * float64(*(*float32)(unsafe.Add(w.Frequencies, 4*i*w.FrequencyStride)))
	}
	angles := unsafe.Pointer(&sines[0])
	elementwise.Cos[tensor.F64].Routine(w.Tier)(w.row(2), angles, nil, nil, w.Pairs, false)
	elementwise.Sin[tensor.F64].Routine(w.Tier)(angles, angles, nil, nil, w.Pairs, false)
	if w.DType == tensor.F64 {
		fillTables[float64](w, cosines, sines)
	} else {
		fillTables[float32](w, cosines, sines)
	}
}

func fillTables[T float32 | float64](w *worker, cosines, sines []float64) {
	cos, sin := unsafe.Slice((*T)(w.row(0)), 2*w.Pairs), unsafe.Slice((*T)(w.row(1)), 2*w.Pairs)
	for i, c := range cosines {
		if s := T(sines[i]); w.Interleaved {
			cos[2*i], cos[2*i+1], sin[2*i], sin[2*i+1] = T(c), T(c), -s, s
		} else {
			cos[i], sin[i] = T(c), s
		}
	}
}

// rotate turns some heads where they are if the loops can read them, and otherwise in a dense copy of float32 or float64.
func (w *worker) rotate(dst, src unsafe.Pointer, heads int) {
	computed, size, turned := max(w.DType, tensor.F32), w.DType.Size(), 2*w.Pairs
	rotation := simd.For(w.Tier, computed, w.Interleaved)
	if w.DType == computed && w.DstStrides[1] == 1 && w.SrcStrides[1] == 1 {
		rotation(dst, src, w.row(0), w.row(1), w.Pairs, heads, w.DstStrides[0]*size, w.SrcStrides[0]*size)
		return
	}
	shape, dense, staged, stored := [2]int{heads, turned}, [2]int{turned, 1}, w.row(3), w.row(3+heads)
	if w.DType == computed {
		stored = staged
	}
	convert := func(to tensor.DType, dst unsafe.Pointer, from tensor.DType, src unsafe.Pointer) {
		if to != from {
			elementwise.Cast[to][from].Routine(w.Tier)(dst, src, nil, nil, heads*turned, false)
		}
	}
	if w.DType == computed || w.SrcStrides != dense {
		movement.Copy(w.Tier, size, shape[:], stored, dense[:], src, w.SrcStrides[:])
		src = stored
	}
	convert(computed, staged, w.DType, src)
	rotation(staged, staged, w.row(0), w.row(1), w.Pairs, heads, turned*computed.Size(), turned*computed.Size())
	if w.DType != computed && w.DstStrides == dense {
		convert(w.DType, dst, computed, staged)
		return
	}
	convert(w.DType, stored, computed, staged)
	movement.Copy(w.Tier, size, shape[:], dst, w.DstStrides[:], stored, dense[:])
}
