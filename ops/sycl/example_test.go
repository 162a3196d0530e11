package sycl_test

import (
	"fmt"

	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
)

// Prefer takes any SYCL device, even a CPU, which device.Best would pass over.
func Example() {
	y, err := ops.Slice(tensor.Vector([]int32{1, 2, 3, 4}), []int{1}, []int{2}, ops.Prefer("sycl", "cpu"))
	defer y.Release()
	fmt.Println(y, err)
	// Output: [2 3] <nil>
}
