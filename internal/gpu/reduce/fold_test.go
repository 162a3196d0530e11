package reduce_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// foldProblems reach each kernel, with one chunk and with several.
var foldProblems = []problem{
	// Small calls.
	along(0, 1), along(1, 5, 1), along(1, 3, 37), along(0, 37, 3), along(1, 2, 300, 5), along(0, 4099),
	// Rows.
	along(1, 65, 513), along(1, 33, 1024), along(1, 3, 16385), along(0, 140_003),
	// Slabs: short rows, narrow columns, and small blocks.
	along(1, 11_001, 3), along(1, 4100, 8), along(1, 331, 101), along(0, 11_003, 3), along(1, 3, 2051, 7), along(1, 2201, 5, 3),
	// Columns.
	along(0, 3, 11_008), along(0, 65, 513), along(0, 515, 64), along(1, 3, 131, 87),
}

var severalAxes = []problem{
	{nil, nil},
	{[]int{7, 5, 3}, []int{0, 1, 2}},
	{[]int{7, 5, 3}, []int{0, 2}},
	{[]int{19, 6, 17, 18}, []int{0, 2, 3}},
	{[]int{9, 70, 3, 19}, []int{1, 3}},
	{[]int{2, 3, 2, 3, 2, 3, 2, 3}, []int{0, 2, 4, 6}},
}

var summable = tensor.RealTypes | tensor.SetOf(tensor.Bool)

// Min shares the kernels of Max, Mean those of Sum, and ArgMin those of ArgMax.
var foldTests = []struct {
	op    string
	all   tensor.TypeSet
	usual []tensor.DType
}{
	{"Sum", summable, []tensor.DType{tensor.F32, tensor.BF16, tensor.I8, tensor.U8, tensor.Bool}},
	{"Mean", tensor.FloatTypes, []tensor.DType{tensor.BF16}},
	{"Prod", summable, []tensor.DType{tensor.I32}},
	{"Max", tensor.RealTypes, []tensor.DType{tensor.I8}},
	{"Min", tensor.RealTypes, []tensor.DType{tensor.U8}},
	{"ArgMax", tensor.RealTypes, []tensor.DType{tensor.F32}},
	{"ArgMin", tensor.RealTypes, []tensor.DType{tensor.F32}},
}

func TestFolds(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, test := range foldTests {
			for _, dt := range dtypes(test.all, test.usual...) {
				for i, p := range foldProblems {
					call{op: test.op, src: layout(i+int(dt)) & shifted}.try(t, d, dt, p)
				}
				for _, p := range severalAxes {
					if test.op != "ArgMax" && test.op != "ArgMin" {
						call{op: test.op}.try(t, d, dt, p)
					}
				}
			}
		}
	})
}

func TestFoldsOfViews(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, p := range []problem{along(1, 4, 9, 5), along(1, 65, 513), along(0, 65, 513), along(1, 2201, 5, 3)} {
			call{op: "ArgMin"}.tryViews(t, d, tensor.F32, p)
			call{op: "Max"}.tryViews(t, d, tensor.I8, p)
		}
		call{op: "Sum"}.tryViews(t, d, tensor.F32, severalAxes[3])
	})
}

func TestFoldsOfNothing(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, op := range []string{"Sum", "Prod", "Mean"} {
			for _, dt := range tensor.FloatTypes.List() {
				call{op: op, dst: stepped}.try(t, d, dt, along(1, 3, 0, 2))
			}
		}
		call{op: "Prod"}.try(t, d, tensor.I16, along(0, 0))
	})
}

// Each line has its mark one place later than the line before, and again further on.
func TestNaNsAndTies(t *testing.T) {
	type marking struct{ mark, rest float64 }
	markings := []marking{{math.NaN(), 1}, {math.NaN(), math.Inf(1)}, {5, 1}, {math.Inf(-1), math.Inf(-1)}, {0, math.Copysign(0, -1)}}
	verify := func(t *testing.T, d *gputest.Device, dt tensor.DType, lines, length int, layouts ...layout) {
		for _, m := range markings {
			x := generate(dt, []int{lines, length}, func(i int) float64 {
				if place, first := i%length, i/length*(length/lines+1)%length; place == first || place == 2*first+3 {
					return m.mark
				}
				return m.rest
			})
			for _, op := range []string{"Max", "Min", "ArgMax", "ArgMin"} {
				for _, l := range layouts {
					call{op: op, axes: []int{1}, src: l}.verify(t, d, x)
				}
			}
		}
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for length := 1; length <= 70; length++ {
			verify(t, d, tensor.F32, length+1, length, dense)
		}
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			verify(t, d, dt, 470, 70, dense, transposed)
			verify(t, d, dt, 3, 11_003, dense, transposed)
		}
	})
}
