package movement_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

// A copyCase makes a source and a destination of one shape, with sizes that vary with r.
type copyCase struct {
	name string
	make func(r *rand.Rand) (dst, src view)
}

func between(r *rand.Rand, low, high int) int { return low + r.IntN(high-low+1) }

func intoDense(src view) (view, view) { return dense(src.shape...), src }

var copyCases = []copyCase{
	{"one element", func(*rand.Rand) (view, view) { return intoDense(dense()) }},
	{"tiny", func(r *rand.Rand) (view, view) {
		order := r.Perm(8)
		src := dense(2, 1, 5, 1, 1, between(r, 1, 3), 1, 1).step(2, 2).broadcast(4, 2).flip(r.IntN(8))
		return dense(2, 1, 9, 3, 2, src.shape[5], 1, 1).step(2, 3).narrow(3, 1, 1).flip(r.IntN(8)).permute(order...), src.permute(order...)
	}},
	{"dense", func(r *rand.Rand) (view, view) { return intoDense(dense(between(r, 4096, 20000))) }},
	{"aligned window", func(r *rand.Rand) (view, view) {
		return intoDense(dense(300, 320).narrow(1, 16, 16*between(r, 14, 19)))
	}},
	{"window", func(r *rand.Rand) (view, view) {
		return intoDense(dense(3, 9, 701).narrow(1, 1, 7).narrow(2, r.IntN(17), between(r, 513, 680)))
	}},
	{"into a window", func(r *rand.Rand) (view, view) {
		n := between(r, 40, 300)
		return dense(150, 333).narrow(1, r.IntN(17), n), dense(150, n)
	}},
	{"short rows", func(r *rand.Rand) (view, view) {
		n := between(r, 1, 20)
		return intoDense(dense(between(r, 4100, 4200), n+2).narrow(1, r.IntN(3), n))
	}},
	{"short rows in planes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(17, 110, 4).narrow(1, 1, between(r, 87, 109)).narrow(2, r.IntN(2), 3))
	}},
	{"mirrored pixels", func(r *rand.Rand) (view, view) { return intoDense(dense(15, between(r, 96, 130), 3).flip(1)) }},
	{"reversed", func(r *rand.Rand) (view, view) { return intoDense(dense(9, between(r, 513, 600)).flip(1)) }},
	{"into reversed", func(r *rand.Rand) (view, view) {
		n := between(r, 4097, 5000)
		return dense(n).flip(0), dense(n)
	}},
	stepCase(2), stepCase(3), stepCase(4), stepCase(7),
	{"into steps", func(r *rand.Rand) (view, view) {
		n := between(r, 300, 400)
		return dense(15, 2*n).step(1, 2), dense(15, n)
	}},
	{"broadcast row", func(r *rand.Rand) (view, view) { return intoDense(dense(1, between(r, 513, 600)).broadcast(0, 9)) }},
	{"broadcast column", func(r *rand.Rand) (view, view) { return intoDense(dense(45, 1).broadcast(1, between(r, 100, 140))) }},
	{"aligned transpose", func(r *rand.Rand) (view, view) {
		return intoDense(dense(16*between(r, 6, 18), 16*between(r, 5, 18)).permute(1, 0))
	}},
	{"transpose", func(r *rand.Rand) (view, view) {
		return intoDense(dense(2, between(r, 97, 300), between(r, 65, 150)).permute(0, 2, 1))
	}},
	{"transposed view", func(r *rand.Rand) (view, view) {
		src := dense(between(r, 70, 140), 150).step(1, between(r, 1, 2)).flip(r.IntN(2)).permute(1, 0)
		return dense(src.shape[0], 160).narrow(1, r.IntN(17), src.shape[1]), src
	}},
	{"to planes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(2, between(r, 1100, 1300), between(r, 2, 4)).permute(0, 2, 1))
	}},
	{"to many planes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(between(r, 1000, 2500), between(r, 5, 20)).permute(1, 0))
	}},
	{"from planes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(2, between(r, 2, 20), between(r, 1100, 1300)).permute(0, 2, 1))
	}},
	{"transposed pixels", func(r *rand.Rand) (view, view) {
		return intoDense(dense(2, between(r, 171, 200), between(r, 43, 50), 3).flip(r.IntN(4)).permute(0, 2, 1, 3))
	}},
	{"transposed into steps", func(r *rand.Rand) (view, view) {
		n := between(r, 260, 270)
		return dense(130, 2*n).step(1, 2), dense(n, 130).permute(1, 0)
	}},
	{"many short axes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(between(r, 17, 70), 9, 3, between(r, 5, 14)).permute(3, 1, 2, 0))
	}},
	{"any order of eight axes", func(r *rand.Rand) (view, view) {
		return intoDense(dense(2, 3, 2, 5, 3, 2, 4, 7).flip(r.IntN(8)).permute(r.Perm(8)...))
	}},
}

