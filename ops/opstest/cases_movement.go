package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

func init() {
	for op, generate := range map[string]func(*generator) call{
		"Copy":         func(g *generator) call { return callOf(nil, g.payload(wholeBlocks(g.dtype, g.shape(0)))) },
		"Fill":         func(g *generator) call { return callOf(attrs{"shape": append([]int{}, g.shape(0)...)}, g.payload(nil)) },
		"Slice":        slice,
		"StridedSlice": stridedSlice,
		"SliceUpdate":  sliceUpdate,
		"Transpose":    transpose,
		"Concat":       concat,
		"Split":        split,
		"Pad":          pad,
		"Tile":         tile,
		"Gather":       gather,
		"TakeAlong":    takeAlong,
	} {
		define(generate, tolerance{sameBits: true}, op)
	}
}

// payload returns data that is only moved.
func (g *generator) payload(shape []int) *array {
	if tensor.PackedTypes.Has(g.dtype) {
		a := newArray(g.dtype, shape)
		for i := range a.data {
			a.data[i] = byte(g.Uint32())
		}
		return a
	}
	a := g.data(shape, anyBits)
	if tensor.IntTypes.Has(a.dtype) {
		anyBits(g, a)
	}
	return a
}

// window returns a part of a shape: on each axis all of it, nearly all, or any.
func (g *generator) window(shape []int) (begin, size []int) {
	begin, size = make([]int, len(shape)), make([]int, len(shape))
	for axis, dim := range shape {
		size[axis] = min(pick(g, dim, dim, max(dim-g.between(1, 3), 1), g.IntN(dim+1)/2+(dim+1)/2, 1+g.IntN(dim+1)), dim)
		if g.oneIn(64) {
			size[axis] = 0
		}
		begin[axis] = g.IntN(dim - size[axis] + 1)
	}
	return begin, size
}

// wantsBadData is true for one case in eight, one of them among the Quick ones.
func (g *generator) wantsBadData() bool { return g.number%8 == 5 }

func slice(g *generator) call {
	shape, index := wholeBlocks(g.dtype, g.shape(0)), g.indexType()
	begin, size := g.window(inBlocks(g.dtype, shape))
	begin, size = inElements(g.dtype, begin), inElements(g.dtype, size)
	bad := g.wantsBadData()
	if bad {
		axis := g.IntN(len(shape))
		begin[axis] = pick(g, -1, shape[axis]-size[axis]+1, math.MaxInt32, math.MinInt32)
		if axis == len(shape)-1 && tensor.BlockTypes.Has(g.dtype) && g.oneIn(2) {
			begin[axis] = g.dtype.BlockLen() / 2
		}
	} else if len(shape) > 0 && g.oneIn(4) {
		size[g.IntN(len(shape))] = -1
	}
	return call{inputs: []*array{g.payload(shape), vector(index, begin), vector(index, size)}, badData: bad}
}

func stridedSlice(g *generator) call {
	shape, index := g.shape(0), g.indexType()
	begin, size := g.window(shape[:pick(g, len(shape), len(shape), g.IntN(len(shape)+1))])
	end, steps := make([]int, len(begin)), make([]int, len(begin))
	for axis := range begin {
		dim := shape[axis]
		end[axis], steps[axis] = begin[axis]+size[axis], pick(g, 1, 1, 1, -1, -1, 2, 2, 3, 4, -2, g.between(5, 9))
		if steps[axis] < 0 {
			begin[axis], end[axis] = end[axis]-1-dim, begin[axis]-1-dim
		}
		if g.oneIn(8) {
			end[axis] = steps[axis] * (dim + 5)
		}
	}
	return callOf(nil, g.payload(shape), vector(index, begin), vector(index, end), vector(index, steps))
}

func sliceUpdate(g *generator) call {
	shape := g.shape(0)
	begin, size := g.window(shape)
	bad := g.wantsBadData()
	if bad {
		axis := g.IntN(len(shape))
		begin[axis] = pick(g, -1, shape[axis]-size[axis]+1, math.MaxInt32, math.MinInt32)
	}
	return call{inputs: []*array{g.payload(shape), g.payload(size), vector(g.indexType(), begin)}, badData: bad}
}

func transpose(g *generator) call {
	shape := g.shape(0)
	if len(shape) < 3 && !g.oneIn(4) {
		return callOf(nil, g.payload(shape))
	}
	return callOf(attrs{"perm": g.Perm(len(shape))}, g.payload(shape))
}

