package reduce_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var scanProblems = []problem{
	along(0, 1), along(1, 300, 3), along(1, 70, 16), along(1, 9, 67), along(1, 5, 512), along(1, 3, 2049), along(0, 70_001),
	along(0, 5, 300), along(0, 301, 35), along(0, 9001, 2), along(1, 3, 150, 9), along(0, 2101, 16), along(1, 3, 37, 80),
}

func TestCumSum(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(summable, tensor.F32, tensor.F16, tensor.I8, tensor.U8) {
			for _, p := range scanProblems {
				call{op: "CumSum"}.try(t, d, dt, p)
				call{op: "CumSum", src: shifted, inPlace: true}.try(t, d, dt, p)
			}
		}
		for _, p := range []problem{along(1, 4, 9, 5), along(1, 2, 8195), along(0, 301, 35), along(0, 301, 16)} {
			call{op: "CumSum"}.tryViews(t, d, tensor.F32, p)
			call{op: "CumSum"}.tryViews(t, d, tensor.I8, p)
		}
	})
}

// rowProblems lie on each side of the sizes at which a line needs a wider subgroup, a larger group, or chunks.
var rowProblems = []problem{
	along(0, 1), along(1, 300, 3), along(1, 301, 8), along(1, 35, 31), along(1, 9, 67), along(1, 9, 768), along(1, 5, 1025),
	along(1, 2, 8192), along(1, 3, 8193), along(1, 3, 32_769), along(1, 2, 53_248), along(1, 2, 53_249),
	along(1, 1501, 3), along(1, 301, 15), along(1, 203, 29),
}

var columnProblems = []problem{
	along(0, 5, 300), along(0, 301, 35), along(0, 1100, 33), along(0, 9001, 2), along(1, 3, 150, 9),
	along(0, 5, 1048), along(1, 3, 150, 24), along(0, 1100, 40), along(0, 9001, 8), along(0, 2500, 4),
}

func TestSoftmax(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			for _, p := range append(rowProblems, columnProblems...) {
				call{op: "Softmax"}.try(t, d, dt, p)
				call{op: "LogSoftmax", src: shifted, inPlace: true}.try(t, d, dt, p)
			}
		}
		for _, p := range []problem{along(1, 4, 9, 5), along(1, 3, 4501), along(0, 301, 35), along(1, 700, 7), along(0, 301, 16)} {
			call{op: "Softmax"}.tryViews(t, d, tensor.F32, p)
		}
	})
}

// Each of the extremeLines is one value, but for another at its end. In long ones whole chunks are -Inf.
func extremeLines(dt tensor.DType, length int) *tensor.Tensor {
	lines := [][2]float64{{math.Inf(-1), math.Inf(-1)}, {math.Inf(-1), -3}, {1, 0}, {0, 200}, {1, math.NaN()}, {1, math.Inf(1)}, {0, 0}, {-200, 0}}
	return generate(dt, []int{len(lines), length}, func(i int) float64 { return lines[i/length][(i%length+1)/length] })
}

func TestSoftmaxOfExtremes(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			for _, length := range []int{2, 100, 33_000, 54_000} {
				x := extremeLines(dt, length)
				if dt == tensor.F32 || length < 1000 {
					call{op: "LogSoftmax", axes: []int{1}}.verify(t, d, x)
				}
				call{op: "Softmax", axes: []int{1}}.verify(t, d, x)
				call{op: "Softmax", axes: []int{1}, src: transposed}.verify(t, d, x)
			}
		}
	})
}

func TestNorms(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F16) {
			for _, p := range rowProblems {
				call{op: "LayerNorm"}.try(t, d, dt, p)
				call{op: "RMSNorm", src: shifted, inPlace: true}.try(t, d, dt, p)
			}
		}
		for _, p := range []problem{along(1, 5, 9, 15), along(0, 3, 1, 7), along(1, 3, 4501)} {
			call{op: "LayerNorm"}.tryViews(t, d, tensor.F16, p)
		}
	})
}

