package bench

import (
	"testing"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
)

// BenchmarkExtraMemory sets the memory that a layer works in against what a plain implementation would unfold.
func BenchmarkExtraMemory(b *testing.B) {
	floats := func(shape ...int) workload.Input { return workload.Input{DType: "float32", Shape: shape} }
	heads := floats(1, 1, 4096, 16)
	for _, c := range []struct {
		workload.Row
		unfolded int
	}{
		{workload.Row{Op: "Conv2D", Inputs: []workload.Input{floats(1, 32, 258, 258), floats(32, 32, 3, 3)}}, 4 * 32 * 9 * 256 * 256},
		{workload.Row{Op: "Attention", Inputs: []workload.Input{heads, heads, heads}}, 4 * 4096 * 4096},
	} {
		b.Run(c.Op, func(b *testing.B) {
			j, err := prepare(c.Row, device.Host())
			check(b, err)
			defer j.close()
			extra := workload.Allocated(func() { check(b, j.call()) })
			measure(b, j.device, j.call)
			b.ReportMetric(float64(extra), "extra-B")
			b.ReportMetric(float64(c.unfolded), "unfolded-B")
		})
	}
}
