package attention

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A problem describes a call.
type problem struct {
	dtype                       tensor.DType
	batch, keyHeads, gqaRatio   int
	queries, keys, depth, width int
	scale                       float64
	causal                      bool
	maskKind                    int
	maskShape                   [4]int
	layouts                     [5]layout // of the output, q, k, v and the mask
	splits                      int       // 0 leaves them to the plan

	// These replace random values, unless they are nil.
	q, k, v, mask func(index [4]int) float64
}

// A planner chooses the kernel, as [Engine.plan] does.
type planner func(Engine, *Call) (plan, error)

func engineOn(t testing.TB, d *gputest.Device) Engine {
	cores := d.Platform == "cuda" && slices.Contains(d.DeviceInfo().Features, "sm_80")
	return Engine{Queue: d.Queue, Scratch: d.Arena(t), TensorCores: cores, Hopper: slices.Contains(d.DeviceInfo().Features, gpu.HopperFeature)}
}

// A trial is a problem with its operands.
type trial struct {
	problem
	out, q, k, v, mask *array
}

func (p problem) prepare(t testing.TB, d *gputest.Device) (*trial, *Call) {
	r := rand.New(rand.NewPCG(uint64(p.queries), uint64(p.keys)))
	operand := func(n int, dt tensor.DType, value func([4]int) float64, shape ...int) *array {
		if value == nil {
			value = func([4]int) float64 { return r.NormFloat64() }
		}
		return newArray(t, d, dt, p.layouts[n], shape, value)
	}
	heads := p.keyHeads * p.gqaRatio
	x := &trial{
		problem: p,
		out:     operand(0, p.dtype, func([4]int) float64 { return 777 }, p.batch, heads, p.queries, p.width),
		q:       operand(1, p.dtype, p.q, p.batch, heads, p.queries, p.depth),
		k:       operand(2, p.dtype, p.k, p.batch, p.keyHeads, p.keys, p.depth),
		v:       operand(3, p.dtype, p.v, p.batch, p.keyHeads, p.keys, p.width),
	}
	c := &Call{Out: x.out.Operand, Q: x.q.Operand, K: x.k.Operand, V: x.v.Operand, Scale: p.scale, Causal: p.causal}
	if p.maskKind == maskNone {
		return x, c
	}
	dt, hidden, value := p.dtype, math.Inf(-1), p.mask
	if p.maskKind == maskBool {
		dt, hidden = tensor.Bool, 0
	}
	if value == nil {
		value = func(index [4]int) float64 {
			// Some rows are wholly masked, and some for the first blocks of keys.
			if r.IntN(3) == 0 || index[2]%7 == 2 || index[2]%7 == 3 && index[3] < 130 {
				return hidden
			}
			return 1 + r.Float64()
		}
	}
	x.mask = operand(4, dt, value, p.maskShape[:]...)
	c.Mask = x.mask.Operand
	return x, c
}

// verify runs p and compares it with the definition.
func (p problem) verify(t testing.TB, d *gputest.Device, choose planner) {
	t.Helper()
	x, c := p.prepare(t, d)
	e := engineOn(t, d)
	plan, err := choose(e, c)
	check.OK(t, err)
	if p.splits > 0 {
		plan.setSplits(c, p.splits)
	}
	fill(t, d, p, x.out, func() error {
		if p.splits == 0 && plan.oversized(c) {
			return e.inPieces(*c)
		}
		return e.run(c, &plan)
	})
	x.compare(t)
}

// fill reads back what run writes to out, which must be the same twice, and leave the gaps alone.
func fill(t testing.TB, d *gputest.Device, problem any, out *array, run func() error) {
	t.Helper()
	var results [2][]byte
	for i := range results {
		check.OK(t, run())
		results[i] = gputest.Download[byte](t, d, out.Memory, len(out.data))
	}
	if !bytes.Equal(results[0], results[1]) {
		t.Fatalf("%+v: two runs differ", problem)
	}
	out.data = results[0]
	out.each(func(index [4]int) { copy(out.element(index), "\xff\xff\xff\xff\xff\xff\xff\xff") })
	if slices.ContainsFunc(out.data, func(b byte) bool { return b != gap }) {
		t.Fatalf("%+v: wrote between the output's elements", problem)
	}
	out.data = results[1]
}

var tolerances = map[tensor.DType]float64{tensor.F16: 0x1p-10, tensor.BF16: 0x1p-7, tensor.F32: 0x1p-18, tensor.F64: 0x1p-46}

// compare checks every row of a small problem, and rows from all over a large one.
func (x *trial) compare(t testing.TB) {
	t.Helper()
	const budget = 4 << 20
	heads := x.keyHeads * x.gqaRatio
	rows := x.batch * heads * x.queries
	step := rows*x.keys*(x.depth+x.width)/budget | 1
	for n := rows - 1; n >= 0; n -= step {
		b, h, query := n/x.queries/heads, n/x.queries%heads, n%x.queries
		wants, sizes := make([]float64, x.width), make([]float64, x.width)
		for key, weight := range x.weights(b, h, query) {
			if weight == hiddenKey {
				continue
			}
			for column, value := range x.v.row(b, h/x.gqaRatio, key) {
				wants[column] += weight * value
				sizes[column] += math.Abs(weight * value)
			}
		}
		for column, want := range wants {
			// The allowance shrinks to nothing for a masked row, which must be exactly 0.
			got, size := x.out.at(b, h, query, column), sizes[column]
			if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > tolerances[x.dtype]*(size+min(size*1e6, 0.1)) {
				t.Fatalf("%+v: [%d %d %d %d] is %v, want %v", x.problem, b, h, query, column, got, want)
			}
		}
	}
}

// hiddenKey stands for the weight of a key that a query does not see.
const hiddenKey = -1

// weights returns the softmax of a row, or nothing if it is wholly masked.
func (x *trial) weights(b, h, query int) []float64 {
	seen := x.keys
	if x.causal {
		seen = max(query+x.keys-x.queries+1, 0)
	}
	scores, peak, total := make([]float64, seen), math.Inf(-1), 0.0
	q := x.q.row(b, h, query)
	for key := range scores {
		for i, value := range x.k.row(b, h/x.gqaRatio, key) {
			scores[key] += q[i] * value
		}
		scores[key] *= x.scale
		if x.maskKind != maskNone {
			if bias := x.mask.at(b, h, query, key); math.IsInf(bias, -1) || x.maskKind == maskBool && bias == 0 {
				scores[key] = math.Inf(-1)
			} else if x.maskKind == maskAdded {
				scores[key] += bias
			}
		}
		peak = max(peak, scores[key])
	}
	if math.IsInf(peak, -1) {
		return nil
	}
	for _, score := range scores {
		total += math.Exp(score - peak)
	}
	for key, score := range scores {
		if scores[key] = math.Exp(score-peak) / total; math.IsInf(score, -1) {
			scores[key] = hiddenKey
		}
	}
	return scores
}
