package gemm

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// eachUnit runs a test on each unit for bfloat16, or on its model where the CPU lacks it.
func eachUnit(t *testing.T, test func(t *testing.T, r *rand.Rand, u *matrix.Kernels)) {
	override(t, &alwaysOnUnit, true)
	for name, u := range matrix.All() {
		t.Run(name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, uint64(isa.Best()))), u) })
	}
}

func tryOnUnit(t *testing.T, r *rand.Rand, u *matrix.Kernels, m, n, k int) {
	t.Helper()
	operand := func(rows, cols int) stored {
		return store(t, r, tensor.BF16, pick(r, rowMajor, columnMajor, layout(r.IntN(int(layouts)))), rows, cols)
	}
	c := operand(m, n)
	p := Product{M: m, N: n, K: k, A: operand(m, k).Matrix, B: operand(k, n).Matrix, C: c.Matrix, Alpha: 1, Activation: pick(r, nil, &elementwise.ReLU), Unit: u}
	switch r.IntN(3) {
	case 0:
		p.Bias = operand(1, n).Matrix
		p.Bias.Row = 0
	case 1:
		p.Bias = operand(m, 1).Matrix
		p.Bias.Col = 0
	}
	c.fill(math.NaN)
	want := expected(&p)
	Multiply(u.Tier, &p)
	c.verify(t, want, p)
}

func TestSmallProductsOnUnits(t *testing.T) {
	eachUnit(t, func(t *testing.T, r *rand.Rand, u *matrix.Kernels) {
		for range trials(400) {
			size := func() int { return pick(r, r.IntN(3), r.IntN(20), r.IntN(100), 16*r.IntN(6)) }
			tryOnUnit(t, r, u, size(), size(), size())
		}
	})
}

func TestBlockBoundariesOnUnits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	override(t, &level2, 128<<10)
	override(t, &maxPasses, 3)
	eachUnit(t, func(t *testing.T, r *rand.Rand, u *matrix.Kernels) {
		for range trials(32) {
			most := pick(r, [3]int{110, 150, 700}, [3]int{20, 600, 300}, [3]int{1500, 20, 300}, [3]int{40, 20, 10000})
			tryOnUnit(t, r, u, 1+r.IntN(most[0]), 1+r.IntN(most[1]), 1+r.IntN(most[2]))
		}
	})
}

// The second half of each sum cancels the first. What is left is its rounding errors, which show any change of order even in bfloat16.
func TestBitsOnUnitsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	override(t, &level2, 128<<10)
	override(t, &maxPasses, 3)
	eachUnit(t, func(t *testing.T, r *rand.Rand, u *matrix.Kernels) {
		for _, size := range [][3]int{{70, 150, 650}, {40, 100, 1900}} {
			m, n, k := size[0], size[1], size[2]
			a, b, c := store(t, r, tensor.BF16, rowMajor, m, k), store(t, r, tensor.BF16, columnMajor, k, n), store(t, r, tensor.BF16, rowMajor, m, n)
			a.fill(r.NormFloat64)
			b.fill(r.NormFloat64)
			for term := range k / 2 {
				for i := range m {
					a.set(i, k/2+term, a.get(i, term))
				}
				for j := range n {
					b.set(k/2+term, j, -b.get(term, j))
				}
			}
			p := Product{M: m, N: n, K: k, A: a.Matrix, B: b.Matrix, C: c.Matrix, Alpha: 1, Unit: u}
			runtime.GOMAXPROCS(1)
			Multiply(u.Tier, &p)
			want := c.values()
			runtime.GOMAXPROCS(7)
			Multiply(u.Tier, &p)
			c.verify(t, want, p)
		}
	})
}
