package blas

import "gonum.org/v1/gonum/blas"

// These say which sizes repay the 0.15 µs that it takes to plan a product, and any copying: see BenchmarkSmall.
// They are false for a size that is not positive.

// anySize is set by tests, to try Tenon's routines where they do not repay.
var anySize bool

func repays(least int, enough bool) bool { return least > 0 && (enough || anySize) }

func products(m, n, k int) float64 { return float64(m) * float64(n) * float64(k) }

func gemmRepays(m, n, k int) bool {
	least := min(m, n, k)
	return repays(least, least >= 8 || products(m, n, k) >= 4096)
}

// gemvRepays asks for more than the others do, since gonum's own loops keep up with the caches.
func gemvRepays(tA blas.Transpose, m, n int) bool {
	return repays(min(m, n), m >= 128 && (n >= 512 || n >= 64 && tA == blas.NoTrans))
}

func syrkRepays(n, k int) bool {
	least := min(n, k)
	return repays(least, least >= 12 || least >= 4 && products(n, n, k) >= 16384)
}

// triangleRepays takes more from the right, where gonum's loops run along the triangle's short rows and not along B's.
func triangleRepays(s blas.Side, m, n int) bool {
	return repays(min(m, n), m >= 20 || s == blas.Right && min(m, n) >= 8)
}