func TestRowsThatALargeGroupHolds(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.SetOf(tensor.F16, tensor.BF16), tensor.F16) {
			for _, length := range []int{8193, 32_769, 53_248} {
				p := along(1, d.DeviceInfo().ComputeUnits, length)
				call{op: "LayerNorm"}.try(t, d, dt, p)
				if *sweep {
					call{op: "Softmax", src: shifted, inPlace: true}.try(t, d, dt, p)
				}
			}
		}
	})
}

// On a CPU the groups of a row take turns, so each of these also has to work out the summaries that it waits for.
func TestRowsThatSeveralGroupsHold(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		d = d.WithComputeUnits(32)
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			for _, p := range []problem{along(1, 3, 53_249), along(1, 2, 65_536), along(0, 151_937)} {
				call{op: "Softmax"}.try(t, d, dt, p)
				call{op: "LogSoftmax", src: shifted, inPlace: true}.try(t, d, dt, p)
				call{op: "LayerNorm", inPlace: true}.try(t, d, dt, p)
				call{op: "RMSNorm", src: shifted}.try(t, d, dt, p)
			}
			call{op: "Softmax", axes: []int{1}}.verify(t, d, extremeLines(dt, 54_000))
		}
		if *sweep { // the longest that they hold, and one that they do not
			for extra := range 2 {
				p := along(1, 2, d.DeviceInfo().ComputeUnits*8192+extra)
				call{op: "Softmax", inPlace: true}.try(t, d, tensor.F32, p)
				call{op: "LayerNorm"}.try(t, d, tensor.F32, p)
			}
		}
	})
}

// topProblems reach the rounds, the filter with and without a threshold, an overflowing pool, and merging.
var topProblems = []struct {
	problem
	k int
}{
	{along(0, 1), 1}, {along(1, 300, 3), 2}, {along(1, 9, 67), 67}, {along(0, 67, 35), 5}, {along(1, 3, 2048), 8},
	{along(1, 3, 150), 150}, {along(1, 3, 2049), 1}, {along(1, 3, 9001), 50}, {along(0, 2500, 3), 256}, {along(1, 2, 9001), 500},
	{along(0, 70_001), 7}, {along(1, 2, 4099), 1025}, {along(0, 19_001), 19_001},
}

func TestTopK(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.RealTypes, tensor.F32, tensor.I64) {
			for _, p := range topProblems {
				call{op: "TopK", k: p.k}.try(t, d, dt, p.problem)
			}
		}
		call{op: "TopK", k: 4}.tryViews(t, d, tensor.F32, along(1, 4, 9, 5))
		call{op: "TopK", k: 9}.tryViews(t, d, tensor.F32, along(1, 2, 2100, 2))
		call{op: "TopK", k: 1500}.tryViews(t, d, tensor.F32, along(1, 2, 2100))
	})
}

func TestTopKOfAwkwardOrders(t *testing.T) {
	specials := []float64{0, math.Inf(-1), math.Copysign(0, -1), -1, math.NaN(), math.Inf(1), -math.NaN()}
	orders := []func(i int) float64{
		func(int) float64 { return math.Inf(-1) },
		func(i int) float64 { return float64(i) },
		func(i int) float64 { return float64(-i) },
		func(i int) float64 { return specials[i%4] },
		func(i int) float64 { return specials[i%len(specials)] },
		func(i int) float64 { return float64(i % 1024 / 4) }, // a few work-items have all the best
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			for _, order := range orders {
				call{op: "TopK", axes: []int{0}, k: 30}.verify(t, d, generate(dt, []int{30}, order))
				for _, k := range []int{200, 400} {
					call{op: "TopK", axes: []int{0}, k: k}.verify(t, d, generate(dt, []int{20_000}, order))
				}
			}
		}
	})
}
