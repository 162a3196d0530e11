package opstest_test

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

func ExampleTestDevice() {
	registry := dispatch.NewRegistry()
	dispatch.RegisterIn(registry, opdef.ReLU, dispatch.Kernel[opdef.ElementwiseParams]{
		Name:     "mine",
		Platform: "cpu",
		Types:    dispatch.Types{"T": tensor.SetOf(tensor.F32)},
		Run: func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
			y := dispatch.Data[float32](c.Output(0))
			for i, x := range dispatch.Data[float32](c.Input(0)) {
				if y[i] = 0; x > 0 {
					y[i] = x
				}
			}
			return nil
		},
	})
	err := opstest.TestDevice(device.Host(), opstest.Config{Registry: registry, Kernels: []string{"mine"}})
	fmt.Println("the kernel loses a NaN:", strings.Contains(fmt.Sprint(err), "want NaN"))
	// Output: the kernel loses a NaN: true
}