// pieces cuts an axis into some lengths, which may be 0, and splits no block.
func (g *generator) pieces(shape []int, axis int) []int {
	length, unit := inBlocks(g.dtype, shape)[axis], 1
	if axis == len(shape)-1 {
		unit = g.dtype.BlockLen()
	}
	sizes := make([]int, pick(g, 1, 2, 2, 3, 4, 11))
	even := g.oneIn(3)
	for i := range sizes {
		left := len(sizes) - i
		if sizes[i] = length / left; left > 1 && !even {
			sizes[i] = g.IntN(2*length/left + 1)
		}
		length -= sizes[i]
		sizes[i] *= unit
	}
	return sizes
}

func concat(g *generator) call {
	shape := wholeBlocks(g.dtype, g.shape(1))
	axis := g.IntN(len(shape))
	c := callOf(attrs{"axis": g.signedAxis(axis, len(shape))})
	for _, shape[axis] = range g.pieces(shape, axis) {
		c.inputs = append(c.inputs, g.payload(shape))
	}
	return c
}

func split(g *generator) call {
	shape := wholeBlocks(g.dtype, g.shape(1))
	axis := g.IntN(len(shape))
	return callOf(attrs{"axis": g.signedAxis(axis, len(shape)), "sizes": g.pieces(shape, axis)}, g.payload(shape))
}

// fits keeps an op that enlarges its input from making a small case costly.
func (g *generator) fits(shape []int) bool {
	return numeric.Product(shape) <= 1<<13 || g.large && numeric.Product(shape) <= 1<<18
}

func pad(g *generator) call {
	shape, mode := g.shape(0), pick(g, "constant", "constant", "reflect", "edge")
	before, after, padded := make([]int, len(shape)), make([]int, len(shape)), slices.Clone(shape)
	for _, axis := range g.Perm(len(shape)) {
		widths := []int{0, 0, 1, 2, 3, g.between(4, 20)}
		low, high := pick(g, widths...), pick(g, widths...)
		if padded[axis] += low + high; g.fits(padded) && (shape[axis] > 0 || mode == "constant") {
			before[axis], after[axis] = low, high
		} else {
			padded[axis] = shape[axis]
		}
	}
	return callOf(attrs{"before": before, "after": after, "mode": mode, "value": pick(g, 0, 1, -2.5)}, g.payload(shape))
}

func tile(g *generator) call {
	shape := g.shape(0)
	repeats, tiled := make([]int, len(shape)), slices.Clone(shape)
	for _, axis := range g.Perm(len(shape)) {
		repeats[axis] = pick(g, 1, 1, 2, 3, g.IntN(20))
		if tiled[axis] *= repeats[axis]; !g.fits(tiled) {
			repeats[axis], tiled[axis] = 1, shape[axis]
		}
	}
	return callOf(attrs{"repeats": repeats}, g.payload(shape))
}

// lookup returns a call that indexes an axis of a shape.
func (g *generator) lookup(shape []int, axis int, indexShape []int) call {
	shape[axis] = max(shape[axis], 1)
	dim, indices := shape[axis], newArray(g.indexType(), indexShape)
	indices.indices = true
	low := pick(g, 0, -dim)
	for i := range indices.len() {
		indices.setBits(i, uint64(g.between(low, dim-1)))
	}
	c := callOf(attrs{"axis": g.signedAxis(axis, len(shape))}, g.payload(shape), indices)
	if g.wantsBadData() {
		bad := pick(g, int64(dim), int64(-dim-1), math.MaxInt32, math.MinInt32)
		if indices.dtype == tensor.I64 && g.oneIn(3) {
			bad = 1 << 32 // whose low half is a good index
		}
		indices.setBits(g.IntN(indices.len()), uint64(bad))
		indices.fixed, c.badData = true, true
	}
	return c
}

func gather(g *generator) call {
	shape := g.shape(1)
	axis := g.IntN(len(shape))
	if tensor.BlockTypes.Has(g.dtype) {
		shape = wholeBlocks(g.dtype, g.shape(2))
		axis = g.IntN(len(shape) - 1)
	}
	n := 1 + g.IntN(2*shape[axis]+1)
	indexShape := pick(g, nil, []int{n}, []int{n}, []int{n}, []int{n/3 + 1, 3})
	if len(shape) == tensor.MaxRank {
		indexShape = []int{n}
	}
	return g.lookup(shape, axis, indexShape)
}

func takeAlong(g *generator) call {
	shape := g.shape(1)
	axis, indexShape := g.IntN(len(shape)), slices.Clone(shape)
	indexShape[axis] = pick(g, 1, shape[axis], 1+g.IntN(2*shape[axis]+1))
	return g.lookup(shape, axis, indexShape)
}
