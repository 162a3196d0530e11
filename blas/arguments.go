package blas

import (
	"math/bits"
	"unsafe"

	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/tensor"
)

type (
	float  interface{ float32 | float64 }
	scalar interface{ float | complex64 | complex128 }
)

// tier is a variable so that tests can try each.
var tier = isa.Best()

// arguments turns the arguments of a call whose sizes are positive into matrices, and notes whether to decline it.
// A declined call goes to gonum, so gonum alone decides how to panic.
type arguments[T scalar] struct{ declined bool }

func argumentsWith[T float](alpha T) arguments[T] {
	return arguments[T]{declined: alpha == 0 || tier == isa.Generic}
}

func (args *arguments[T]) require(condition bool) { args.declined = args.declined || !condition }

// matrix returns op(A), which is rows×cols.
func (args *arguments[T]) matrix(t blas.Transpose, rows, cols int, a []T, lda int) gemm.Matrix {
	m := gemm.Matrix{Data: unsafe.Pointer(unsafe.SliceData(a)), DType: tensor.DTypeOf[T](), Row: lda, Col: 1}
	if t != blas.NoTrans {
		args.require(t == blas.Trans || t == blas.ConjTrans)
		m, rows, cols = m.T(), cols, rows
	}
	overflow, lastRow := bits.Mul(uint(rows-1), uint(lda))
	args.require(lda >= cols && len(a) >= cols && overflow == 0 && lastRow <= uint(len(a)-cols))
	return m
}

// column returns a vector as an n×1 matrix. With a negative increment, it starts at the far end.
func (args *arguments[T]) column(n int, x []T, inc int) gemm.Matrix {
	m := args.matrix(blas.NoTrans, n, 1, x, numeric.Abs(inc))
	if inc < 0 && !args.declined {
		m = m.From(n-1, 0)
		m.Row = inc
	}
	return m
}

// is reports whether an option has the first of its two values.
func is[T scalar, O ~byte](args *arguments[T], option, first, second O) bool {
	args.require(option == first || option == second)
	return option == first
}
