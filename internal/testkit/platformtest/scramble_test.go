package platformtest

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
)

// Scramble is an op such as a user would add, with PTX and OpenCL C of its own. It takes no offset views.
type scrambleParams struct {
	Rounds int `attr:"rounds"`
}

var scrambleOp = dispatch.Define(dispatch.Definition[scrambleParams]{
	Name:    "Scramble",
	Inputs:  []dispatch.Argument{{Name: "x", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "y", Type: "T"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.U32)},
	Check: func(c *dispatch.Check, _ *scrambleParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func init() {
	for platform, run := range map[string]func(*dispatch.Call, *scrambleParams) error{
		"cpu": scrambleOnHost, "cuda": scrambleOnDevice, "opencl": scrambleOnDevice, "sycl": scrambleOnDevice,
	} {
		dispatch.Register(scrambleOp, dispatch.Kernel[scrambleParams]{
			Name: "scramble", Platform: platform, InPlace: []string{"x"}, Run: run,
		})
	}
}

//nolint:unparam // it is a kernel
func scrambleOnHost(c *dispatch.Call, p *scrambleParams) error {
	copy(dispatch.Data[uint32](c.Output(0)), scrambled(dispatch.Data[uint32](c.Input(0)), p.Rounds))
	return nil
}

func scrambleOnDevice(c *dispatch.Call, p *scrambleParams) error {
	x, y := c.Input(0), c.Output(0)
	if x.Buffer() != y.Buffer() {
		if err := c.Stream().Driver().Copy(y.Buffer().Driver(), 0, x.Buffer().Driver(), 0, 4*x.Len()); err != nil {
			return err
		}
	}
	size := 1
	if x.Len()%64 == 0 { // two sizes only, because PoCL compiles again for each
		size = 64
	}
	return c.Launch(kernels, "scramble", driver.Grid{Groups: [3]int{x.Len() / size}, GroupSize: [3]int{size}}, y, uint32(p.Rounds))
}

func callScramble(x *tensor.Tensor, rounds uint32, opts ...ops.Option) (*tensor.Tensor, error) {
	r := scrambleOp.NewRequest()
	r.Params.Rounds = int(rounds)
	r.Input(x)
	return r.Run(opts)
}

// scramble changes x in place.
func scramble(s *device.Stream, x *tensor.Tensor, rounds uint32) error {
	return check.ErrOf(callScramble(x, rounds, ops.On(s), ops.Into(x)))
}
