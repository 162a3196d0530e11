package numeric

// CeilDiv returns n/d rounded up, for n ≥ 0 and d > 0.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Abs returns the magnitude of n.
func Abs(n int) int { return max(n, -n) }
