package opencl_test

import (
	"fmt"

	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

// Prefer takes any OpenCL device, even a CPU, which device.Best would pass over.
func Example() {
	y, err := ops.Neg(tensor.Vector([]int32{1, 2, 3}), ops.Prefer("opencl", "cpu"))
	defer y.Release()
	fmt.Println(y, err)
	// Output: [-1 -2 -3] <nil>
}
