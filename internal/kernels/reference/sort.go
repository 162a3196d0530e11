package reference

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	register(opdef.TopK, func(c *dispatch.Call, p *opdef.TopKParams) {
		sorts.run(c, &opdef.SortParams{Axis: p.Axis, Descending: true})
	})
	register(opdef.Sort, sorts.run)
	register(opdef.SearchSorted, reals(searchSorted[int64], searchSorted[uint64], searchSorted[float64]).run)
	register(opdef.NonZero, byKind[opdef.NonZeroParams]{bools: nonZero[int64], signed: nonZero[int64], unsigned: nonZero[uint64], floats: nonZero[float64]}.run)
}

var sorts = reals(sortLines[int64], sortLines[uint64], sortLines[float64])

// sortLines keeps as much of each sorted line as the outputs have room for.
func sortLines[V wideReal](c *dispatch.Call, p *opdef.SortParams) {
	x, places := arrayOf[V](c.Input(0)), arrayOf[int64](c.Output(1))
	for n, l := range lines(c.Input(0).Shape(), p.Axis) {
		values, order := x.read(l), hostmem.Scratch[int](l.length)
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int {
			if p.Descending {
				i, j = j, i
			}
			return rank(values[i], values[j], +1)
		})
		out := lineOf(c.Output(0).Shape(), p.Axis, n)
		for i, from := range order[:out.length] {
			copy(element(c.Output(0), out.at(i)), element(c.Input(0), l.at(from)))
			places.set(out.at(i), int64(from))
		}
	}
}

func searchSorted[V wideReal](c *dispatch.Call, p *opdef.SearchSortedParams) {
	sorted, values, places := arrayOf[V](c.Input(0)).row(0, c.Input(0).Len()), arrayOf[V](c.Input(1)), arrayOf[int64](c.Output(0))
	for position := range c.Output(0).Len() {
		place, _ := slices.BinarySearchFunc(sorted, values.get(position), func(member, value V) int {
			if order := rank(member, value, +1); order != 0 || !p.Rightmost {
				return order
			}
			return -1
		})
		places.set(position, int64(place))
	}
}

func nonZero[V wideReal](c *dispatch.Call, _ *opdef.NonZeroParams) {
	x, found := arrayOf[V](c.Input(0)), dispatch.Data[int64](c.Output(0))
	for position, index := range indices(c.Input(0).Shape()) {
		if x.get(position) != 0 && len(found) > 0 {
			for axis, i := range index {
				found[axis] = int64(i)
			}
			found = found[len(index):]
		}
	}
}
