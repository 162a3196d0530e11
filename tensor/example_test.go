package tensor_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

func ExampleFromSlice() {
	x, err := tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6.5}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", x)
	// Output:
	// float32[2 3] on cpu
	// [[1.  2.  3. ]
	//  [4.  5.  6.5]]
}

func ExampleScope() {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(tensor.FromSlice([]int32{1, 2, 3, 4, 5, 6}, 2, 3))
	columns := s.Track(x.Permute(1, 0))
	last := s.Track(columns.Select(0, -1))
	fmt.Println(last, s.Err())
	// Output: [3 6] <nil>
}

// A view shares memory with its tensor, and here with the slice that the tensor wraps.
func ExampleTensor_Narrow() {
	data := []int32{1, 2, 3, 4}
	middle, err := tensor.Vector(data).Narrow(0, 1, 2)
	if err != nil {
		log.Fatal(err)
	}
	data[1] = 7
	fmt.Println(middle)
	// Output: [7 3]
}

// Values copies the elements back from any device.
func ExampleTensor_To() {
	x, err := tensor.Vector([]float32{1.5, 2.5}).To(device.Best())
	if err != nil {
		log.Fatal(err)
	}
	defer x.Release()
	fmt.Println(tensor.Values[float32](x))
	// Output: [1.5 2.5] <nil>
}

func ExampleData() {
	x, err := tensor.Zeros(tensor.F16, 3)
	if err != nil {
		log.Fatal(err)
	}
	data, err := tensor.Data[tensor.Float16](x)
	if err != nil {
		log.Fatal(err)
	}
	data[2] = tensor.NewFloat16(0.5)
	fmt.Println(x, data[2].Float32())
	// Output: [0.  0.  0.5] 0.5
}
