package opstest

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

const kindsOfShape = 8

// shapeKinds are taken in turn, by the case's number. The first Quick of them are never large.
var shapeKinds = [kindsOfShape]func(*generator) []int{
	func(g *generator) []int { return g.dims(g.between(1, 4), 7) },
	func(g *generator) []int { return []int{g.length(4096)} },
	func(g *generator) []int { return []int{g.length(16), g.length(128)} },
	func(g *generator) []int { return append(g.dims(g.IntN(2), 3), g.length(128), g.shortAxis()) },
	(*generator).edgeShape,
	func(g *generator) []int { return g.shuffled(g.between(1, 4), g.length(32), g.length(32)) },
	func(g *generator) []int { return g.shuffled(g.between(2, 3), g.length(2048)) },
	(*generator).largeShape,
}

// shape returns a shape of at least some rank.
func (g *generator) shape(minRank int) []int {
	shape := shapeKinds[g.number%kindsOfShape](g)
	return append(g.dims(max(minRank-len(shape), 0), 1), shape...)
}

func (g *generator) dims(rank, most int) []int {
	shape := make([]int, rank)
	for axis := range shape {
		shape[axis] = g.between(1, most)
	}
	return shape
}

// length returns a length up to about a limit, which is a power of two. Half are at or beside a block's size.
func (g *generator) length(limit int) int {
	block := max(limit>>g.IntN(6), 4)
	if g.oneIn(2) {
		return g.between(1, block+block/8)
	}
	return block + pick(g, -1, 0, 0, 1)
}

func (g *generator) shortAxis() int { return pick(g, 2, 3, 3, 4, 5, 8, 8) }

func (g *generator) shuffled(dims ...int) []int {
	g.Shuffle(len(dims), func(i, j int) { dims[i], dims[j] = dims[j], dims[i] })
	return dims
}

func (g *generator) edgeShape() []int {
	switch (g.number/kindsOfShape + int(g.dtype)) % 3 {
	case 0:
		return nil
	case 1:
		return g.shuffled(append(g.dims(g.IntN(3), 5), 0)...)
	}
	return g.dims(tensor.MaxRank, 3)
}

// largeShape is costly for the reference kernel, so dtypes other than float32 mostly get a medium one.
func (g *generator) largeShape() []int {
	if turn := g.number / kindsOfShape; (g.dtype != tensor.F32 || turn%4 > 0) && !g.oneIn(32) {
		return []int{g.length(64), g.length(128)}
	}
	g.large = true
	size := g.between(70_000, 160_000)
	inner := pick(g, nil, []int{g.shortAxis()}, []int{g.between(100, 1100)}, []int{1 << g.between(6, 12)},
		[]int{size / g.between(2, 9)}, []int{g.between(20, 70), g.between(20, 70)})
	return append([]int{size / numeric.Product(inner)}, inner...)
}
