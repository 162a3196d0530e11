package tensor_test

import (
	"fmt"
	"log"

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
