package ops_test

import (
	"fmt"
	"log"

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
