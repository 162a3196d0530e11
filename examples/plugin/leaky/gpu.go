package leaky

import (
	_ "embed" // the programs

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

var (
	//go:embed leaky.cl
	openCL string

	//go:embed leaky.ptx
	ptx string
)

// Registering for a platform does not link it: a program that wants GPUs imports ops/opencl or ops/cuda.
func init() {
	for _, platform := range []string{"opencl", "cuda", "sycl"} {
		dispatch.Register(Op, dispatch.Kernel[Params]{
			Name:     "example/leaky",
			Platform: platform,
			Types:    dispatch.Types{"T": tensor.SetOf(tensor.F32)}, // float64 falls back to the host
			InPlace:  []string{"input"},
			Run:      launch,
		})
	}
}

func launch(c *dispatch.Call, p *Params) error {
	x, y := c.Input(0), c.Output(0)
	size := min(256, c.Stream().Device().Info().MaxGroupSize)
	grid := driver.Grid{Groups: [3]int{(y.Len() + size - 1) / size}, GroupSize: [3]int{size}}
	// An operand is passed as the start of its buffer, so its offset goes with it.
	return c.Launch(driver.Source{Name: "leaky", OpenCL: openCL, PTX: ptx}, "leaky_relu", grid,
		y, int64(y.Offset()), x, int64(x.Offset()), int64(y.Len()), float32(p.Slope))
}
