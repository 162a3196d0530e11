package movement_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func random(dt tensor.DType, shape ...int) *tensor.Tensor {
	size := dt.Size() * numeric.Product(shape)
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return check.Must(tensor.FromBytes(dt, data, shape...))
}

func expectSame(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) || !bytes.Equal(check.Must(got.Bytes()), check.Must(want.Bytes())) {
		t.Errorf("%s differs from the reference", what)
	}
}

// The shapes here are just large enough to be cut into blocks, on the first axis or a later one.

func TestConcatAndSplitInBlocks(t *testing.T) {
	for _, c := range []struct {
		shape, sizes []int
		axis         int
	}{
		{[]int{5003, 0}, []int{3, 0, 1}, 1},
		{[]int{2, 2, 1100, 0}, []int{1, 2, 1}, 3},
		{[]int{3, 701, 0, 2}, []int{4, 1}, 2},
	} {
		var parts []*tensor.Tensor
		for _, c.shape[c.axis] = range c.sizes {
			parts = append(parts, check.Must(random(tensor.C128, c.shape...).Flip(0)))
		}
		want := check.Must(ops.Concat(parts, c.axis, ops.Kernel("reference")))
		expectSame(t, fmt.Sprint("Concat of ", c), check.Must(ops.Concat(parts, c.axis)), want)
		for i, part := range check.Must(ops.Split(want, c.axis, c.sizes)) {
			expectSame(t, fmt.Sprint("Split of ", c), part, parts[i])
		}
	}
}

func TestPadInBlocks(t *testing.T) {
	for _, c := range []struct{ shape, before, after []int }{
		{[]int{3001, 4}, []int{2, 1}, []int{3, 5}},
		{[]int{2, 40, 14, 8}, []int{1, 2, 1, 0}, []int{2, 0, 1, 3}},
		{[]int{2, 600, 2, 2}, []int{0, 1, 2, 0}, []int{1, 1, 1, 0}},
	} {
		x := check.Must(random(tensor.C128, c.shape...).Flip(1))
		for _, mode := range []string{"constant", "edge", "reflect"} {
			want := check.Must(ops.Pad(x, c.before, c.after, ops.Mode(mode), ops.Kernel("reference")))
			expectSame(t, fmt.Sprint(mode, " Pad of ", c), check.Must(ops.Pad(x, c.before, c.after, ops.Mode(mode))), want)
		}
	}
}
