package numeric

import (
	"math"
	"math/bits"
)

// Sin is math.Sin, with a small relative error near its zeros too.
func Sin(x float64) float64 {
	if math.Abs(x) <= math.Pi/4 {
		return math.Sin(x)
	}
	return math.Copysign(1, x) * sineOfQuarters(math.Abs(x), 0)
}

// Cos is math.Cos, with a small relative error near its zeros too.
func Cos(x float64) float64 {
	if math.Abs(x) <= math.Pi/4 {
		return math.Cos(x)
	}
	return sineOfQuarters(math.Abs(x), 1)
}

// twoOverPi holds the bits of 2/π, from the 64 before the point on.
var twoOverPi = [...]uint64{
	0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
	0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
	0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
}

// sineOfQuarters returns sin(a + quarters·π/2) for a > π/4. It multiplies a, as an integer, by just those bits of 2/π
// that give neither whole turns nor less than matters.
func sineOfQuarters(a float64, quarters uint64) float64 {
	if math.IsNaN(a) || math.IsInf(a, 0) {
		return math.NaN()
	}
	mantissa, exponent := math.Float64bits(a)&(1<<52-1)|1<<52, int(math.Float64bits(a)>>52)-1075
	first := uint(exponent + 62)
	window := func(i uint) uint64 { return twoOverPi[first/64+i]<<(first%64) | twoOverPi[first/64+i+1]>>(64-first%64) }
	high, middle := bits.Mul64(mantissa, window(1))
	below, low := bits.Mul64(mantissa, window(2))
	middle, carry := bits.Add64(middle, below, 0)
	high += mantissa*window(0) + carry

	// The top two bits count quarter turns. Read as a signed fraction, the rest is the way from the nearest.
	quarters += (high + 1<<61) >> 62
	high, middle = high<<2|middle>>62, middle<<2|low>>62
	sign := 1.0
	if int64(high) < 0 {
		sign, high, middle = -1, ^high, ^middle
	}
	fraction := sum(float64(high>>11)*0x1p-53, float64(high<<53|middle>>11)*0x1p-117)
	r := sign * fraction.times(pair{math.Pi / 2, math.Pi/2 - 0x1.921fb54442d18p0}).high
	if quarters&1 == 0 {
		r = math.Sin(r)
	} else {
		r = math.Cos(r)
	}
	return float64(1-int(quarters&2)) * r
}

// Tan is math.Tan, with a small relative error near 0 and its other zeros and poles too.
func Tan(x float64) float64 { return Sin(x) / Cos(x) }

// Atan2 is math.Atan2, which loses the sign of y where y/x underflows.
func Atan2(y, x float64) float64 { return math.Copysign(math.Atan2(math.Abs(y), x), y) }

// Asin is math.Asin, with a small error near ±1 too.
func Asin(x float64) float64 { return Atan2(x, math.Sqrt(math.FMA(-x, x, 1))) }

// Acos is math.Acos, with a small relative error near 1 too.
func Acos(x float64) float64 { return Atan2(math.Sqrt(math.FMA(-x, x, 1)), x) }
