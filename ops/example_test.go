package ops_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func ExampleSlice() {
	x, err := tensor.FromSlice([]int32{1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, 3)
	if err != nil {
		log.Fatal(err)
	}
	y, err := ops.Slice(x, []int{1, 1}, []int{2, -1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y)
	// Output:
	// [[5 6]
	//  [8 9]]
}

func ExampleSum() {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(tensor.FromSlice([]float32{1, 3, 2, 6}, 2, 2))
	totals := s.Track(ops.Sum(x, ops.Axes(1), ops.KeepDims()))
	shares := s.Track(ops.Div(x, totals))
	if err := s.Err(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(shares)
	// Output:
	// [[0.25 0.75]
	//  [0.25 0.75]]
}

func ExampleInto() {
	data := []float32{1, 2, 3}
	x := tensor.Vector(data)
	if _, err := ops.Mul(x, tensor.Scalar[float32](10), ops.Into(x)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(data)
	// Output: [10 20 30]
}

func ExampleCall() {
	x := tensor.Vector([]float32{3, 9, 5})
	outputs, err := ops.Call("TopK", []*tensor.Tensor{x}, map[string]any{"axis": 0, "k": 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[0], outputs[1])
	// Output: [9. 5.] [1 2]
}

// A 2×2 filter of ones, moved in steps of 2, sums each quarter of an image.
func ExampleConv2D() {
	var s tensor.Scope
	defer s.Close()
	image := s.Track(tensor.FromSlice([]float32{1, 1, 2, 2, 1, 1, 2, 2, 3, 3, -4, -4, 3, 3, -4, -4}, 1, 1, 4, 4))
	filter := s.Track(ops.Fill(tensor.Scalar[float32](1), []int{1, 1, 2, 2}))
	y := s.Track(ops.Conv2D(image, filter, nil, ops.Strides(2, 2), ops.Activation("relu")))
	fmt.Println(s.Track(y.Reshape(2, 2)), s.Err())
	// Output:
	// [[ 4.  8.]
	//  [12.  0.]] <nil>
}

// A decoder writes each token into its cache in place, and attends to a view of the part that is filled.
func ExampleAttention() {
	cache, err := tensor.Zeros(tensor.F32, 1, 1, 100, 2)
	if err != nil {
		log.Fatal(err)
	}
	for step, values := range [][]float32{{2, 0}, {0, 4}} {
		var s tensor.Scope
		token := s.Track(tensor.FromSlice(values, 1, 1, 1, 2))
		s.Track(ops.SliceUpdate(cache, token, []int{0, 0, step, 0}, ops.Into(cache)))
		seen := s.Track(cache.Narrow(2, 0, step+1))
		fmt.Println(s.Track(ops.Attention(token, seen, seen, nil, ops.Scale(0))), s.Err()) // a scale of 0 gives the mean
		s.Close()
	}
	// Output:
	// [[[[2. 0.]]]] <nil>
	// [[[[1. 2.]]]] <nil>
}

// Explain needs no data. Print the report to see each kernel, and why it won or lost.
func ExampleExplain() {
	x, err := tensor.Spec(device.Host(), tensor.F16, 4096, 1024)
	if err != nil {
		log.Fatal(err)
	}
	report, err := ops.Explain("Sum", []*tensor.Tensor{x}, map[string]any{"axes": []int{1}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Device, report.Outputs[0].Shape(), report.Fallback, report.Copies)
	// Output: cpu [4096] false []
}
