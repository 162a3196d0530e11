package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/reduce"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		r := reducer(tier)
		dispatch.Register(opdef.Sort, withScratch(tier, r.sort))
		dispatch.Register(opdef.SearchSorted, dense(kernel(tier, searchSorted)))
		dispatch.Register(opdef.NonZero, dense(kernel(tier, r.nonZero)))
	}
}

// dense has the dispatcher copy the operands of k that are not.
func dense[P any](k dispatch.Kernel[P]) dispatch.Kernel[P] {
	k.Strided = false
	return k
}

func (r reducer) sort(c *dispatch.Call, p *opdef.SortParams) error {
	var x reduce.Input
	r.describe(&x, c)
	reduce.Sort(placeFrom(new(reduce.Array), c.Output(0), 0), placeFrom(new(reduce.Array), c.Output(1), 0), &x, p.Axis, p.Descending)
	return nil
}

func searchSorted(c *dispatch.Call, p *opdef.SearchSortedParams) error {
	sorted := c.Input(0)
	reduce.SearchSorted(dispatch.Data[int64](c.Output(0)), sorted.DType(), sorted.Pointer(), sorted.Len(), c.Input(1).Pointer(), p.Rightmost)
	return nil
}

func (r reducer) nonZero(c *dispatch.Call, _ *opdef.NonZeroParams) error {
	var x reduce.Input
	r.describe(&x, c)
	reduce.NonZero(dispatch.Data[int64](c.Output(0)), &x)
	return nil
}
