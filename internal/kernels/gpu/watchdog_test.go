package gpu_test

import (
	"bytes"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A longCall is an op, and the shapes of its inputs.
type longCall struct {
	op     string
	shapes [][]int
	attrs  map[string]any
}

func (c longCall) inputs(input func(shape []int) *tensor.Tensor) (inputs []*tensor.Tensor) {
	for _, shape := range c.shapes {
		inputs = append(inputs, input(shape))
	}
	return inputs
}

func TestAWatchdogChangesNoBit(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		types, n := tensor.SetOf(tensor.F32), 3
		if d.Info().Kind == driver.GPU { // it takes more groups than there are compute units
			types, n = tensor.FloatTypes, 3*d.Info().ComputeUnits/2
		}
		for _, dt := range types.List() {
			input := func(shape []int) *tensor.Tensor {
				return check.Must(ops.Mul(smallIntegers(d, dt, 0, shape...), tensor.ScalarOf(dt, 0.3)))
			}
			for _, c := range []longCall{
				{op: "MatMul", shapes: [][]int{{n, 70, 33}, {n, 33, 70}}},
				{op: "MatMul", shapes: [][]int{{2, 5001}, {5001, 200 * n}}},
				{op: "Linear", shapes: [][]int{{9, 256}, {8 * n, 256}}},
				{op: "Conv2D", shapes: [][]int{{n, 16, 18, 18}, {16, 16, 3, 3}}},
				{op: "Conv2D", shapes: [][]int{{n, 1, 66, 66}, {2, 1, 3, 3}}},
				{op: "Attention", shapes: [][]int{{n, 2, 70, 32}, {n, 2, 70, 32}, {n, 2, 70, 32}}, attrs: map[string]any{"causal": true}},
				{op: "Exp", shapes: [][]int{{n, 1001}}},
			} {
				inputs := c.inputs(input)
				restore := gpu.ForceWatchdog(1 << 12)
				kernel := ops.Kernel(check.Must(ops.Explain(c.op, inputs, c.attrs)).Kernel) // not a vendor's library
				run := func() []byte { return check.Must(check.Must(ops.Call(c.op, inputs, c.attrs, kernel))[0].Bytes()) }
				divided := run()
				restore()
				if !bytes.Equal(divided, run()) {
					t.Errorf("%v in %v has other bits under a watchdog", c, dt)
				}
			}
		}
	})
}

func TestOnlyAWatchdogDividesLongLaunches(t *testing.T) {
	for _, watchdog := range []bool{false, true} {
		d, idle := fake.NewIdle(t, "cuda", func(info *driver.Info) { info.ComputeUnits, info.Watchdog = 2, watchdog })
		input := func(shape []int) *tensor.Tensor { return check.Must(tensor.ZerosOn(d, tensor.F64, shape...)) }
		for _, c := range []longCall{
			{op: "MatMul", shapes: [][]int{{1024, 2048}, {2048, 1024}}},
			{op: "Conv2D", shapes: [][]int{{1, 128, 64, 64}, {128, 128, 7, 7}}},
			{op: "Conv2D", shapes: [][]int{{1, 1, 1024, 1024}, {1, 1, 31, 31}}},
			{op: "Attention", shapes: [][]int{{1, 1, 4096, 64}, {1, 1, 4096, 64}, {1, 1, 4096, 64}}},
			{op: "Exp", shapes: [][]int{{3 << 20}}},
		} {
			inputs := c.inputs(input)
			result := check.Must(ops.Call(c.op, inputs, c.attrs))[0] // loads the kernel
			idle.FailAfter(1)
			_, err := ops.Call(c.op, inputs, c.attrs, ops.Into(result))
			if second := idle.FailAfter(-1); second != watchdog {
				t.Errorf("%v: with Watchdog %v, a second launch is %v (%v)", c, watchdog, second, err)
			}
		}
	}
}
