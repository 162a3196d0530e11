package numeric

import "math"

// Remainder is NumPy's %: what is left of a after FloorDiv, which has the sign of b.
func Remainder(a, b float64) float64 {
	switch rest := math.Mod(a, b); {
	case rest == 0:
		return math.Copysign(0, b)
	case rest < 0 != (b < 0):
		return rest + b
	default:
		return rest
	}
}

// FloorDiv is NumPy's //: the exact quotient, rounded down. So 1 // 0.1 is 9, although 1 / 0.1 rounds to 10.
func FloorDiv(a, b float64) float64 {
	quotient := a / b
	switch whole := math.Floor(quotient); {
	case math.Abs(a) < math.Abs(b) && a != 0 && math.Signbit(quotient):
		return -1
	case math.Abs(a) < math.Abs(b):
		return 0 * quotient
	case math.IsInf(a, 0) && b != 0:
		return math.NaN()
	case !IsFinite(whole):
		return whole
	default:
		return whole + math.Floor(math.FMA(-whole, b, a)/b)
	}
}
