package reduce_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var (
	folds      = []string{"Sum", "Prod", "Max", "Min", "Mean"}
	axisOps    = []string{"ArgMax", "ArgMin", "CumSum", "TopK", "Softmax", "LogSoftmax"}
	norms      = []string{"LayerNorm", "RMSNorm"}
	allOps     = slices.Concat(folds, axisOps, norms)
	floatsOnly = slices.Concat(norms, []string{"Mean", "Softmax", "LogSoftmax"})
	selections = []string{"Max", "Min", "ArgMax", "ArgMin", "TopK"}
)

func dtypesOf(op string) []tensor.DType {
	if slices.Contains(floatsOnly, op) {
		return tensor.FloatTypes.List()
	}
	if !slices.Contains(selections, op) {
		return append(tensor.RealTypes.List(), tensor.Bool)
	}
	return tensor.RealTypes.List()
}

// A call is an op with its arguments.
type call struct {
	op     string
	inputs []*tensor.Tensor
	attrs  map[string]any
}

func (c call) String() string {
	x := c.inputs[0]
	return fmt.Sprintf("%s %v of %v %v", c.op, c.attrs, x.DType(), x.Shape())
}

func (c call) run(tier isa.Tier, into ...*tensor.Tensor) []*tensor.Tensor {
	options := []ops.Option{ops.Kernel("cpu/" + tier.String())}
	if into != nil {
		options = append(options, ops.Into(into...))
	}
	return check.Must(ops.Call(c.op, c.inputs, c.attrs, options...))
}

func (c call) reference() []*tensor.Tensor {
	return check.Must(ops.Call(c.op, c.inputs, c.attrs, ops.Kernel("reference")))
}

// newCall returns a call of op over some axes of random values. An op of one axis takes the first, and a norm
// everything from there on.
func newCall(random *rand.Rand, op string, dt tensor.DType, shape, axes []int) call {
	c := call{op, []*tensor.Tensor{randomInput(random, op, dt, shape)}, map[string]any{}}
	switch {
	case slices.Contains(folds, op):
		c.attrs["axes"], c.attrs["keepdims"] = axes, random.IntN(2) == 0
	case slices.Contains(norms, op):
		c.attrs["epsilon"] = 1e-3
		for len(c.inputs) < 2 || len(c.inputs) < 3 && op == "LayerNorm" && random.IntN(3) > 0 {
			c.inputs = append(c.inputs, randomInput(random, "weights", dt, shape[axes[0]:]))
		}
	default:
		if c.attrs["axis"] = axes[0]; op == "TopK" {
			c.attrs["k"] = int(math.Round(math.Pow(float64(shape[axes[0]]), random.Float64())))
		}
	}
	return c
}

// randomInput returns values that make op's exact result representable, or nearly so.
func randomInput(random *rand.Rand, op string, dt tensor.DType, shape []int) *tensor.Tensor {
	n := check.Must(tensor.Zeros(tensor.Bool, shape...)).Len()
	if !tensor.FloatTypes.Has(dt) {
		values, spread := make([]int64, n), []int{0, 58}[random.IntN(2)]
		for i := range values {
			if values[i] = int64(random.Uint64()) >> spread; op == "Prod" {
				values[i] |= 1
			}
		}
		return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt))
	}
	values, specials := make([]float64, n), slices.Contains(selections, op) && random.IntN(2) == 0
	for i := range values {
		values[i] = math.Round(random.NormFloat64()*16) / 8
		switch {
		case op == "Prod":
			if values[i] = math.Copysign(1, values[i]); random.IntN(n) < 8 {
				values[i] *= 1.5
			}
		case specials && random.IntN(n) < 8:
			values[i] = []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1)}[random.IntN(4)]
		}
	}
	if dt != tensor.F16 && n > 1 && random.IntN(3) == 0 {
		forceRedos(random, op, dt, values)
	}
	return fromFloats(dt, values, shape...)
}

