package movement

import (
	"bytes"
	"math"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
)

// checkTake looks up an axis of dim blocks, each with the layout l, by indices with the given strides.
func checkTake[I index](c *checker, l layout, indexStrides []int, dim int) {
	c.t.Helper()
	block, srcOrigin := l.span(l.src)
	dstSize, dstOrigin := l.span(l.dst)
	positions := layout{1, l.shape, l.dst, indexStrides}
	count, indexOrigin := positions.span(indexStrides)
	indices := make([]I, count)
	for i := range indices {
		if indices[i] = I(c.random.IntN(dim)); c.random.IntN(20) == 0 {
			indices[i] -= I(dim)
		}
	}
	src, target := c.source[arena-dim*block:], c.target[:dstSize+64]
	var picked []int
	positions.visit(0, 0, indexOrigin, func(_, at int) { picked = append(picked, at) })
	c.want = append(c.want[:0], c.noise[:len(target)]...)
	next := 0
	l.visit(0, dstOrigin, srcOrigin, func(to, from int) {
		copy(c.want[to:to+l.width], src[from+(int(indices[picked[next]])+dim)%dim*block:])
		next++
	})
	take := func(tier isa.Tier) bool {
		return Take(tier, l.width, l.shape, unsafe.Pointer(&target[dstOrigin]), l.dst, unsafe.Pointer(&src[srcOrigin]), l.src, Lookup{
			unsafe.Pointer(&indices[indexOrigin]), unsafe.Sizeof(I(0)) == 8, dim, block / l.width,
		}, indexStrides)
	}
	for _, tier := range isa.Usable() {
		for _, streamAbove = range []int{1 << 26, 0} {
			copy(target, c.noise)
			if !take(tier) || !bytes.Equal(target, c.want) {
				c.t.Fatalf("%v with index strides %v is wrong on %v", l, indexStrides, tier)
			}
		}
	}
	bad := []I{I(dim), I(-dim - 1), math.MinInt32, I(1) << (8*unsafe.Sizeof(I(0)) - 2)}[c.random.IntN(4)]
	if indices[picked[c.random.IntN(len(picked))]] = bad; take(isa.Best()) {
		c.t.Fatalf("%v took the index %d of %d", l, bad, dim)
	}
}

func TestTakeRowsOfEveryLength(t *testing.T) {
	c := newChecker(t)
	for _, n := range append(sweep(1, 200), 1536, 1001) {
		checkTake[int64](c, layout{1, []int{300, n}, []int{n, 1}, []int{0, 1}}, []int{1, 0}, 50)
		checkTake[int32](c, layout{1, []int{40, 7, n}, []int{7*n + n%2, n, 1}, []int{n, 0, 1}}, []int{0, 1, 0}, 9)
	}
	checkTake[int32](c, layout{8, []int{2, 140000}, []int{140000, 1}, []int{0, 1}}, []int{1, 0}, 3)
}

func TestTakeElements(t *testing.T) {
	c := newChecker(t)
	for _, width := range widths {
		for _, n := range []int{1, 3, 4, 9, 255, 1030} {
			checkTake[int32](c, layout{width, []int{n}, []int{1}, []int{0}}, []int{1}, 700)
			checkTake[int64](c, layout{width, []int{3, n}, []int{n + 1, 1}, []int{0, 0}}, []int{n, 1}, 700)
		}
	}
}

func TestTakeRandomLayouts(t *testing.T) {
	c := newChecker(t)
	for i := range layoutCount() / 6 {
		l := c.randomLayout(arena / 8)
		if i%2 == 0 {
			checkTake[int32](c, l, c.view(l.shape, true), 1+c.random.IntN(8))
		} else {
			checkTake[int64](c, l, c.view(l.shape, true), 1+c.random.IntN(8))
		}
	}
}
