package gemm

import (
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
)

const (
	fewRows    = 6 // the least MR of the float microkernels
	maxDotRows = 24
)

// inPlaceRows are the most rows of A for which a large B is not worth packing, as measured on Zen 3 and on a Xeon.
// It is a variable so that every tier can be tested with the others' values.
var inPlaceRows = [isa.Count]int{isa.NEON: fewRows, isa.AVX2: fewRows, isa.AVX512: 72}

// choose picks the method, for the product or for its transpose. So a Linear with a short input reads its weights
// in place and packs the input, and one with a long input packs its weights.
func (p *plan) choose(w *Worker) {
	method, cost := p.cheapest(w)
	p.transpose()
	other, otherCost := p.cheapest(w)
	if p.method = other; cost <= otherCost {
		p.method = method
		p.transpose()
	}
}

// Rough costs, in cycles.
const (
	multiplyAddCost = 0.5 // of a vector
	foldCost        = 5.0 // of a vector's lanes into one
	copyCost        = 2.0 // of a vector
	transposeCost   = 0.1 // of a byte
	fetchCost       = 0.2 // of a byte from beyond the second-level cache, with no arithmetic to hide it
	gatherCost      = 2.0 // of an element
)

// cheapest returns the best method for the product as it stands, and about how many cycles it takes.
func (p *plan) cheapest(w *Worker) (method, float64) {
	m, n, k, lanes := float64(p.M), float64(p.N), float64(p.K), float64(w.kernels.Lanes)
	rearranging := func(x Matrix) float64 {
		switch {
		case x.Col == 1:
			return copyCost / lanes
		case x.Row == 1:
			return transposeCost * float64(w.size)
		}
		return gatherCost
	}
	staging := 0.0
	if !w.isNative(p.A) {
		staging += m * k * rearranging(p.A)
	}
	if !w.isNative(p.C) {
		staging += m * n * rearranging(p.C)
	}
	// A tile with few accumulators is bound by their latency, or by its loads.
	vectors := float64(numeric.CeilDiv(p.N, w.kernels.Lanes))
	best, cost := packed, max(m, 2)*max(vectors, 1.5)*k*multiplyAddCost
	if p.readsInPlace(w) {
		best = inPlace
	} else {
		cost += k * n * rearranging(p.B)
		if bytes := k * n * float64(p.B.DType.Size()); bytes > float64(level2/2) {
			cost += bytes * fetchCost
		}
	}
	if p.B.Row == 1 && p.M <= maxDotRows && p.K > 0 {
		const loadBound = 1.15
		if dots := m * n * (float64(numeric.CeilDiv(p.K, w.kernels.Lanes))*multiplyAddCost*loadBound + foldCost); dots < cost {
			best, cost = dotted, dots
		}
	}
	if p.Unit != nil && p.K > 0 {
		if unitCost := p.costOnUnit(); unitCost < cost+staging || alwaysOnUnit {
			return onUnit, unitCost
		}
	}
	return best, cost + staging
}

// readsInPlace reports whether packing B costs more than it saves: B is read too few times, or stays in the L1 cache.
func (p *plan) readsInPlace(w *Worker) bool {
	return w.isNative(p.B) && (p.M <= inPlaceRows[w.tier] || p.K*numeric.Abs(p.B.Row)*w.size <= level1)
}
