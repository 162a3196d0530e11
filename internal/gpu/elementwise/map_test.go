package elementwise

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var everyWidth = flag.Bool("every-width", false, "try views with every set of widths, which takes many builds")

// subjects returns few, by default, because each is a module to build.
func subjects() []subject {
	all := []subject{subtraction(tensor.U8), choice(tensor.F32), resizing(tensor.U16, tensor.U8)}
	if testing.Short() {
		return all[:1]
	}
	if *everyWidth {
		all = append(all, choice(tensor.C128))
		for _, dt := range unsigned.List() {
			all = append(all, subtraction(dt), choice(dt), resizing(dt, tensor.U64), resizing(tensor.U32, dt), resizing(tensor.U64, dt))
		}
	}
	return all
}

// eachPlan calls test with the subjects under each way of running a map: as it would be at the test's small sizes,
// with several packs for a work-item, in staged blocks, and in pieces as if 32 bits were too few.
func eachPlan(t *testing.T, subjects []subject, test func(s subject)) {
	usual := tuning
	defer func() { tuning = usual }()
	run := func() {
		for _, s := range subjects {
			test(s)
		}
		if t.Failed() {
			t.FailNow()
		}
	}
	run()
	tuning.waves = 0
	run()
	tuning.largeMap, tuning.blockBytes = 0, 3000
	run()
	tuning = usual
	defer gpu.LowerIndexLimit(1000)()
	run()
}

// verifyCommonViews tries the views that have paths of their own, on each side of the sizes that choose a path.
func verifyCommonViews(t *testing.T, d *gputest.Device, s subject) {
	for _, n := range []int{1, 15, 16, 33, 9001} {
		shape := []int{n}
		flat := func(margin int) array { return dense(shape, margin) }
		s.verify(t, d, shape, flat(0), flat(0), flat(0), flat(0))
		s.verify(t, d, shape, flat(3), flat(3), flat(0), flat(7))
		s.verify(t, d, shape, flat(0), flat(1), value, strided(shape, 1, 0))
		s.verify(t, d, shape, flat(5), value, inPlace, value)
		s.verify(t, d, shape, strided(shape, 0, 3), strided(shape, 0, -1), strided(shape, 1, 2), inPlace)
	}
	for _, shape := range [][]int{{211, 3}, {67, 8}, {9, 64}, {5, 531}} {
		rows, columns := shape[0], shape[1]
		row, column, transposed := strided(shape, 0, 0, 1), strided(shape, 0, 1, 0), strided(shape, 0, 1, rows)
		padded := strided(shape, 2, columns+16, 1)
		s.verify(t, d, shape, dense(shape, 0), row, dense(shape, 0), column)
		s.verify(t, d, shape, dense(shape, 1), column, row, inPlace)
		s.verify(t, d, shape, dense(shape, 0), transposed, padded, strided(shape, 0, 0, 9))
		s.verify(t, d, shape, padded, inPlace, transposed, row)
		s.verify(t, d, shape, padded, dense(shape, 2), padded, column)
		s.verify(t, d, shape, strided(shape, 0, 2*columns, 1), dense(shape, 0), column, row)
	}
}

func TestCommonViews(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		eachPlan(t, subjects(), func(s subject) { verifyCommonViews(t, d, s) })
	})
}

func TestSmallGroups(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, size := range []int{64, 1} {
			small := d.WithGroupSize(t, size)
			eachPlan(t, subjects()[:1], func(s subject) { verifyCommonViews(t, small, s) })
		}
	})
}

func TestRandomViews(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		random := rand.New(rand.NewPCG(1, 2))
		eachPlan(t, subjects(), func(s subject) {
			for range 40 {
				shape := randomShape(random)
				arrays := []array{randomView(random, shape, false)}
				for range 3 {
					input := randomView(random, shape, true)
					arrays = append(arrays, []array{input, input, input, input, value, inPlace}[random.IntN(6)])
				}
				s.verify(t, d, shape, arrays...)
			}
		})
	})
}

func randomShape(random *rand.Rand) []int {
	shape := make([]int, random.IntN(9))
	room := 4000
	for _, axis := range random.Perm(len(shape)) {
		dims := []int{1, 2, 2, 2, 3, 3, 4, 16, 17, 600}
		shape[axis] = min(dims[random.IntN(len(dims))], room)
		room /= shape[axis]
	}
	return shape
}

// randomView permutes, steps, pads and flips the axes of a dense array, and may broadcast some.
func randomView(random *rand.Rand, shape []int, mayBroadcast bool) array {
	order := random.Perm(len(shape))
	if random.IntN(3) > 0 {
		for i := range order {
			order[i] = len(shape) - 1 - i
		}
	}
	strides, stride := make([]int, len(shape)), 1
	for _, axis := range order {
		if mayBroadcast && random.IntN(4) == 0 {
			continue
		}
		stride = []int{2 * stride, stride + 1, stride, stride, stride, stride}[random.IntN(6)]
		strides[axis] = stride * []int{-1, 1, 1, 1, 1}[random.IntN(5)]
		stride *= shape[axis]
	}
	return strided(shape, random.IntN(2)*random.IntN(20), strides...)
}
