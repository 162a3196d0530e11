package reduce_test

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/reduce"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var rounds = flag.Int("rounds", 100, "how many random calls to make of each op")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomCall returns a call on up to about limit elements.
func randomCall(random *rand.Rand, op string, limit int) call {
	shape := make([]int, 1+random.IntN(5))
	var axes []int
	for _, axis := range random.Perm(len(shape)) {
		shape[axis] = 1 + random.IntN(min(pick(random, 3, 9, 70, limit), limit))
		if limit /= shape[axis]; random.IntN(2) == 0 || axes == nil {
			axes = append(axes, axis)
		}
	}
	return newCall(random, op, pick(random, dtypesOf(op)...), shape, axes)
}

// checkInViews runs c into random views, and wants nothing outside them written.
func (c call) checkInViews(t *testing.T, random *rand.Rand) {
	t.Helper()
	want, seed := c.reference(), random.Uint64()
	for _, tier := range isa.Usable() {
		random := rand.New(rand.NewPCG(seed, uint64(tier))) // so that later calls do not depend on the machine's tiers
		var into, wholes []*tensor.Tensor
		for _, w := range want {
			view, whole := randomView(random, w.DType(), w.Shape())
			into, wholes = append(into, view), append(wholes, whole)
		}
		c.compare(t, tier, c.run(tier, into...), want)
		for i, view := range into {
			check.Must(ops.Copy(check.Must(tensor.Zeros(view.DType(), view.Shape()...)), ops.Into(view)))
			if slices.Max(check.Must(wholes[i].Bytes())) != 0 {
				t.Fatalf("%v on %v wrote outside its destination", c, tier)
			}
		}
	}
}

// checkInPlace runs c, if its output has its input's shape, into that input.
func (c call) checkInPlace(t *testing.T, random *rand.Rand) {
	t.Helper()
	x, want := c.inputs[0], c.reference()
	if len(want) > 1 || want[0].DType() != x.DType() || !slices.Equal(want[0].Shape(), x.Shape()) {
		return
	}
	seed := random.Uint64()
	for _, tier := range isa.Usable() {
		random := rand.New(rand.NewPCG(seed, uint64(tier)))
		c.inputs[0] = pick(random, scattered(random, x, false), check.Must(ops.Copy(x)))
		c.compare(t, tier, c.run(tier, c.inputs[0]), want)
	}
}

func TestRandomCallsMatchReference(t *testing.T) {
	count := *rounds
	if testing.Short() {
		count /= 8
	}
	for seed, op := range allOps {
		t.Run(op, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			for round := range count {
				if round == count/3 {
					reduce.Shrink(t)
				}
				c := randomCall(random, op, 3000)
				c.check(t)
				for i, x := range c.inputs {
					c.inputs[i] = scattered(random, x, op != "Prod")
				}
				c.checkInViews(t, random)
				c.checkInPlace(t, random)
			}
		})
	}
}

// These cross the limits of tiles, leaves, panels and parts as they really are.
var boundaries = []struct{ shape, axes []int }{
	{[]int{2, 4097}, []int{1}}, {[]int{2, 8192}, []int{1}}, {[]int{8193}, []int{0}}, {[]int{70001}, []int{0}},
	{[]int{1400, 3}, []int{1}}, {[]int{1025, 8}, []int{1}}, {[]int{130, 33}, []int{1}}, {[]int{4200, 1}, []int{1}},
	{[]int{5000, 3}, []int{0}}, {[]int{1030, 8}, []int{0}}, {[]int{257, 17}, []int{0}}, {[]int{17, 1100}, []int{0}},
	{[]int{140, 530}, []int{0}}, {[]int{500, 3, 3}, []int{1}}, {[]int{9, 70, 8}, []int{1}},
	{[]int{30, 7, 49}, []int{0, 2}}, {[]int{300, 9, 3}, []int{0, 2}}, {[]int{40, 3, 40, 3}, []int{0, 2}},
	{[]int{171, 19, 3}, []int{1}}, {[]int{2, 31, 67, 5}, []int{2}}, {[]int{3, 341, 3}, []int{1}},
}

func TestBlockBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, op := range allOps {
		for _, b := range boundaries {
			if testing.Short() && random.IntN(6) > 0 {
				continue
			}
			newCall(random, op, tensor.F32, b.shape, b.axes).check(t)
			newCall(random, op, pick(random, dtypesOf(op)...), b.shape, b.axes).check(t)
		}
	}
}

