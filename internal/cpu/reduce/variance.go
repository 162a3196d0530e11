package reduce

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// variances gives the squared deviations of each line over the plan's epsilon, which for this op is the divisor.
var variances = Op{panel: (*worker).variance, short: 32, cost: 2}

// Var sets dst to the sum of the squared deviations from each line's mean, over a divisor. If that is NaN, x may be empty.
func Var(dst *Array, x *Input, divisor float64) {
	if math.IsNaN(divisor) {
		Mean.OfNothing(dst, x)
		return
	}
	variances.RunWeighted(dst, x, nil, nil, divisor)
}

// variance measures deviations from the mean as it was rounded, and corrects them for that rounding.
// Where the correction is most of the total, as it is in a constant line, it measures again from the corrected mean.
func (w *worker) variance() {
	sums, length := w.total(&simd.Sum).at(0), float64(w.length)
	var results unsafe.Pointer
	for round, again := 0, true; round < 2 && again; round++ {
		w.tile.Given[0] = sums
		deviations := w.deviations(prefetchNextSource)
		results, again = deviations.at(1), false
		for i := range w.panel.count {
			drift, total := w.get(deviations.at(0), i), w.get(results, i)
			correction := drift * (drift / length)
			if correction > total/2 {
				w.set(sums, i, w.get(sums, i)+drift)
				again = true
			}
			w.set(results, i, math.Abs(total-correction)/w.epsilon)
		}
	}
	if w.mayRedo() && !w.surelyFinite(results) {
		w.redoVariances(results)
	}
	w.writeResults(results, w.lane, w.output)
}

// redoVariances replaces the results that are not finite. Lines of float64 are each scaled by their own greatest magnitude.
func (w *worker) redoVariances(results unsafe.Pointer) {
	var redone, highest, lowest []float64
	if w.stored == tensor.F64 {
		highest, lowest = w.redoPanel(&Max, 1), w.redoPanel(&Min, 1)
		redone = highest
	} else {
		redone = w.redoPanel(w.op, 1)
	}
	for i := range redone {
		if numeric.IsFinite(w.get(results, i)) {
			continue
		}
		if highest != nil {
			divisor, _ := numeric.NormDivisor(max(highest[i], -lowest[i]), 0)
			r := w.newRedo(w.op, divisor)
			r.kept.narrowTo(i)
			r.data[result], r.kept.Offsets[result] = unsafe.Pointer(&redone[i]), 0
			r.runRedo()
			redone[i] = redone[i] * divisor * divisor
		}
		w.set(results, i, redone[i])
	}
}

// GroupNorm is LayerNorm over each group of the channels of x, which are its second axis. All its axes but the first are reduced.
func GroupNorm(dst *Array, x *Input, scale, bias *Array, groups int, epsilon float64) {
	g := grouping{x: *x, arrays: [...]Array{result: *dst, scales: *scale, biases: {}}, epsilon: epsilon}
	if g.x.Shape[1] /= groups; bias != nil {
		g.arrays[biases] = *bias
	}
	cost := costOf(numeric.Product(g.x.Shape[:x.Rank]), LayerNorm.cost*x.DType.Size())
	if groups >= parallel.Threads() && repaysThreads(costOf(groups, cost)) {
		own := g
		parallel.For(groups, partBytes/cost, own.run)
	} else {
		g.run(0, groups)
	}
}

// A grouping is a call of GroupNorm, with its operands narrowed to the first group.
type grouping struct {
	x       Input
	arrays  [biases + 1]Array
	epsilon float64
}

func (g *grouping) run(first, end int) {
	for group := first; group < end; group++ {
		own := *g
		bias := &own.arrays[biases]
		for _, a := range [...]*Array{&own.x.Array, &own.arrays[result], &own.arrays[scales], bias} {
			a.Data = unsafe.Add(a.Data, group*g.x.Shape[1]*a.Strides[1]*g.x.DType.Size())
		}
		if bias.Data == nil {
			bias = nil
		}
		LayerNorm.RunWeighted(&own.arrays[result], &own.x, &own.arrays[scales], bias, g.epsilon)
	}
}
