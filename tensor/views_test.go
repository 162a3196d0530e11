package tensor_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

func TestViews(t *testing.T) {
	x := check.Iota[int32](2, 3)
	for name, c := range map[string]struct {
		view   *tensor.Tensor
		shape  []int
		values []int32
	}{
		"Permute":     {check.Must(x.Permute(-1, 0)), []int{3, 2}, []int32{0, 3, 1, 4, 2, 5}},
		"Narrow":      {check.Must(x.Narrow(1, 1, 2)), []int{2, 2}, []int32{1, 2, 4, 5}},
		"empty":       {check.Must(x.Narrow(0, 2, 0)), []int{0, 3}, nil},
		"Select":      {check.Must(x.Select(1, -1)), []int{2}, []int32{2, 5}},
		"Step":        {check.Must(x.Step(1, 2)), []int{2, 2}, []int32{0, 2, 3, 5}},
		"a huge step": {check.Must(x.Step(0, math.MaxInt)), []int{1, 3}, []int32{0, 1, 2}},
		"Flip":        {check.Must(x.Flip(1)), []int{2, 3}, []int32{2, 1, 0, 5, 4, 3}},
		"Flip all":    {check.Must(x.Flip()), []int{2, 3}, []int32{5, 4, 3, 2, 1, 0}},
		"BroadcastTo": {check.Must(check.Must(x.Narrow(1, 2, 1)).BroadcastTo(2, 2, 2)), []int{2, 2, 2}, []int32{2, 2, 5, 5, 2, 2, 5, 5}},
		"Reshape":     {check.Must(x.Reshape(-1, 1, 2)), []int{3, 1, 2}, []int32{0, 1, 2, 3, 4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			check.Shape(t, c.view, c.shape...)
			check.Values(t, c.view, c.values...)
		})
	}
}

func randomView(r *rand.Rand, x *tensor.Tensor) *tensor.Tensor {
	for range r.IntN(5) {
		axis := r.IntN(x.Rank())
		switch start := r.IntN(x.Dim(axis)); r.IntN(4) {
		case 0:
			x = check.Must(x.Permute(r.Perm(x.Rank())...))
		case 1:
			x = check.Must(x.Narrow(axis, start, 1+r.IntN(x.Dim(axis)-start)))
		case 2:
			x = check.Must(x.Step(axis, 1+r.IntN(3)))
		default:
			x = check.Must(x.Flip(axis))
		}
	}
	return x
}

// The values of an iota are their own addresses, so a view with a shape exists if and only if they are affine in its index.
func TestReshapeIsAViewWheneverOneExists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	base := check.Iota[int32](4, 6, 2, 4)
	for range 3000 {
		x := randomView(r, base)
		values := check.Must(tensor.Values[int32](x))
		var shape []int
		for left := x.Len(); left > 1 && len(shape) < 7; {
			if dim := 1 + r.IntN(6); left%dim == 0 {
				shape, left = append(shape, dim), left/dim
			}
		}
		unknown := x.Len()
		for _, dim := range shape {
			unknown /= dim
		}
		reshaped, err := x.Reshape(append(slices.Clone(shape), -1)...)
		if exists := affine(values, append(shape, unknown)); exists != (err == nil) {
			t.Fatalf("%v to %v: a view exists: %v, but the error is %v", values, shape, exists, err)
		}
		if err == nil {
			check.Values(t, reshaped, values...)
		}
	}
}

func affine(values []int32, shape []int) bool {
	for position, value := range values {
		want, unit := values[0], 1
		for _, dim := range slices.Backward(shape) {
			if dim > 1 {
				want += int32(position/unit%dim) * (values[unit] - values[0])
			}
			unit *= dim
		}
		if value != want {
			return false
		}
	}
	return true
}

func TestOverlapIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	base := check.Iota[int32](5, 6, 7)
	shapes := []*tensor.Tensor{base, check.Must(base.Reshape(14, 15))}
	for range 5000 {
		a, b := randomView(r, shapes[r.IntN(2)]), randomView(r, shapes[r.IntN(2)])
		inA, inB := check.Must(tensor.Values[int32](a)), check.Must(tensor.Values[int32](b))
		want := slices.ContainsFunc(inA, func(v int32) bool { return slices.Contains(inB, v) })
		if got := view.Overlap((*view.Handle)(a).View(), (*view.Handle)(b).View()); got != want {
			t.Fatalf("Overlap of %v and %v is %v", inA, inB, got)
		}
	}
}
