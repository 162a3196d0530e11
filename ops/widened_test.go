package ops_test

import (
	"errors"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func TestKernelsOptInToIntegersAndNilBounds(t *testing.T) {
	ints, floats, bools := check.Iota[int32](3), check.Iota[float32](3), tensor.Scalar(true)
	chosen := errors.New("the outside kernel ran")
	for _, c := range []struct {
		op           *dispatch.Op[opdef.ElementwiseParams]
		old, widened []*tensor.Tensor
	}{
		{opdef.And, []*tensor.Tensor{bools, bools}, []*tensor.Tensor{ints, ints}},
		{opdef.Not, []*tensor.Tensor{bools}, []*tensor.Tensor{ints}},
		{opdef.Pow, []*tensor.Tensor{floats, floats}, []*tensor.Tensor{ints, ints}},
		{opdef.Clip, []*tensor.Tensor{ints, ints, ints}, []*tensor.Tensor{ints, nil, ints}},
	} {
		k := dispatch.Kernel[opdef.ElementwiseParams]{
			Name: "outside", Platform: "cpu", Priority: 1000, Run: func(*dispatch.Call, *opdef.ElementwiseParams) error { return chosen },
		}
		older, newer := dispatch.NewRegistry(), dispatch.NewRegistry()
		dispatch.RegisterIn(older, c.op, k)
		check.Fails(t, check.ErrOf(ops.Call(c.op.Name(), c.old, nil, dispatch.Using(older))), chosen)
		check.OK(t, check.ErrOf(ops.Call(c.op.Name(), c.widened, nil, dispatch.Using(older))))

		if k.Types = (dispatch.Types{"T": tensor.IntTypes}); c.op == opdef.Clip {
			k.Extensions = []string{opdef.OmittedBound}
		}
		dispatch.RegisterIn(newer, c.op, k)
		check.Fails(t, check.ErrOf(ops.Call(c.op.Name(), c.widened, nil, dispatch.Using(newer))), chosen)
	}
}
