package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func init() {
	define(scatter, tolerance{eitherZero: true, slack: scatterSlack}, "Scatter")
	define(putAlong, tolerance{eitherZero: true, slack: scatterSlack}, "PutAlong")
}

func scatter(g *generator) call {
	shape := g.shape(1)
	axis := g.IntN(len(shape))
	// The shape is nearly that of the updates. The input's axis is shorter, so that indices repeat, or longer.
	n := shape[axis]
	shape[axis] = pick(g, 1, 3, n/8, n, n, 2*n)
	indexShape := pick(g, nil, []int{n}, []int{n}, []int{n}, []int{n}, []int{n/3 + 1, 3})
	if len(shape) == tensor.MaxRank || g.wantsBadData() {
		indexShape = []int{max(n, 1)}
	}
	return g.withUpdates(g.lookup(shape, axis, indexShape), slices.Concat(shape[:axis], indexShape, shape[axis+1:]))
}

func putAlong(g *generator) call {
	shape := g.shape(1)
	axis, indexShape := g.IntN(len(shape)), slices.Clone(shape)
	shape[axis] = pick(g, 1, 3, shape[axis]/8, shape[axis], shape[axis], 2*shape[axis])
	return g.withUpdates(g.lookup(shape, axis, indexShape), indexShape)
}

// withUpdates finishes a call that has its input and indices.
func (g *generator) withUpdates(c call, updateShape []int) call {
	shape, combine := c.inputs[0].shape, "none"
	if tensor.RealTypes.Has(g.dtype) {
		combine = []string{"add", "none", "max", "add", "min"}[g.number%5]
	}
	c.attrs["combine"] = combine
	switch combine {
	case "none":
		c.inputs = append(c.inputs, g.payload(updateShape))
	case "add":
		c.inputs = []*array{g.data(shape, summands...), c.inputs[1], g.data(updateShape, summands...)}
	default:
		c.inputs = []*array{g.data(shape, ranked...), c.inputs[1], g.data(updateShape, ranked...)}
	}
	return c
}

// scatterSlack is the bound of a sum, in proportion to the same call on the magnitudes.
func scatterSlack(t *trial) []float64 {
	none := make([]float64, t.want[0].len())
	if t.attrs["combine"] != "add" {
		return none
	}
	x, wholeInput := finiteMagnitudes(t.inputs[0])
	updates, wholeUpdates := finiteMagnitudes(t.inputs[2])
	sums, err := runReference(t.op, callOf(t.attrs, x, t.inputs[1], updates), ops.Option{})
	if err != nil || wholeInput && wholeUpdates {
		return none
	}
	terms := t.inputs[1].len() + 1
	if t.inputs[0].dtype == tensor.F64 { // the reference kernel adds these one after another
		return scaled(sums[0].floats(), 2*float64(terms))
	}
	return scaled(sums[0].floats(), roundings(terms))
}

// finiteMagnitudes returns in float64 the magnitudes of the finite values of x, and whether all are small integers.
func finiteMagnitudes(x *array) (magnitudes *array, whole bool) {
	magnitudes, whole = newArray(tensor.F64, x.shape), true
	for i, v := range x.floats() {
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			magnitudes.setFloat(i, math.Abs(v))
			whole = whole && v == math.Trunc(v) && math.Abs(v) < 1<<8
		}
	}
	return magnitudes, whole
}
