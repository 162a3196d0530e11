package dispatch_test

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

type scaleParams struct {
	Factor float64 `attr:"factor"`
}

var scaleOp = dispatch.Define(dispatch.Definition[scaleParams]{
	Name:    "example.Scale",
	Inputs:  []dispatch.Argument{{Name: "input", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "output", Type: "T"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.F64)},
	Check: func(c *dispatch.Check, _ *scaleParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func init() {
	dispatch.Register(scaleOp, dispatch.Kernel[scaleParams]{
		Name:     "reference",
		Platform: "cpu",
		Run: func(c *dispatch.Call, p *scaleParams) error {
			y := dispatch.Data[float64](c.Output(0))
			for i, x := range dispatch.Data[float64](c.Input(0)) {
				y[i] = p.Factor * x
			}
			return nil
		},
	})
}

func Scale(x *tensor.Tensor, factor float64, opts ...dispatch.Option) (*tensor.Tensor, error) {
	r := scaleOp.NewRequest()
	r.Params.Factor = factor
	r.Input(x)
	return r.Run(opts)
}

// A new op is a definition, a kernel and a function. This kernel takes only dense operands,
// so the dispatcher makes a dense copy of the reversed view for it.
func Example() {
	var s tensor.Scope
	defer s.Close()
	reversed := s.Track(tensor.Vector([]float64{1, 2, 3}).Flip())
	y := s.Track(Scale(reversed, 10))
	report, err := dispatch.Explain(scaleOp.Name(), []*tensor.Tensor{reversed}, map[string]any{"factor": 10})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(y, s.Err())
	fmt.Println(report.Kernel, report.Copies)
	// Output:
	// [30. 20. 10.] <nil>
	// reference [input is a strided view, and the kernel takes only dense operands (24 bytes)]
}
