package matconv_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/matconv"
)

// An op can work in place on part of a matrix.
func ExampleToTensor() {
	m := mat.NewDense(2, 3, []float64{1, 4, 9, 16, 25, 36})
	x, err := matconv.ToTensor(m.Slice(0, 2, 1, 3))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := ops.Sqrt(x, ops.Into(x)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.RawRowView(0), m.RawRowView(1))
	// Output: [1 2 3] [16 5 6]
}

func ExampleToDense() {
	x, err := tensor.FromSlice([]float64{2, 1, 1, 3}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	m, err := matconv.ToDense(x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", mat.Det(m))
	// Output: 5.0
}
