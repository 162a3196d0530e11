package sample

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
)

func TestSamples(t *testing.T) {
	floats, bytes := make([]float32, 70), make([]uint8, 20)
	for i := range floats {
		floats[i], bytes[i%len(bytes)] = float32(i*37%71-80), uint8(i)
	}
	for _, tier := range isa.Usable()[1:] {
		for n := 1; n <= len(floats); n++ {
			got, want := float32(2), 2*slices.Max(floats[:n])
			if scaledMax[tier](&got, &floats[0], n); got != want {
				t.Errorf("%v: scaledMax of %d is %v, want %v", tier, n, got, want)
			}
		}
		var got, want uint8
		for n := range 16 {
			if sumBytes[tier](&got, &bytes[0], 2, n); got != want {
				t.Errorf("%v: sumBytes of %d is %v, want %v", tier, n, got, want)
			}
			want += bytes[3+n]
		}
		for negate, want := range map[bool]float64{false: 123, true: -123} {
			got := 10.0
			if horner[tier](&[]float64{1, 2, 3}[0], 3, negate, &got); got != want {
				t.Errorf("%v: horner is %v, want %v", tier, got, want)
			}
		}
		pair := [2]int{0, 1}
		if fibonacci[tier](&pair, 10); pair != [2]int{55 - 1<<40, 89 * 3 & 0xff} {
			t.Errorf("%v: fibonacci leaves %v", tier, pair)
		}
	}
}
