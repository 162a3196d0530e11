package scalar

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
func GELU(x float64) float64 { return x * (0.5 * math.Erfc(-x/math.Sqrt2)) }

// GELUTanh returns x/2·(1 + tanh u), where u = √(2/π)·(x + 0.044715x³), as x·Sigmoid(2u), which does not cancel.
func GELUTanh(x float64) float64 {
	return x * Sigmoid(2*math.Sqrt2/math.SqrtPi*x*(1+0.044715*x*x))
}
