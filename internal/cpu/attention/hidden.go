package attention

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// A masked key has a weight of zero, but zero times an infinite or NaN value is NaN. Such values are rare, so a sweep
// ignores them, and is repeated with checks if its result is not finite.

// hiddenValueLeaked reports whether a non-finite value of a masked key may have reached a panel's sums. Such a value would
// make every row non-finite.
func (w *worker[T]) hiddenValueLeaked(p *panel[T]) bool {
	if !p.masked {
		return false
	}
	step := w.layoutOf(p.rows(), w.ValueDepth).step
	for x := range w.ValueDepth {
		if !numeric.IsFinite(p.weighted[x*step]) {
			return true
		}
	}
	return false
}

// pvWithFiniteValues does the PV product with non-finite values replaced by zeros.
// They then go only to the rows that see them. Other rows get the bits that any finite value would give.
func (w *worker[T]) pvWithFiniteValues(p *panel[T], values matrix, scores []T, l layout, count int) {
	size, rows := w.Cache.Size(), p.rows()
	seen, finite := w.stored.take(len(scores)), address(w.converted.take(count*(w.ValueDepth+1)))
	copy(seen, scores)
	w.toWeights(p, scores, l, count)

	bytesAt := func(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n*size) }
	eachNonFinite := func(visit func(key, x int, value float64)) {
		for key := range count {
			for x := range w.ValueDepth {
				if value := valueAt(w.Cache, unsafe.Add(values.data, key*values.stride+x*size)); !numeric.IsFinite(value) {
					visit(key, x, value)
				}
			}
		}
	}
	stride := w.ValueDepth * size
	if values.stride != stride { // the copy needs gaps too, since PV may add up rows that have none in another order
		stride += size
	}
	for key := range count {
		copy(bytesAt(unsafe.Add(finite, key*stride), w.ValueDepth), bytesAt(unsafe.Add(values.data, key*values.stride), w.ValueDepth))
	}
	eachNonFinite(func(key, x int, _ float64) { clear(bytesAt(unsafe.Add(finite, key*stride+x*size), 1)) })
	factor := matrix{data: finite, stride: stride}
	if w.Unit != nil {
		factor = w.transposed(&w.onUnit.finiteValues, factor, count)
		w.unpairWeights(scores, l)
	}
	w.addValues(p, factor, scores, l, count)

	weighted := w.layoutOf(rows, w.ValueDepth)
	eachNonFinite(func(key, x int, value float64) {
		for i := range rows {
			if at := i*l.row + key*l.step; !math.IsInf(float64(seen[at]), -1) {
				p.weighted[i*weighted.row+x*weighted.step] += scores[at] * T(value)
			}
		}
	})
}

// valueAt returns an element of a float type, or what a bool of a mask adds to a score.
func valueAt(dt tensor.DType, element unsafe.Pointer) float64 {
	switch dt {
	case tensor.Bool:
		if *(*byte)(element) == 0 {
			return math.Inf(-1)
		}
		return 0
	case tensor.F16:
		return float64((*tensor.Float16)(element).Float32())
	case tensor.BF16:
		return float64((*tensor.BFloat16)(element).Float32())
	case tensor.F32:
		return float64(*(*float32)(element))
	}
	return *(*float64)(element)
}