func stepCase(step int) copyCase {
	return copyCase{fmt.Sprint("step ", step), func(r *rand.Rand) (view, view) {
		return intoDense(dense(9, step*between(r, 513, 600)+r.IntN(step)).step(1, step))
	}}
}

// checkMove runs a copy and compares every byte of the destination's buffer, margins and gaps too.
func checkMove(t *testing.T, d *gputest.Device, r *rand.Rand, width int, dst, src view, run func(dst, src driver.Region) error) error {
	want, from := randomBytes(r, dst.size*width), randomBytes(r, src.size*width)
	dstMemory, srcMemory := gputest.Upload(t, d, want), gputest.Upload(t, d, from)
	if err := run(dst.in(dstMemory), src.in(srcMemory)); err != nil {
		return err
	}
	sources := src.elements()
	for i, at := range dst.elements() {
		copy(want[at*width:][:width], from[sources[i]*width:])
	}
	if at := firstDifference(gputest.Download[byte](t, d, dstMemory, len(want)), want); at >= 0 {
		return fmt.Errorf("width %d, %+v from %+v: byte %d is wrong", width, dst, src, at)
	}
	return nil
}

func checkCopies(t *testing.T, d *gputest.Device, widths []int, rounds int) {
	for i, c := range copyCases {
		r := rand.New(rand.NewPCG(uint64(i), 1))
		for _, width := range widths {
			for round := range rounds {
				dst, src := c.make(r)
				run := func(to, from driver.Region) error { return movement.Copy(d.Queue, width, dst.shape, to, from) }
				if err := checkMove(t, d, r, width, dst.place(r, round%2 == 1), src.place(r, round%2 == 1), run); err != nil {
					t.Errorf("%s: %v", c.name, err)
				}
			}
		}
	}
}

func TestCopy(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) { checkCopies(t, d, testedWidths(), *rounds) })
}

func TestCopyInSmallGroups(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, size := range smallGroupSizes() {
			checkCopies(t, d.WithGroupSize(t, size), []int{1}, 2)
		}
	})
}

func TestCopyInPieces(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, limit := range []int{700, 9000} {
			restore := gpu.LowerIndexLimit(limit)
			checkCopies(t, d, []int{1}, 2)
			restore()
		}
	})
}

func TestFill(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		r := rand.New(rand.NewPCG(1, 2))
		for _, width := range testedWidths() {
			for round := range *rounds {
				restore := gpu.LowerIndexLimit([]int{gpu.IndexLimit(), 3000}[round/2%2])
				for _, dst := range []view{
					dense(), dense(between(r, 1, 9000)), dense(9, 320).narrow(1, 16, 64),
					dense(9, 333).narrow(1, r.IntN(17), between(r, 1, 300)), dense(3, 150).narrow(1, 1, 141), dense(5, 7, 20).step(2, 3).flip(1),
				} {
					checkFill(t, d, r, width, dst.place(r, round%2 == 1))
				}
				restore()
			}
		}
	})
}

func checkFill(t *testing.T, d *gputest.Device, r *rand.Rand, width int, dst view) {
	t.Helper()
	want, element := randomBytes(r, dst.size*width), randomBytes(r, width)
	memory := gputest.Upload(t, d, want)
	if err := movement.Fill(d.Queue, element, dst.shape, dst.in(memory)); err != nil {
		t.Fatal(err)
	}
	for _, at := range dst.elements() {
		copy(want[at*width:], element)
	}
	if !bytes.Equal(gputest.Download[byte](t, d, memory, len(want)), want) {
		t.Errorf("width %d, %+v: wrong bytes", width, dst)
	}
}

// idle is a device on which kernels load and launch without doing anything.
type idle struct{}

func (idle) Load(driver.Source) (driver.Program, error)              { return idle{}, nil }
func (idle) Function(string) (driver.Function, error)                { return idle{}, nil }
func (idle) MaxGroupSize() int                                       { return 1024 }
func (idle) Launch(driver.Function, driver.Grid, []driver.Arg) error { return nil }

func planner(tb testing.TB, dst, src view) func() {
	q := gpu.NewLibrary(idle{}, driver.Info{}, nil).NewQueue(idle{})
	return func() {
		if err := movement.Copy(q, 4, dst.shape, dst.in(nil), src.in(nil)); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestCopyAllocatesNothing(t *testing.T) {
	for _, c := range copyCases {
		dst, src := c.make(rand.New(rand.NewPCG(1, 1)))
		if count := testing.AllocsPerRun(100, planner(t, dst, src)); count > 0 {
			t.Errorf("%s: %v allocations", c.name, count)
		}
	}
}

func BenchmarkPlanTinyCopy(b *testing.B) {
	plan := planner(b, dense(4, 4), dense(8, 8).narrow(0, 1, 4).narrow(1, 1, 4))
	for b.Loop() {
		plan()
	}
}
