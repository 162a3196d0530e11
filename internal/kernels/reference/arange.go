package reference

import (
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	register(opdef.Arange, reals(arange(mulAdd[int64]), arange(mulAdd[uint64]), arange(math.FMA)).run)
}

func mulAdd[V wideReal](a, b, c V) V { return a*b + c }

func arange[V wideReal](mulAdd func(a, b, c V) V) func(*dispatch.Call, *opdef.ArangeParams) {
	return func(c *dispatch.Call, _ *opdef.ArangeParams) {
		start, step := arrayOf[V](c.Input(0)).get(0), arrayOf[V](c.Input(1)).get(0)
		compute(c, func(index []int) V { return mulAdd(V(index[0]), step, start) })
	}
}
