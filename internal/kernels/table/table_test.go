package table_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	gpuelementwise "github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/reference"
	"github.com/tenon/tenon/internal/kernels/table"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// That each op has its function in package ops is tested in internal/testkit/stress.
func TestEveryRowHasItsFormulas(t *testing.T) {
	for row := range table.Rows {
		if loops := simd.Find(row.Name, row.Result); loops == nil || loops.Types() != row.Types {
			t.Errorf("%s needs loops for %v in internal/simd/gen/cmd/elementwise/ops.go", row.Name, row.Types)
		}
		onGPU := row.Types &^ tensor.ComplexTypes // complex arithmetic runs on the host
		if op := gpuelementwise.Find(row.Name, row.Result); op == nil || op.DTypes&onGPU != onGPU {
			t.Errorf("%s needs formulas for %v in internal/gpu/elementwise/ops.go", row.Name, onGPU)
		}
		for _, dt := range row.Types.List() {
			inputs := slices.Repeat([]*tensor.Tensor{tensor.ScalarOf(dt, 1)}, len(row.Op.Inputs))
			if row.Op.Inputs[0] == "condition" {
				inputs[0] = tensor.Scalar(true)
			}
			if err := runReference(row, inputs); err != nil {
				t.Errorf("%s needs a formula for %v in internal/kernels/reference: %v", row.Name, dt, err)
			}
		}
	}
	for _, row := range table.Activations {
		if reference.Functions[row.Name] == nil || int32(gpu.ActivationNamed(row.Activation)) < 0 {
			t.Errorf("the activation %s needs to be in reference.Functions and in internal/gpu/epilogue.go", row.Activation)
		}
	}
}

// runReference turns the panic of a missing formula into an error.
func runReference(row *table.Row, inputs []*tensor.Tensor) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	return check.ErrOf(ops.Call(row.Op.Name, inputs, row.Attrs, ops.Kernel("reference")))
}

func TestFindGoesByParameters(t *testing.T) {
	check.Equal(t, "Erf's row", table.Find("Erf", &opdef.ElementwiseParams{}).Name, "Erf")
	check.Equal(t, "GELU's row", table.Find("GELU", &opdef.GELUParams{}).Name, "GELU")
	check.Equal(t, "the tanh form's row", table.Find("GELU", &opdef.GELUParams{Approximate: true}).Name, "GELUTanh")
	for _, to := range (tensor.AllTypes &^ tensor.ComplexTypes).List() {
		check.Equal(t, "the result of a cast", table.Find("Cast", &opdef.CastParams{To: to}).Result, to)
	}
	check.Equal(t, "whether Sum has a row", table.Find("Sum", &opdef.ReduceParams{}) != nil, false)
}
