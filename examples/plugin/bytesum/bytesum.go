// Package bytesum overrides one of Tenon's kernels. Import it, and ops.Sum of a whole uint8 tensor runs here.
package bytesum

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Kernel is the name that ops.Explain shows and ops.Kernel takes.
const Kernel = "example/bytesum"

var errPartial = errors.New("it sums only over all axes")

func init() {
	dispatch.Register(opdef.Sum, dispatch.Kernel[opdef.ReduceParams]{
		Name:     Kernel,
		Platform: "cpu",
		Priority: 1000, // above all of Tenon's own
		// Naming Out opts in to a result that is wider than the input. Without it, the kernel would be passed over.
		Types: dispatch.Types{"T": tensor.SetOf(tensor.U8), "Out": tensor.SetOf(tensor.U64)},
		Accepts: func(c *dispatch.Call, _ *opdef.ReduceParams) error {
			if c.Output(0).Len() != 1 {
				return errPartial // the next kernel gets the call
			}
			return nil
		},
		Run: func(c *dispatch.Call, _ *opdef.ReduceParams) error {
			var sum uint64
			for _, v := range dispatch.Data[uint8](c.Input(0)) {
				sum += uint64(v)
			}
			dispatch.Data[uint64](c.Output(0))[0] = sum
			return nil
		},
	})
}
