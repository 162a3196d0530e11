package opstest

import (
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// A layout places an array in storage. The element at index i is number offset + i[0]*strides[0] + ….
type layout struct {
	shape, strides []int
	offset         int
	span           int // from the lowest element to the highest, both included
}

// A viewKind is a set of ways in which a layout differs from the dense one.
type viewKind uint8

const (
	narrowed viewKind = 1 << iota
	stepped
	flipped
	permuted
	broadcast
	channelsLast // of rank 4
)

// viewKind chooses one way, or several at once.
func (g *generator) viewKind() viewKind {
	return pick(g, narrowed, narrowed, stepped, flipped, permuted, broadcast, viewKind(g.IntN(32)), viewKind(g.IntN(32)))
}

// layout returns a layout whose lowest element is number 0. That of a block dtype counts blocks, and keeps each row's together.
func (g *generator) layout(dt tensor.DType, shape []int, kind viewKind) layout {
	shape, together := inBlocks(dt, shape), -1
	if tensor.BlockTypes.Has(dt) {
		together = len(shape) - 1
	}
	l := layout{shape: shape, strides: make([]int, len(shape)), span: min(numeric.Product(shape), 1)}
	order := g.Perm(len(shape))
	if kind&permuted == 0 {
		slices.Sort(order)
	}
	if kind&channelsLast != 0 && len(shape) == 4 {
		order = []int{0, 2, 3, 1}
	}
	if i := slices.Index(order, together); i >= 0 {
		order = append(slices.Delete(order, i, i+1), together)
	}
	applies := func(t viewKind) bool { return kind&t != 0 && g.IntN(len(shape)+1) < 2 }
	stride := 1
	for _, axis := range slices.Backward(order) {
		dim := max(shape[axis], 1)
		if axis != together && applies(broadcast) {
			continue
		}
		if axis != together && applies(stepped) {
			stride *= g.between(2, 4)
		}
		l.strides[axis] = stride
		l.span += (dim - 1) * stride * min(l.span, 1)
		if axis != together && applies(flipped) && l.span > 0 {
			l.strides[axis], l.offset = -stride, l.offset+(dim-1)*stride
		}
		if applies(narrowed) {
			dim += pick(g, 1, 1, 2, 3, 8)
		}
		stride *= dim
	}
	return l
}

func (l layout) repeats() bool { return slices.Contains(l.strides, 0) }

// runs calls visit with each run of elements that are adjacent both in row-major order and in storage.
func (l layout) runs(visit func(position, place, length int)) {
	rank, length, total := len(l.shape), 1, numeric.Product(l.shape)
	for ; rank > 0 && l.strides[rank-1] == length; rank-- {
		length *= l.shape[rank-1]
	}
	index, place := make([]int, rank), l.offset
	for position := 0; position < total; position += length {
		visit(position, place, length)
		for axis := rank - 1; axis >= 0; axis-- {
			index[axis]++
			if place += l.strides[axis]; index[axis] < l.shape[axis] {
				break
			}
			place -= index[axis] * l.strides[axis]
			index[axis] = 0
		}
	}
}

// scatter copies an array to its place in storage.
func (l layout) scatter(storage []byte, a *array) {
	width := a.dtype.Size()
	l.runs(func(position, place, length int) { copy(storage[place*width:], a.data[position*width:][:length*width]) })
}

// gather is the reverse of scatter.
func (l layout) gather(a *array, storage []byte) {
	width := a.dtype.Size()
	l.runs(func(position, place, length int) { copy(a.data[position*width:][:length*width], storage[place*width:]) })
}
