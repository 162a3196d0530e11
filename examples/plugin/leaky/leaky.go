// Package leaky adds an op to Tenon, with kernels for the host, OpenCL and CUDA.
package leaky

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// Params are what a kernel is given besides its operands.
type Params struct {
	Slope float64 `attr:"slope"`
}

// Op is the definition, which any package can register more kernels against.
var Op = dispatch.Define(dispatch.Definition[Params]{
	Name:    "example.LeakyReLU",
	Inputs:  []dispatch.Argument{{Name: "input", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "output", Type: "T"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.F32, tensor.F64)},
	Check: func(c *dispatch.Check, p *Params) error {
		if !(p.Slope >= 0 && p.Slope <= 1) {
			return fmt.Errorf("slope is %v, want it in [0, 1]", p.Slope)
		}
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

// ReLU returns x·slope where x is negative, and x elsewhere. It takes the options of package ops.
func ReLU(x *tensor.Tensor, slope float64, opts ...dispatch.Option) (*tensor.Tensor, error) {
	r := Op.NewRequest()
	r.Params.Slope = slope
	r.Input(x)
	return r.Run(opts)
}

func init() {
	dispatch.Register(Op, dispatch.Kernel[Params]{
		Name:     "reference",
		Platform: "cpu",
		InPlace:  []string{"input"},
		Run: func(c *dispatch.Call, p *Params) error {
			if c.Input(0).DType() == tensor.F32 {
				onHost(c, float32(p.Slope))
			} else {
				onHost(c, p.Slope)
			}
			return nil
		},
	})
}

func onHost[T float32 | float64](c *dispatch.Call, slope T) {
	y := dispatch.Data[T](c.Output(0))
	for i, x := range dispatch.Data[T](c.Input(0)) {
		if x < 0 {
			x *= slope
		}
		y[i] = x
	}
}
