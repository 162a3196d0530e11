package opstest_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

type scaleParams struct {
	Factor float64 `attr:"factor"`
}

// scale stands for an op of another module.
var scale = dispatch.Define(dispatch.Definition[scaleParams]{
	Name:    "Scale",
	Inputs:  []dispatch.Argument{{Name: "input", Type: "F"}},
	Outputs: []dispatch.Argument{{Name: "output", Type: "F"}},
	Types:   dispatch.Types{"F": tensor.SetOf(tensor.F32)},
	Check: func(c *dispatch.Check, _ *scaleParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func scaleKernel(name string, bias float32) dispatch.Kernel[scaleParams] {
	return dispatch.Kernel[scaleParams]{Name: name, Platform: "cpu", Run: func(c *dispatch.Call, p *scaleParams) error {
		for i, v := range dispatch.Data[float32](c.Input(0)) {
			dispatch.Data[float32](c.Output(0))[i] = v*float32(p.Factor) + bias
		}
		return nil
	}}
}

func init() { dispatch.Register(scale, scaleKernel("reference", 0)) }

func TestSamples(t *testing.T) {
	r := dispatch.NewRegistry()
	dispatch.RegisterIn(r, scale, scaleKernel("biased", 0.25))
	config := opstest.Config{Registry: r, Ops: []string{"Scale"}}
	check.Contains(t, fmt.Sprint(opstest.TestDevice(device.Host(), config)), "op Scale has kernels, but Config.Samples has no call")

	config.Samples = []opstest.Sample{{Op: "Scale", Inputs: []*tensor.Tensor{check.Iota[float32](3, 5)}, Attrs: map[string]any{"factor": 2}}}
	wantFault(t, device.Host(), config, "at [0 0] is 0.25")

	config.Samples[0].Absolute = 0.25
	check.OK(t, opstest.TestDevice(device.Host(), config))

	config.Samples[0].BadData = true
	wantFault(t, device.Host(), config, "said to be bad")

	config.Samples[0] = opstest.Sample{Op: "Scale", Inputs: config.Samples[0].Inputs}
	wantFault(t, device.Host(), config, "the reference kernel fails")
}

func TestEveryOpHasCases(t *testing.T) {
	for _, op := range dispatch.Ops() {
		if op.Name != scale.Name() {
			config := opstest.Config{Ops: []string{op.Name}, Kernels: []string{"reference"}, Cases: 1}
			check.OK(t, opstest.TestDevice(device.Host(), config))
		}
	}
}

func TestAConfigThatChecksNothingFails(t *testing.T) {
	declining := plant(opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
		Accepts: func(*dispatch.Call, *opdef.ElementwiseParams) error { return errors.New("never") },
		Run:     func(*dispatch.Call, *opdef.ElementwiseParams) error { return nil },
	})
	for phrase, config := range map[string]opstest.Config{
		`op "Ngate" is not defined`:    {Ops: []string{"Not", "Ngate"}},
		`has no kernel "cpu/mmx"`:      {Kernels: []string{"cpu/mmx"}},
		`calls op "Scael"`:             {Ops: []string{"Not"}, Samples: []opstest.Sample{{Op: "Scael"}}},
		"nothing to check":             {Ops: []string{"Exp"}, Types: tensor.IntTypes},
		"want op/dtype/number@kernel":  {Only: "Exp"},
		`has no case "Exp/int8/0@any"`: {Only: "Exp/int8/0@any"},
		"declined every call":          declining,
	} {
		check.Contains(t, fmt.Sprint(opstest.TestDevice(device.Host(), config)), phrase)
	}
}

func TestAKernelOfOtherDTypesNeedTakeNoSample(t *testing.T) {
	r := dispatch.NewRegistry()
	for _, dt := range []tensor.DType{tensor.I8, tensor.F64} {
		dispatch.RegisterIn(r, opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
			Name: dt.String(), Platform: "cpu", Types: dispatch.Types{"T": tensor.SetOf(dt)},
			Accepts: func(*dispatch.Call, *opdef.ElementwiseParams) error { return errors.New("never") },
			Run:     func(*dispatch.Call, *opdef.ElementwiseParams) error { return nil },
		})
	}
	err := opstest.TestDevice(device.Host(), opstest.Config{
		Registry: r, Ops: []string{"Neg"}, Types: tensor.SetOf(tensor.I8),
		Samples: []opstest.Sample{{Op: "Neg", Inputs: []*tensor.Tensor{check.Iota[int8](3)}}},
	})
	check.Equal(t, "the fault", fmt.Sprint(err), "Neg: kernel int8 declined every call; give it a Sample that it takes")
}

func TestEveryKernelAndDTypeIsReported(t *testing.T) {
	r := dispatch.NewRegistry()
	for _, name := range []string{"first", "second"} {
		dispatch.RegisterIn(r, opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
			Name: name, Platform: "cpu", Types: dispatch.Types{"T": tensor.SetOf(tensor.I8, tensor.F16)},
			Run: func(*dispatch.Call, *opdef.ElementwiseParams) error { return errors.New("broken") },
		})
	}
	err := opstest.TestDevice(device.Host(), opstest.Config{Registry: r, Ops: []string{"Neg"}, Cases: 3})
	check.Contains(t, fmt.Sprint(err), "int8/0@first", "int8/0@second", "float16/0@first", "float16/0@second", "fail too: [1 2]")
}

func TestAFailingDevice(t *testing.T) {
	d, drv := fake.New(t, fake.Bare)
	drv.FailAfter(5)
	err := opstest.TestDevice(d, opstest.Config{Ops: []string{"Not"}})
	check.Contains(t, fmt.Sprint(err), "@fallback", fake.ErrInjected.Error())
}

// The full check is in internal/testkit/conformance. This one links no driver, so it also runs under an emulator.
func TestHostKernels(t *testing.T) {
	check.OK(t, opstest.TestDevice(device.Host(), opstest.Config{Cases: opstest.Quick}))
}