// Slabs are read several rows at a time, and how many depends on their width: they may have fewer.
func TestSlabsOfEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for _, dt := range []tensor.DType{tensor.U8, tensor.I16, tensor.BF16, tensor.F32, tensor.F64} {
		for lines := 2; lines <= 128/dt.Size(); lines++ {
			for _, length := range []int{6, 7, 15, 31, 33, 2 + random.IntN(70)} {
				newCall(random, pick(random, "Sum", "Max"), dt, []int{3, length, lines}, []int{1}).check(t)
			}
		}
	}
}

func TestLongLinesReadAsStreams(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	newCall(random, "Sum", tensor.F32, []int{600_011}, []int{0}).check(t)
	newCall(random, "Sum", tensor.F32, []int{261, 2100}, []int{0}).check(t)
	reduce.Shrink(t)
	for _, op := range folds {
		for _, dt := range dtypesOf(op) {
			newCall(random, op, dt, []int{2, 8<<10/dt.Size() + random.IntN(1<<10)}, []int{1}).check(t)
			newCall(random, op, dt, []int{2, 16 + random.IntN(30), 512/dt.Size() + random.IntN(40)}, []int{1}).check(t)
		}
	}
}

func TestSearchOfLongLinesOfBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for _, op := range []string{"ArgMax", "ArgMin"} {
		for _, shape := range [][]int{{1, 64}, {1100, 64}, {3, 5, 97}, {2, 70001}} {
			for _, dt := range []tensor.DType{tensor.I8, tensor.U8} {
				newCall(random, op, dt, shape, []int{len(shape) - 1}).checkInViews(t, random)
			}
		}
	}
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	reduce.Shrink(t)
	random := rand.New(rand.NewPCG(3, 3))
	for _, op := range allOps {
		for _, b := range boundaries {
			if testing.Short() && random.IntN(6) > 0 {
				continue
			}
			c := newCall(random, op, tensor.F32, b.shape, b.axes)
			check.Must(ops.Mul(c.inputs[0], tensor.Scalar[float32](1.0000123), ops.Into(c.inputs[0]))) // so that sums round
			runtime.GOMAXPROCS(1)
			want := c.run(isa.Best())
			for _, threads := range []int{2, 5} {
				runtime.GOMAXPROCS(threads)
				for i, got := range c.run(isa.Best()) {
					if !slices.Equal(check.Must(got.Bytes()), check.Must(want[i].Bytes())) {
						t.Fatalf("%v differs between 1 and %d threads", c, threads)
					}
				}
			}
		}
	}
}

func TestEmptyAndRankZero(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for _, op := range folds {
		for _, dt := range dtypesOf(op) {
			newCall(random, op, dt, nil, nil).check(t)
			if !slices.Contains(selections, op) {
				newCall(random, op, dt, []int{0}, nil).check(t)
				newCall(random, op, dt, []int{2, 0, 3}, []int{1}).checkInViews(t, random)
			}
		}
	}
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	if testing.Short() {
		t.Skip("short runs include those under the race detector, whose pools forget at random")
	}
	for _, dt := range []tensor.DType{tensor.F32, tensor.BF16} {
		x, y := check.Must(tensor.Zeros(dt, 9, 5)), check.Must(tensor.Zeros(dt, 9, 5))
		row, at := check.Must(tensor.Zeros(dt, 5)), check.Must(tensor.Zeros(tensor.I64, 5))
		intoY, intoRow, intoAt, down := ops.Into(y), ops.Into(row), ops.Into(at), ops.Axes(0)
		for name, run := range map[string]func(){
			"Mean":      func() { check.Must(ops.Mean(x, down, intoRow)) },
			"ArgMax":    func() { check.Must(ops.ArgMax(x, 0, intoAt)) },
			"CumSum":    func() { check.Must(ops.CumSum(x, 1, intoY)) },
			"Softmax":   func() { check.Must(ops.Softmax(x, 1, intoY)) },
			"LayerNorm": func() { check.Must(ops.LayerNorm(x, row, row, 1e-5, intoY)) },
		} {
			check.Equal(t, "allocations of "+name, testing.AllocsPerRun(50, run), 0)
		}
	}
}
