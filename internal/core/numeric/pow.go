package numeric

import "math"

var ln2 = pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}

// Pow is math.Pow, whose error grows with y and with log x, to within an ulp.
func Pow(x, y float64) float64 {
	a := math.Abs(x)
	ordinary := a > 0 && a != 1 && a <= math.MaxFloat64 && math.Abs(y) <= math.MaxFloat64 && (x > 0 || y == math.Trunc(y))
	if !ordinary {
		return math.Pow(x, y)
	}
	const decisive = 0x1p70 // times any logarithm, this is out of range
	result := expOfPair(logPair(a).times(pair{high: min(max(y, -decisive), decisive)}))
	if x < 0 && y/2 != math.Trunc(y/2) {
		return -result
	}
	return result
}

// logPair returns log a to about 66 bits, from the series of 2 atanh((m-1)/(m+1)).
func logPair(a float64) pair {
	m, exponent := math.Frexp(a)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	below := sum(1, m)
	s := pair{high: (m - 1) / below.high}
	s.low = (math.FMA(-s.high, below.high, m-1) - s.high*below.low) / below.high
	square := s.times(s)
	rest := 0.0
	for _, c := range [...]float64{1. / 27, 1. / 25, 1. / 23, 1. / 21, 1. / 19, 1. / 17, 1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5} {
		rest = (rest + c) * square.high
	}
	third := pair{1.0 / 3, 0x1p-54 / 3}
	atanh := s.plus(s.times(square).times(third.plus(pair{high: rest})))
	return ln2.times(pair{high: float64(exponent)}).plus(pair{2 * atanh.high, 2 * atanh.low})
}

func expOfPair(z pair) float64 {
	if math.Abs(z.high) > 750 {
		return math.Exp(z.high)
	}
	n := math.RoundToEven(z.high * math.Log2E)
	whole := ln2.times(pair{high: n})
	r := sum(z.high-whole.high, z.low-whole.low)
	rest := 0.0
	for _, c := range [...]float64{
		1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
		1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6,
	} {
		rest = (rest + c) * r.high
	}
	return math.Ldexp(pair{high: 1}.plus(r.plus(r.times(r).times(sum(0.5, rest)))).high, int(n))
}
