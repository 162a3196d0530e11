package movement

import (
	"flag"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

var randomLayouts = flag.Int("layouts", 4000, "how many random layouts to copy")

func layoutCount() int {
	if testing.Short() {
		return *randomLayouts / 10
	}
	return *randomLayouts
}

var widths = []int{1, 2, 4, 8, 16}

// sweep returns the numbers from lo to hi, or under -short some of them.
func sweep(lo, hi int) []int {
	var all []int
	for n := lo; n <= hi; n++ {
		all = append(all, n)
		if testing.Short() {
			n += n / 3
		}
	}
	return all
}

func TestEmptyAndScalar(t *testing.T) {
	c := newChecker(t)
	for _, width := range widths {
		for _, shape := range [][]int{{}, {1}, {1, 1, 1}, {0}, {3, 0}, {0, 3}, {2, 0, 2}} {
			c.check(layout{width, shape, dense(shape...), dense(shape...)})
			c.check(layout{width, shape, dense(shape...), nil})
		}
	}
}

func TestRowsOfEveryLength(t *testing.T) {
	c := newChecker(t)
	for _, n := range append(sweep(1, 270), 511, 1000, 4097) {
		c.check(layout{1, []int{n}, []int{1}, []int{1}})
		for _, count := range []int{1, 3, 70} {
			shape := []int{count, n}
			c.check(layout{1, shape, []int{n, 1}, []int{n + 5, 1}})
			c.check(layout{1, shape, []int{n + 3, 1}, []int{-n, 1}})
		}
	}
	for _, n := range []int{singleTile - 1, singleTile + 1, singleTile*5/4 + 1, 3*singleTile + 77} {
		c.check(layout{1, []int{n}, []int{1}, []int{1}})
		c.check(layout{1, []int{3, n}, []int{n + 1, 1}, []int{0, 1}})
	}
}

func TestShortRowsAtEveryPitch(t *testing.T) {
	c := newChecker(t)
	for _, n := range sweep(1, 17) {
		for _, pitch := range sweep(n, 36) {
			shape := []int{1100 + pitch, n}
			c.check(layout{1, shape, []int{n, 1}, []int{pitch, 1}})
			c.check(layout{1, shape, []int{pitch, 1}, []int{-n, 1}})
			c.check(layout{1, shape, []int{n, 1}, []int{-pitch, -1}})
		}
	}
}

func TestStepsAndReversal(t *testing.T) {
	c := newChecker(t)
	for _, width := range widths {
		for _, step := range []int{-9, -3, -2, -1, 2, 3, 4, 5, 7, 8, 17} {
			for _, shape := range [][]int{{1, 5}, {70, 17}, {30, 40}, {2, 1031}} {
				pitch := shape[1]*numeric.Abs(step) + 1
				c.check(layout{width, shape, dense(shape...), []int{pitch, step}})
				c.check(layout{width, shape, []int{pitch, step}, dense(shape...)})
			}
		}
	}
	c.check(layout{4, []int{70001}, []int{1}, []int{-1}})
}

func TestFillAndBroadcast(t *testing.T) {
	c := newChecker(t)
	for _, width := range widths {
		for _, n := range append(sweep(1, 200/width+3), 2000, singleTile/width*2+5) {
			shape := []int{max(2, 1200/n), n}
			c.check(layout{width, shape, []int{n + 2, 1}, nil})
			c.check(layout{width, shape, []int{2 * n, -2}, nil})
			c.check(layout{width, shape, dense(shape...), []int{1, 0}})
			c.check(layout{width, shape, dense(shape...), []int{0, 1}})
		}
	}
}

func TestTransposes(t *testing.T) {
	c := newChecker(t)
	sides := []int{2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 67}
	if testing.Short() {
		sides = []int{2, 9, 16, 35, 67}
	}
	for _, width := range widths {
		for _, rows := range sides {
			for _, columns := range sides {
				c.check(permuted(width, []int{rows, columns}, 1, 0))
				c.check(layout{width, []int{rows, columns}, []int{columns + 1, 1}, []int{-1, -rows - 2}})
			}
		}
		c.check(permuted(width, []int{1400 / width, 333}, 1, 0))
		c.check(permuted(width, []int{90, 430 / width, 3}, 1, 0, 2))
		c.check(layout{width, []int{70, 300}, []int{300, 1}, []int{-2, 141}})
		fans := []int{3, 2, 7, 63 / width}
		if testing.Short() {
			fans = fans[:1]
		}
		for _, inner := range fans {
			c.check(permuted(width, []int{1300 / width, 500/inner + 1, inner}, 2, 1, 0))
			c.check(layout{width, []int{inner, 40, 33}, dense(inner, 40, 33), []int{-1, -inner, 41 * inner}})
		}
		c.check(permuted(width, []int{256, 1024 / width}, 1, 0))
	}
}

func TestPanels(t *testing.T) {
	defer func(old [isa.Count]bool) { panelsOn = old }(panelsOn)
	c := newChecker(t)
	for tier := range panelsOn {
		panelsOn[tier] = true
	}
	for _, width := range widths[:4] {
		for _, run := range []int{64, 72, 128, 192, 248, 264, 296, 384, 424, 496} {
			columns, rows := run/width, (longRun+run)/width
			if run%128 == 0 && !testing.Short() {
				rows += panelSpan / width
			}
			c.check(permuted(width, []int{columns, rows}, 1, 0))
			if !testing.Short() {
				c.check(layout{width, []int{rows, columns}, []int{-columns - 3, 1}, []int{-1, rows + 1}})
			}
		}
	}
}

// The largest tiles are the last ones, which also take a remainder.
func TestLargestTilesFitTheStage(t *testing.T) {
	for cell := 1; cell*tileUnit <= longRun; cell++ {
		for columns := tileUnit; columns < 2*longRun; columns += 5 {
			var p plan
			l := permuted(1, []int{columns, 1 << 14, cell}, 1, 0, 2)
			p.start(isa.Generic, 1, l.shape, nil, l.dst, l.src)
			p.choose()
			pitch := min(columns, p.columns.tile*5/4)*cell + 2*simd.Line
			if size := p.rows.tile * 5 / 4 * pitch; size > len(stage{}) {
				t.Fatalf("%v needs a stage of %d bytes", l, size)
			}
		}
	}
}

func TestChannelsToPlanesAndBack(t *testing.T) {
	c := newChecker(t)
	for _, width := range widths {
		for _, channels := range sweep(2, 17) {
			pixels := 30011 / width / channels
			c.check(permuted(width, []int{2, pixels, channels}, 0, 2, 1))
			c.check(permuted(width, []int{2, channels, pixels}, 0, 2, 1))
		}
	}
}

// view returns the strides of a random view: padded, stepped, flipped and permuted, each now and then.
func (c *checker) view(shape []int, broadcast bool) []int {
	chance := func(n int) bool { return c.random.IntN(n) == 0 }
	order := c.random.Perm(len(shape))
	if chance(2) {
		slices.Sort(order)
	}
	strides, stride := make([]int, len(shape)), 1
	for _, axis := range slices.Backward(order) {
		if broadcast && chance(8) {
			continue
		}
		if chance(8) {
			stride *= 2 + c.random.IntN(2)
		}
		strides[axis], stride = stride, stride*shape[axis]
		if chance(6) {
			strides[axis] = -strides[axis]
		}
		if chance(5) {
			stride += 1 + c.random.IntN(5)
		}
	}
	return strides
}

// randomLayout returns a copy between random views that each span at most limit bytes.
func (c *checker) randomLayout(limit int) layout {
	for {
		l := layout{width: widths[c.random.IntN(9)/2], shape: make([]int, 1+c.random.IntN(1+c.random.IntN(8)))}
		budget := 20000
		for _, axis := range c.random.Perm(len(l.shape)) {
			l.shape[axis] = 1 + c.random.IntN(min(budget, []int{3, 5, 20, 100, 3000}[c.random.IntN(5)]))
			budget /= l.shape[axis]
		}
		l.dst, l.src = c.view(l.shape, false), c.view(l.shape, true)
		dstSize, _ := l.span(l.dst)
		if srcSize, _ := l.span(l.src); max(dstSize, srcSize) <= limit {
			return l
		}
	}
}

func TestRandomLayouts(t *testing.T) {
	c := newChecker(t)
	for i := range layoutCount() {
		l := c.randomLayout(arena / 8)
		if i%10 == 0 {
			l.src = nil
		}
		c.check(l)
	}
}

func TestHalfStreamedTiles(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	c := newChecker(t)
	c.streamAbove = 5 * singleTile
	c.check(layout{4, []int{200, 301}, []int{301, 1}, []int{305, 1}})
	c.check(layout{4, []int{60001}, []int{1}, []int{-1}})
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	dst, src := unsafe.Pointer(new([4096]int32)), unsafe.Pointer(new([4096]int32))
	allocations := testing.AllocsPerRun(10, func() {
		Copy(isa.Best(), 4, []int{4, 4}, dst, []int{4, 1}, src, []int{8, 1})
		Copy(isa.Best(), 4, []int{16, 16}, dst, []int{16, 1}, src, []int{1, 16})
		Copy(isa.Best(), 4, []int{2000}, dst, []int{1}, src, []int{2})
		Fill(isa.Best(), []byte{1, 2, 3, 4}, []int{30, 30}, dst, []int{32, 1})
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
