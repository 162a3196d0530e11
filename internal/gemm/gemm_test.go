package gemm

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/simd/vmath"
	"github.com/tenon/tenon/tensor"
)

// matrixPacker supplies a matrix that is in memory after all.
type matrixPacker Matrix

func (m matrixPacker) Pack(dst Panels, offset, k, depth, j, cols int) {
	src, out := Matrix(m).moved(offset).From(k, j), Matrix{dst.Data, workingType(m.DType), dst.Step, 1}
	for row := range depth {
		for col := range cols {
			out.set(row, col/dst.Width*dst.Next+col%dst.Width, src.get(row, col))
		}
	}
}

// tryRandom checks one product of some size, with random layouts and options.
func tryRandom(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType, m, n, k int) {
	t.Helper()
	matrix := func(rows, cols int) stored {
		return store(t, r, dt, pick(r, rowMajor, columnMajor, layout(r.IntN(int(layouts)))), rows, cols)
	}
	c := matrix(m, n)
	p := Product{
		M: m, N: n, K: k, A: matrix(m, k).Matrix, B: matrix(k, n).Matrix, C: c.Matrix,
		Alpha: pick(r, 1, 1, -0.5), Activation: pick(r, nil, &vmath.ReLU),
	}
	switch r.IntN(4) {
	case 0:
		p.Beta = pick(r, 1.0, 2)
	case 1:
		p.Bias = matrix(1, n).Matrix
		p.Bias.Row = 0
	case 2:
		p.Bias = matrix(m, 1).Matrix
		p.Bias.Col = 0
	}
	if p.Beta == 0 {
		c.fill(math.NaN)
	}
	want := expected(&p)
	if r.IntN(6) == 0 {
		p.Packer, p.B = matrixPacker(p.B), Matrix{DType: dt}
	}
	Multiply(tier, &p)
	c.verify(t, want, p)
}

func trials(n int) int {
	if testing.Short() {
		return n / 8
	}
	return n
}

func TestSmallProducts(t *testing.T) {
	eachKernel(t, func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType) {
		for range trials(600) {
			size := func() int { return r.IntN(pick(r, 3, 14, 40, 70)) }
			tryRandom(t, r, tier, dt, size(), size(), size())
		}
	})
}

// Tiny caches put every boundary between blocks, tasks and levels of summation inside modest matrices.
func TestBlockBoundaries(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	override(t, &level1, 2<<10)
	override(t, &level2, 128<<10)
	override(t, &maxPasses, 3)
	eachKernel(t, func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType) {
		for range trials(80) {
			most := pick(r, [3]int{110, 150, 600}, [3]int{5, 300, 1000}, [3]int{26, 200, 300}, [3]int{300, 20, 900},
				[3]int{2000, 40, 20}, [3]int{3, 9, 20000}, [3]int{1, 600, 200}, [3]int{20, 40, 3000})
			tryRandom(t, r, tier, dt, 1+r.IntN(most[0]), 1+r.IntN(most[1]), 1+r.IntN(most[2]))
		}
	})
}
