package ops_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestCastIsAdvisedOnlyWhereItKeepsTheMeaning(t *testing.T) {
	x, z, mask, small := tensor.Vector([]float32{1}), tensor.Vector([]complex64{1i}), tensor.Vector([]bool{true}), tensor.Vector([]int16{0})
	for advised, errs := range map[bool][]error{
		true: {check.ErrOf(ops.Gather(x, small, 0)), check.ErrOf(ops.Sqrt(small)), check.ErrOf(ops.Add(x, small)), check.ErrOf(ops.Mean(mask))},
		false: {
			check.ErrOf(ops.Gather(x, mask, 0)), check.ErrOf(ops.Gather(x, x, 0)), check.ErrOf(ops.Abs(z)), check.ErrOf(ops.Cast(z, tensor.F32)),
			check.ErrOf(ops.Add(x, z)), check.ErrOf(ops.Not(x)), check.ErrOf(tensor.Values[float32](z)),
		},
	} {
		for _, err := range errs {
			check.Fails(t, err, tensor.ErrArgument)
			check.Equal(t, "whether there is advice in "+err.Error(), strings.Contains(err.Error(), "ops.Cast"), advised)
		}
	}
}
