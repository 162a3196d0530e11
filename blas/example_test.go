package blas_test

import (
	"fmt"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/blas"
)

func Example() {
	blas64.Use(blas.Implementation{}) // once, before any other goroutine uses gonum

	a := mat.NewDense(100, 200, nil)
	a.Apply(func(i, j int, _ float64) float64 { return float64(i + j) }, a)
	var product mat.Dense
	product.Mul(a, a.T())
	fmt.Printf("%.0f\n", product.At(0, 1))
	// Output: 2666600
}
