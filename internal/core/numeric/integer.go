package numeric

// CeilDiv returns n/d rounded up, for n ≥ 0 and d > 0.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Abs returns the magnitude of n.
func Abs(n int) int { return max(n, -n) }

// OneIf returns 1 if b is true, and otherwise 0. It compiles to no branch.
func OneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Product returns the product of dims, which for a shape is its number of elements.
func Product(dims []int) int {
	n := 1
	for _, dim := range dims {
		n *= dim
	}
	return n
}
