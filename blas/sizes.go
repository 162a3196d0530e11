package blas

import "gonum.org/v1/gonum/blas"

// Each function here reports whether a call is large enough for Tenon to beat gonum, after the 0.15 µs that it takes to plan
// a product, and any copying: see BenchmarkSmall. Each is false for a size that is not positive.

// anySize is set by tests, to run Tenon's routines on small calls too.
var anySize bool

func repays(least int, enough bool) bool { return least > 0 && (enough || anySize) }

func products(m, n, k int) float64 { return float64(m) * float64(n) * float64(k) }

func gemmRepays(m, n, k int) bool {
	least := min(m, n, k)
	return repays(least, least >= 8 || products(m, n, k) >= 4096)
}

// gemvRepays needs larger sizes than the others, since gonum's Gemv is as fast while the matrix is in the cache.
func gemvRepays(tA blas.Transpose, m, n int) bool {
	return repays(min(m, n), m >= 128 && (n >= 512 || n >= 64 && tA == blas.NoTrans))
}

func syrkRepays(n, k int) bool {
	least := min(n, k)
	return repays(least, least >= 12 || least >= 4 && products(n, n, k) >= 16384)
}

// triangleRepays accepts smaller sizes when A is on the right, because gonum's inner loops then run along A's short rows.
func triangleRepays(s blas.Side, m, n int) bool {
	return repays(min(m, n), m >= 20 || s == blas.Right && min(m, n) >= 8)
}
