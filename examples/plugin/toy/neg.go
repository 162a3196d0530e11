package toy

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	dispatch.Register(opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
		Name:     "toy/neg",
		Platform: Platform,
		Types:    dispatch.Types{"T": tensor.SetOf(tensor.F32)},
		Run:      neg,
	})
}

// neg flips the sign bit, which is in the last byte of each float.
func neg(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
	y := elements(c.Output(0))
	copy(y, elements(c.Input(0)))
	for i := 3; i < len(y); i += 4 {
		y[i] ^= 0x80
	}
	return nil
}

// elements returns the memory of a dense operand on the device.
func elements(o *dispatch.Operand) []byte {
	width := o.DType().Size()
	return bytesOf(o.Buffer().Driver())[o.Offset()*width:][:o.Len()*width]
}
