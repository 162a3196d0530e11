package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

var errLongLine = errors.New("a line is past 32-bit indices")

// registerSorts adds the ops that sort and search. The first two only compare bits, and so need no double precision.
func registerSorts(platform string) {
	registerKernel(opdef.Sort, dispatch.Kernel[opdef.SortParams]{
		Name: platform + "/sort", Platform: platform, Priority: priority, Strided: true,
		Accepts: func(c *dispatch.Call, p *opdef.SortParams) error {
			if c.Input(0).Shape()[p.Axis] > gpu.IndexLimit() {
				return errLongLine
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *opdef.SortParams) error {
			return reducer(c).Sort(operand(c.Output(0)), operand(c.Output(1)), operand(c.Input(0)), p.Axis, p.Descending)
		},
	})
	registerKernel(opdef.SearchSorted, dispatch.Kernel[opdef.SearchSortedParams]{
		Name: platform + "/search", Platform: platform, Priority: priority,
		Run: func(c *dispatch.Call, p *opdef.SearchSortedParams) error {
			return reducer(c).SearchSorted(operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1)), p.Rightmost)
		},
	})
	registerWithFP64(opdef.NonZero, dispatch.Kernel[opdef.NonZeroParams]{
		Name: platform + "/search", Platform: platform, Priority: priority,
		Run: func(c *dispatch.Call, _ *opdef.NonZeroParams) error {
			return reducer(c).NonZero(operand(c.Output(0)), operand(c.Input(0)))
		},
	}, tensor.RealTypes|tensor.SetOf(tensor.Bool))
}
