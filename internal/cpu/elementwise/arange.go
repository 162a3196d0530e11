package elementwise

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A ramp computes a block of a sequence in 64 bits, from which it is cast.
type ramp struct {
	terms [3]uint64 // the start, the step and for floats the first index
	block [1024]uint64
}

var ramps = sync.Pool{New: func() any { return new(ramp) }}

// Arange sets the n dense elements of dst to start + i·step. All have a real dtype.
func Arange(tier isa.Tier, dt tensor.DType, dst unsafe.Pointer, n int, start, step unsafe.Pointer) {
	const grain = 128 << 10
	if n < 2*grain {
		arange(tier, dt, dst, 0, n, start, step)
		return
	}
	parallel.For(n, grain, func(first, end int) { arange(tier, dt, dst, first, end, start, step) })
}

func arange(tier isa.Tier, dt tensor.DType, dst unsafe.Pointer, first, end int, start, step unsafe.Pointer) {
	r, wide := ramps.Get().(*ramp), tensor.I64
	if tensor.FloatTypes.Has(dt) {
		wide = tensor.F64
	}
	widen, narrow := simd.Cast[wide][dt].Routine(tier), simd.Cast[dt][wide].Routine(tier)
	widen(unsafe.Pointer(&r.terms[0]), start, nil, nil, 1, false)
	widen(unsafe.Pointer(&r.terms[1]), step, nil, nil, 1, false)
	for ; first < end; first += len(r.block) {
		block := r.block[:min(end-first, len(r.block))]
		if wide == tensor.F64 {
			terms := (*[3]float64)(unsafe.Pointer(&r.terms))
			terms[2] = float64(first)
			simd.Ramp[tier](unsafe.Pointer(&r.block), unsafe.Pointer(terms), len(block))
		} else {
			countUp(block, r.terms[0]+uint64(first)*r.terms[1], r.terms[1])
		}
		narrow(unsafe.Add(dst, first*dt.Size()), unsafe.Pointer(&r.block), nil, nil, len(block), false)
	}
	ramps.Put(r)
}

func countUp(block []uint64, value, step uint64) {
	for i := range block {
		block[i], value = value, value+step
	}
}
