package opstest_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

// roundingLinear rounds each 256 activations to some levels on either side of 0, in the calls of some precisions.
func roundingLinear(levels float64, precisions ...string) opstest.Config {
	config := plant(opdef.Linear, dispatch.Kernel[opdef.LinearParams]{
		Types:      dispatch.Types{"T": tensor.SetOf(tensor.F32), "Weight": tensor.SetOf(tensor.Q4_K)},
		Extensions: []string{opdef.MixedWeight},
		Accepts: func(c *dispatch.Call, p *opdef.LinearParams) error {
			if p.Activation != "none" || c.Input(0).Len() == 0 {
				return errors.ErrUnsupported
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *opdef.LinearParams) error {
			x, y, n, k := slices.Clone(dispatch.Data[float32](c.Input(0))), dispatch.Data[float32](c.Output(0)), c.Input(1).Shape()[0], c.Input(1).Shape()[1]
			for block := range slices.Chunk(x, 256) {
				step := float64(max(slices.Max(block), -slices.Min(block))) / levels
				for i := 0; i < len(block) && step != 0 && slices.Contains(precisions, p.Precision); i++ {
					block[i] = float32(math.Round(float64(block[i])/step) * step)
				}
			}
			w := make([]float32, n*k)
			for i, block := range dispatch.Data[[144]byte](c.Input(1)) {
				quant.Of(tensor.Q4_K).Dequantize(w[256*i:][:256], block[:])
			}
			for at := range y {
				var sum float64
				if c.Input(2) != nil {
					sum = float64(dispatch.Data[float32](c.Input(2))[at%n])
				}
				for l := range k {
					sum += float64(x[at/n*k+l]) * float64(w[at%n*k+l])
				}
				y[at] = float32(sum)
			}
			return nil
		},
	})
	config.Types = tensor.SetOf(tensor.F32, tensor.Q4_K)
	return config
}

func TestLinearsToleranceFollowsItsPrecision(t *testing.T) {
	check.OK(t, opstest.TestDevice(device.Host(), roundingLinear(127, "int8")))
	check.Contains(t, fmt.Sprint(opstest.TestDevice(device.Host(), roundingLinear(7, "int8"))), "precision:int8", "Linear/float32+q4_k/")
	check.Contains(t, fmt.Sprint(opstest.TestDevice(device.Host(), roundingLinear(127, "exact"))), "precision:exact")
}
