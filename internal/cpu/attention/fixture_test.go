package attention

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	matrixunit "github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

var floatTypes = []tensor.DType{tensor.F16, tensor.BF16, tensor.F32, tensor.F64}

// An arrangement is how an operand lies in memory.
type arrangement int

const (
	dense    arrangement = iota
	permuted             // heads inside positions, with gaps between rows
	flipped              // transposed, and backwards along the positions
	arrangements
)

// An operand is an array that ends at a guard page. Its gaps hold NaN.
type operand struct {
	Array
	dt     tensor.DType
	shape  [4]int
	memory []byte
}

const gap = 0xff

func newOperand(t testing.TB, dt tensor.DType, shape [4]int, how arrangement) *operand {
	o, length, start := &operand{dt: dt, shape: shape}, 1, 0
	for _, axis := range [][4]int{dense: {3, 2, 1, 0}, permuted: {3, 1, 2, 0}, flipped: {2, 3, 1, 0}}[how] {
		if shape[axis] > 1 {
			o.Strides[axis] = length
		}
		if length *= max(shape[axis], 1); how == permuted && axis == 1 {
			length += 3
		}
	}
	if how == flipped {
		start, o.Strides[2] = max(shape[2]-1, 0), -o.Strides[2]
	}
	pages := guard.Pages(t, numeric.RoundUp(length*dt.Size(), 64<<10))
	o.memory = pages[len(pages)-length*dt.Size():]
	for i := range o.memory {
		o.memory[i] = gap
	}
	o.Data = unsafe.Pointer(&o.memory[start*dt.Size()])
	return o
}

func (o *operand) each(visit func(index [4]int)) {
	s := o.shape
	for i := range s[0] * s[1] * s[2] * s[3] {
		visit([4]int{i / (s[1] * s[2] * s[3]), i / (s[2] * s[3]) % s[1], i / s[3] % s[2], i % s[3]})
	}
}

// set stores a value. A bool stands for what it adds to a score: 0 or -Inf.
func (o *operand) set(i [4]int, value float64) {
	if p := o.at(o.dt.Size(), i[0], i[1], i[2], i[3]); o.dt == tensor.Bool {
		*(*bool)(p) = !math.IsInf(value, -1)
	} else {
		check.SetFloat(o.dt, p, value)
	}
}

func (o *operand) get(batch, head, row, column int) float64 {
	p := o.at(o.dt.Size(), batch, head, row, column)
	if o.dt == tensor.Bool {
		return hideIf(!*(*bool)(p))
	}
	return check.Float(o.dt, p)
}

type sizes struct{ batch, heads, keyHeads, queries, keys, depth, valueDepth int }

// A fixture is a problem with random operands.
type fixture struct {
	Problem
	q, k, v, mask, out *operand
}

func newFixture(t testing.TB, dt tensor.DType, s sizes, how arrangement) *fixture {
	random := rand.New(rand.NewPCG(uint64(s.queries), uint64(s.keys)))
	filled := func(shape ...int) *operand {
		o := newOperand(t, dt, [4]int(shape), how)
		o.each(func(i [4]int) { o.set(i, 4*random.Float64()-2) })
		return o
	}
	f := &fixture{
		q: filled(s.batch, s.heads, s.queries, s.depth), k: filled(s.batch, s.keyHeads, s.keys, s.depth),
		v: filled(s.batch, s.keyHeads, s.keys, s.valueDepth), out: newOperand(t, dt, [4]int{s.batch, s.heads, s.queries, s.valueDepth}, how),
	}
	f.Problem = Problem{
		Tier: isa.Best(), DType: dt, Batch: s.batch, Heads: s.heads, KeyHeads: s.keyHeads, Queries: s.queries, Keys: s.keys,
		Depth: s.depth, ValueDepth: s.valueDepth, Q: f.q.Array, K: f.k.Array, V: f.v.Array, Out: f.out.Array,
		Scale: 1 / math.Sqrt(float64(max(s.depth, 1))),
	}
	return f
}

