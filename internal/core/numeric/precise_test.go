package numeric

import (
	"math"
	"testing"
)

// The wanted values in this file come from mpmath at 2,000 bits.

func TestSinAndCosNearTheirZeros(t *testing.T) {
	near := func(got, want float64) bool { return math.Abs(got-want) <= 0x1p-52*math.Abs(want) }
	for _, c := range []struct{ x, sin, cos float64 }{
		{3.141592653589793, 1.2246467991473532e-16, -1.0},
		{-1.5707963267948966, -1.0, 6.123233995736766e-17},
		{1.0, 0.8414709848078965, 0.5403023058681398},
		{355.0, -3.014435335948845e-05, -0.999999999545659},
		{91.106186954104, -1.2379612731767154e-18, -1.0},
		{1000000000.0, 0.5458434494486996, 0.8378871813639024},
		{1e+22, -0.8522008497671888, 0.523214785395139},
		{5.319372648326541e+255, 1.0, -4.687165924254628e-19},
		{1.7976931348623157e+308, 0.004961954789184062, -0.9999876894265599},
	} {
		if sin, cos := Sin(c.x), Cos(c.x); !near(sin, c.sin) || !near(cos, c.cos) {
			t.Errorf("Sin and Cos of %v are %v and %v, want %v and %v", c.x, sin, cos, c.sin, c.cos)
		}
	}
}

func TestPowRoundsWell(t *testing.T) {
	for _, c := range []struct{ x, y, want float64 }{
		{10, 22, 1e+22},
		{3, 33, 5559060566555523.0},
		{-7, -3, -0.0029154518950437317},
		{1e+300, 0.3, 9.999999999999924e+89},
		{1.0000001, 7000000000.0, 1.0141969717459648e+304},
		{0.75, 2461.5, 2.9060282957412695e-308},
		{1.41, -2000.25, 3.3455683818078665e-299},
		{5e-324, 0.25, 1.4908919308538355e-81},
		{0.5, 1074, 5e-324},
		{49, 0.5, 7.0},
		{1e-300, -1.027, 1.2589254117940916e+308},
		{2, 1024, math.Inf(1)}, {-0.5, 1e300, 0}, {-2, -1e300, 0}, {math.NaN(), 0, 1}, {-1, math.Inf(1), 1},
	} {
		if got := Pow(c.x, c.y); got != c.want {
			t.Errorf("Pow(%v, %v) = %v, want %v", c.x, c.y, got, c.want)
		}
	}
}

func TestGELUFarDownItsTail(t *testing.T) {
	near := func(got, want float64) bool { return math.Abs(got-want) <= 10*(math.Nextafter(want, 1)-want) }
	for _, c := range []struct{ x, erf, tanh float64 }{
		{-1.4, -0.11305932292727948, -0.1132919328388055},
		{-1.6, -0.08767886671929279, -0.0878630378556385},
		{-4.3, -3.672159352526479e-05, -1.547316730192029e-05},
		{-5.1, -8.661163776452767e-07, -1.154452163907134e-07},
		{-9.7, -1.4622683737458985e-21, -9.583371189369027e-35},
		{-15.3, -5.848932289972379e-52, -3.906386269708258e-121},
		{-20.9, -5.595451447972182e-96, -8.451582056968937e-297},
		{-21.3, -1.208999962534858e-99, -1.26335442077e-313},
		{-29.1, -5.2232835381441746e-185, 0},
		{-37.3, -3.060649577159178e-303, 0},
		{-38.1, -2.44064694e-316, 0},
	} {
		if erf, tanh := GELU(c.x), GELUTanh(c.x); !near(erf, c.erf) || !near(tanh, c.tanh) {
			t.Errorf("the forms of GELU(%v) are %v and %v, want %v and %v", c.x, erf, tanh, c.erf, c.tanh)
		}
	}
}