// forceRedos scales values so that the totals of some lines overflow or underflow.
func forceRedos(random *rand.Rand, op string, dt tensor.DType, values []float64) {
	top := 127
	if dt == tensor.F64 {
		top = 1023
	}
	for i, v := range values {
		switch rare := random.IntN(len(values)) < 8; {
		case op == "Sum" || op == "Mean":
			values[i] = math.Ldexp(v, top-4)
		case op == "Prod" && rare:
			values[i] = math.Ldexp(v, pick(random, -top, top)*3/4)
		case slices.Contains(norms, op) && rare:
			values[i] = math.Ldexp(v, top/2+4)
		}
	}
}

func fromFloats(dt tensor.DType, values []float64, shape ...int) *tensor.Tensor {
	return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt))
}

func floatsOf(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](check.Must(ops.Cast(x, tensor.F64))))
}

// randomView returns a view of a shape with its axes in any order, some stepped, flipped or cut from longer ones,
// and the zeros that it is a view of.
func randomView(random *rand.Rand, dt tensor.DType, shape []int) (view, whole *tensor.Tensor) {
	order, steps, padded := random.Perm(len(shape)), make([]int, len(shape)), make([]int, len(shape))
	if random.IntN(2) == 0 {
		slices.Sort(order)
	}
	for axis, dim := range shape {
		steps[axis] = 1 + random.IntN(5)/4
		padded[order[axis]] = dim*steps[axis] + random.IntN(2)
	}
	whole = check.Must(tensor.Zeros(dt, padded...))
	view = check.Must(whole.Permute(order...))
	for axis, dim := range shape {
		if view = check.Must(check.Must(view.Step(axis, steps[axis])).Narrow(axis, 0, dim)); random.IntN(5) == 0 {
			view = check.Must(view.Flip(axis))
		}
	}
	return view, whole
}

// scattered returns x in a random view. Now and then it repeats one slice of x instead.
func scattered(random *rand.Rand, x *tensor.Tensor, mayRepeat bool) *tensor.Tensor {
	view, _ := randomView(random, x.DType(), x.Shape())
	check.Must(ops.Copy(x, ops.Into(view)))
	if mayRepeat && random.IntN(8) == 0 {
		return check.Must(check.Must(view.Narrow(random.IntN(x.Rank()), 0, 1)).BroadcastTo(x.Shape()...))
	}
	return view
}

// compare wants c's outputs to be the reference's, to within rounding.
func (c call) compare(t *testing.T, tier isa.Tier, got, want []*tensor.Tensor) {
	t.Helper()
	for i := range want {
		dt := want[i].DType()
		if tensor.IntTypes.Has(dt) {
			if !slices.Equal(check.Must(got[i].Bytes()), check.Must(want[i].Bytes())) {
				t.Fatalf("%v on %v: output %d is %v, want %v", c, tier, i, got[i], want[i])
			}
			continue
		}
		tolerance := map[tensor.DType]float64{tensor.F16: 1e-3, tensor.BF16: 8e-3, tensor.F32: 4e-6, tensor.F64: 1e-14}[dt]
		threshold := map[string]float64{"LayerNorm": 4, "LogSoftmax": 1}[c.op]
		if dt == tensor.F16 {
			threshold = max(threshold, 0x1p-14)
		}
		wanted := floatsOf(want[i])
		for at, g := range floatsOf(got[i]) {
			w := wanted[at]
			near := !math.IsInf(w, 0) && math.Abs(g-w) <= tolerance*max(math.Abs(w), threshold)
			if !near && g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
				t.Fatalf("%v on %v: element %d is %v, want %v", c, tier, at, g, w)
			}
		}
	}
}

// check compares c on every tier with the reference.
func (c call) check(t *testing.T) {
	t.Helper()
	want := c.reference()
	for _, tier := range isa.Usable() {
		c.compare(t, tier, c.run(tier), want)
	}
}
