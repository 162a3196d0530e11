package opstest

import "github.com/tenon/tenon/ops"

func init() {
	define(sortCall, tolerance{sameBits: true}, "Sort")
	define(searchSorted, tolerance{}, "SearchSorted")
	define(nonZero, tolerance{}, "NonZero")
}

func sortCall(g *generator) call {
	c := alongAxis(ranked)(g)
	c.attrs["descending"] = g.oneIn(2)
	return c
}

// searchSorted takes some of the values from the sorted vector, so that they meet their equals.
func searchSorted(g *generator) call {
	members, values := g.data([]int{pick(g, 0, 1, g.length(16), g.length(128), g.length(4096))}, ranked...), g.data(g.shape(0), ranked...)
	for i := range values.len() {
		if members.len() > 0 && g.oneIn(2) {
			copy(values.element(i), members.element(g.IntN(members.len())))
		}
	}
	members.flushSubnormals() // a device that flushes them would see them out of order
	sorted, err := runReference("Sort", callOf(attrs{"axis": 0}, members), ops.Option{})
	if err != nil {
		return call{err: err}
	}
	sorted[0].fixed = true
	return callOf(attrs{"rightmost": g.oneIn(2)}, sorted[0], values)
}

func nonZero(g *generator) call {
	x, zeros := g.data(g.shape(0), ranked...), pick(g, 0, 0.5, 0.5, 0.99)
	for i := range x.len() {
		if g.Float64() < zeros {
			x.setBits(i, 0)
		}
	}
	return callOf(nil, x)
}
