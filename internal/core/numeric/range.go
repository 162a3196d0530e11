package numeric

import (
	"math"
	"math/bits"

	"golang.org/x/exp/constraints"
)

// IsFinite reports whether x is neither infinite nor NaN.
func IsFinite[T constraints.Float](x T) bool { return x*0 == 0 }

// Headroom returns a power of two such that no sum of n finite terms overflows if each is first divided by it.
func Headroom(n int) float64 { return math.Ldexp(2, bits.Len(uint(n))) }

// RestoreMean undoes a division by headroom. A mean of finite terms is within ±largest, even if rounding took it beyond.
func RestoreMean(mean, headroom, largest float64) float64 {
	if !IsFinite(mean) {
		return mean
	}
	return max(min(mean*headroom, largest), -largest)
}

// NormDivisor returns a power of two to divide a row by so that its squares stay in range, given its greatest magnitude.
// It also returns the epsilon that then gives the same norm.
func NormDivisor(greatest, epsilon float64) (divisor, scaledEpsilon float64) {
	_, exponent := math.Frexp(max(greatest, math.Sqrt(epsilon)))
	divisor = math.Ldexp(1, exponent-1)
	// A positive epsilon must stay positive, or a constant row would give 0/0.
	return divisor, max(epsilon/divisor/divisor, min(epsilon, 0x1p-1000))
}

// TwoSum returns a + b and its rounding error. The error is 0 where it would not be finite.
func TwoSum[T constraints.Integer | constraints.Float](a, b T) (sum, lost T) {
	sum = a + b
	fromB := sum - a
	if lost = (a - (sum - fromB)) + (b - fromB); lost*0 != 0 {
		lost = 0
	}
	return sum, lost
}

// Ldexp is math.Ldexp for an exponent that is a whole number of any size.
func Ldexp(fraction, exponent float64) float64 {
	const beyondRange = 1 << 12
	return math.Ldexp(fraction, int(max(min(exponent, beyondRange), -beyondRange)))
}