// hideIf returns what a mask adds to a score.
func hideIf(hidden bool) float64 {
	if hidden {
		return math.Inf(-1)
	}
	return 0
}

func (f *fixture) setMask(t testing.TB, dt tensor.DType, shape [4]int, how arrangement, added func(index [4]int) float64) {
	f.mask = newOperand(t, dt, shape, how)
	f.mask.each(func(i [4]int) { f.mask.set(i, added(i)) })
	f.Mask, f.MaskType = f.mask.Array, dt
}

// formula returns one query's result, computed plainly in float64.
func (f *fixture) formula(batch, head, query int) []float64 {
	keyHead, keys := head/(f.Heads/f.KeyHeads), f.Keys
	if f.Causal {
		keys = max(0, keys-(f.Queries-1-query))
	}
	scores, maximum := make([]float64, keys), math.Inf(-1)
	for j := range scores {
		for x := range f.Depth {
			scores[j] += f.q.get(batch, head, query, x) * f.k.get(batch, keyHead, j, x) * f.Scale
		}
		if f.mask != nil {
			added := f.mask.get(batch, head, query, j)
			if scores[j] += added; math.IsInf(added, -1) {
				scores[j] = added
			}
		}
		maximum = max(maximum, scores[j])
	}
	result, sum := make([]float64, f.ValueDepth), 0.0
	if math.IsInf(maximum, -1) {
		return result
	}
	for j, score := range scores {
		if math.IsInf(score, -1) {
			continue
		}
		weight := math.Exp(score - maximum)
		sum += weight
		for x := range result {
			result[x] += weight * f.v.get(batch, keyHead, j, x)
		}
	}
	for x := range result {
		result[x] /= sum
	}
	return result
}

func (f *fixture) compare(batch, head, query int, want []float64) error {
	rounding := map[tensor.DType]float64{tensor.F16: 0x1p-11, tensor.BF16: 0x1p-8}[f.DType]
	slack := 4e-6
	if f.DType == tensor.F64 {
		slack = 2e-14
	}
	if f.Unit != nil { // it rounds the weights, and no value is greater than 2
		slack = rounding
	}
	for x, want := range want {
		got := f.out.get(batch, head, query, x)
		near := want != 0 && !math.IsInf(want, 0) && math.Abs(got-want) <= slack+rounding*math.Abs(want)
		if same := got == want || math.IsNaN(got) && math.IsNaN(want); !same && !near {
			return fmt.Errorf("%v, %v: out[%d, %d, %d, %d] = %v, want %v", f.Tier, f.DType, batch, head, query, x, got, want)
		}
	}
	return nil
}

// targets sets the problem to each tier in turn, and for bfloat16 to each matrix unit. It leaves it on the best tier.
func (f *fixture) targets(yield func() bool) {
	defer func() { f.Tier, f.Unit = isa.Best(), nil }()
	for _, f.Tier = range isa.Usable() {
		if !yield() {
			return
		}
	}
	for _, f.Unit = range matrixunit.All() {
		if f.Tier = f.Unit.Tier; f.DType != tensor.BF16 || !yield() {
			return
		}
	}
}

// verify runs the problem on every target, and wants the formula's results and nothing else written.
func (f *fixture) verify(t *testing.T) {
	t.Helper()
	rows, want := operand{shape: [4]int{f.Batch, f.Heads, f.Queries, 1}}, map[[4]int][]float64{}
	rows.each(func(i [4]int) { want[i] = f.formula(i[0], i[1], i[2]) })
	for range f.targets {
		f.Run()
		for i, row := range want {
			if err := f.compare(i[0], i[1], i[2], row); err != nil {
				t.Fatal(err)
			}
		}
		f.out.each(func(i [4]int) {
			size := f.DType.Size()
			for at := range size {
				*(*byte)(unsafe.Add(f.out.at(size, i[0], i[1], i[2], i[3]), at)) = gap
			}
		})
		for at, b := range f.out.memory {
			if b != gap {
				t.Fatalf("%v, %v: byte %d, between the results, was written", f.Tier, f.DType, at)
			}
		}
	}
}
