package numeric

import "math"

// Exp is math.Exp, which on amd64 overflows a little early.
func Exp(x float64) float64 {
	if x > 700 {
		return math.Exp(x-64) * 6.2351490808116168829e27 // e⁶⁴
	}
	return math.Exp(x)
}

// Log is math.Log, which on amd64 is wrong for subnormals.
func Log(x float64) float64 {
	if x > 0 && x < 0x1p-1022 {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

// Sigmoid returns 1/(1+e⁻ˣ), with a small relative error in the lower tail too.
func Sigmoid(x float64) float64 {
	if x < 0 {
		e := Exp(x)
		return e / (1 + e)
	}
	return 1 / (1 + Exp(-x))
}

// SiLU returns x·Sigmoid(x).
func SiLU(x float64) float64 {
	if x < -700 {
		// The sigmoid is subnormal here before the product is.
		root := Exp(x / 2)
		return x * root * root
	}
	return x * Sigmoid(x)
}

// GELU returns x·Φ(x). The complementary error function keeps the lower tail from cancelling.
func GELU(x float64) float64 {
	if x > -1.5 || !(x > -40) {
		return 0.5 * x * math.Erfc(-x/math.Sqrt2)
	}
	if x < -37 {
		// Here erfc becomes subnormal before the result does, so this sums the series -φ(x)·(1 - 1/x² + 3/x⁴ - 15/x⁶ + …).
		square, series := pair{x, 0}.times(pair{x, 0}), 1.0
		for odd := 13.0; odd > 0; odd -= 2 {
			series = 1 - odd/square.high*series
		}
		root := Exp(-square.high / 4)
		return -1 / (math.Sqrt2 * math.SqrtPi) * series * (1 - square.low/2) * root * root
	}
	// Out here, erfc(z) magnifies an error in z by about 2z, so what rounding took from z is put back.
	z := pair{-x, 0}.times(pair{math.Sqrt2 / 2, math.Sqrt2/2 - 0x1.6a09e667f3bcdp-1})
	return 0.5 * x * (1 - 2*z.high*z.low) * math.Erfc(z.high)
}

// GELUTanh returns x/2·(1 + tanh u), where u = √(2/π)·(x + 0.044715x³), as x·Sigmoid(2u), which does not cancel.
func GELUTanh(x float64) float64 {
	const linear = 2 * math.Sqrt2 / math.SqrtPi
	const cubic = 0.044715 * linear
	if x > -1.5 || !(x > -40) {
		return x * Sigmoid(x*(linear+cubic*x*x))
	}
	// The exponent is large out here, so it is kept to twice the precision.
	larger, smaller := pair{x, 0}.times(pair{x, 0}).times(pair{cubic, cubic - 0x1.2444f2a4d8b4bp-4}), pair{linear, linear - 0x1.9884533d43651p+0}
	if larger.high < linear {
		larger, smaller = smaller, larger
	}
	z := larger.plus(smaller).times(pair{x, 0})
	root := Exp(z.high / 2) // the sigmoid is subnormal before the product is
	return x * (1 + z.low) / (1 + root*root) * root * root
}
