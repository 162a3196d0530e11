package opdef_test

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	dispatch.Register(opdef.Abs, dispatch.Kernel[opdef.ElementwiseParams]{
		Name:     "example/abs",
		Platform: "cpu",
		Priority: 1000,
		Types:    dispatch.Types{"T": tensor.SetOf(tensor.I16)},
		Run: func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
			fmt.Println("example/abs runs")
			y := dispatch.Data[int16](c.Output(0))
			for i, x := range dispatch.Data[int16](c.Input(0)) {
				y[i] = max(x, -x)
			}
			return nil
		},
	})
}

// A kernel with a priority of 1000 takes over from Tenon's own, for the dtypes that it names.
func Example() {
	fmt.Println(ops.Abs(tensor.Vector([]int16{-1, 2})))
	fmt.Println(ops.Abs(tensor.Vector([]int32{-3, 4})))
	// Output:
	// example/abs runs
	// [1 2] <nil>
	// [3 4] <nil>
}
