package reference

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	register(opdef.Scatter, update(scatterTargets))
	register(opdef.PutAlong, update(targetsAlong))
}

// An updating is what Scatter or PutAlong has to do. targets yields in order the position of each element of the updates,
// and its position in the output.
type updating struct {
	targets iter.Seq2[int, int]
	combine string
}

func update(targets func(c *dispatch.Call, axis int) iter.Seq2[int, int]) func(*dispatch.Call, *opdef.ScatterParams) {
	return func(c *dispatch.Call, p *opdef.ScatterParams) {
		pick(c.Output(0), c.Input(0), same)
		if p.Combine != "none" {
			reals(combineUpdates[int64], combineUpdates[uint64], combineUpdates[float64]).run(c, &updating{targets(c, p.Axis), p.Combine})
			return
		}
		for from, to := range targets(c, p.Axis) {
			copy(element(c.Output(0), to), element(c.Input(2), from))
		}
	}
}

func targetsAlong(c *dispatch.Call, axis int) iter.Seq2[int, int] {
	shape, at := c.Input(0).Shape(), arrayOf[int64](c.Input(1)).get
	return func(yield func(int, int) bool) {
		for from, index := range indices(c.Input(2).Shape()) {
			if index[axis] = int(at(from)) + shape[axis]; !yield(from, positionOf(index, shape)) {
				return
			}
		}
	}
}

func scatterTargets(c *dispatch.Call, axis int) iter.Seq2[int, int] {
	shape, chosen := c.Input(0).Shape(), c.Input(1)
	at, end := arrayOf[int64](chosen).get, axis+chosen.Rank()
	return func(yield func(int, int) bool) {
		for from, index := range indices(c.Input(2).Shape()) {
			i := int(at(positionOf(index[axis:end], chosen.Shape())))
			if !yield(from, positionOf(slices.Concat(index[:axis], []int{i + shape[axis]}, index[end:]), shape)) {
				return
			}
		}
	}
}

// combineUpdates keeps the results in a V until the end, so that each is rounded once.
func combineUpdates[V wideReal](c *dispatch.Call, u *updating) {
	output, updates, results := arrayOf[V](c.Output(0)), arrayOf[V](c.Input(2)), map[int]V{}
	for from, to := range u.targets {
		old, found := results[to]
		if !found {
			old = output.get(to)
		}
		switch update := updates.get(from); u.combine {
		case "add":
			results[to] = old + update
		case "max":
			results[to] = max(old, update)
		case "min":
			results[to] = min(old, update)
		}
	}
	for to, result := range results {
		output.set(to, result)
	}
}
