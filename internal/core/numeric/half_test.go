package numeric

import (
	"math"
	"testing"
)

// Every finite value must round-trip, and the numbers around each midpoint must go to the right neighbour.
func TestEveryValueAndMidpoint(t *testing.T) {
	for name, format := range map[string]struct {
		widen    func(uint16) float32
		narrow   func(float64) uint16
		one, inf uint16
		least    float64
	}{
		"float16":  {F16To32, F16From64, 0x3c00, 0x7c00, 0x1p-24},
		"bfloat16": {BF16To32, BF16From64, 0x3f80, 0x7f80, 0x1p-133},
	} {
		value := func(h uint16) float64 { return float64(format.widen(h)) }
		if value(format.one) != 1 || value(1) != format.least || !math.IsInf(value(format.inf), 1) {
			t.Errorf("%s: 1, the least value or Inf is wrong", name)
		}
		for h := range format.inf {
			low, high := value(h), value(h+1)
			if h+1 == format.inf {
				high = 2*low - value(h-1)
			}
			middle := (low + high) / 2
			for v, want := range map[float64]uint16{low: h, math.Nextafter(middle, low): h, middle: h + h&1, math.Nextafter(middle, high): h + 1} {
				if got, negated := format.narrow(v), format.narrow(-v); got != want || negated != want|0x8000 {
					t.Fatalf("%s: ±%x gives %#x and %#x, want ±%#x", name, v, got, negated, want)
				}
			}
		}
		if format.narrow(1e300) != format.inf || !math.IsNaN(value(format.narrow(math.NaN()))) {
			t.Errorf("%s: overflow or NaN is wrong", name)
		}
	}
	lowPayload := math.Float32frombits(0x7f800001)
	if F16From32(lowPayload) <= 0x7c00 || BF16From32(lowPayload) <= 0x7f80 {
		t.Error("a NaN whose payload is all in its low bits became Inf")
	}
}
