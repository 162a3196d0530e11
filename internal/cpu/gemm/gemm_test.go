package gemm

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// tryRandom checks one product of some size, with random layouts and options.
func tryRandom(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType, m, n, k int) {
	t.Helper()
	matrix := func(rows, cols int) stored {
		return store(t, r, dt, pick(r, rowMajor, columnMajor, layout(r.IntN(int(layouts)))), rows, cols)
	}
	c := matrix(m, n)
	p := Product{
		M: m, N: n, K: k, A: matrix(m, k).Matrix, B: matrix(k, n).Matrix, C: c.Matrix,
		Alpha: pick(r, 1, 1, -0.5), Activation: pick(r, nil, &elementwise.ReLU),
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
	Multiply(tier, &p)
	c.verify(t, want, p)
}

func trials(n int) int {
	if testing.Short() {
		return n / 16
	}
	return n
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs large products")
	}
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
			override(t, &inPlaceRows[tier], pick(r, fewRows, 72))
			override(t, &LacksLoads, pick(r, false, true))
			most := pick(r, [3]int{110, 150, 600}, [3]int{40, 500, 100}, [3]int{5, 300, 1000}, [3]int{26, 200, 300}, [3]int{300, 20, 900},
				[3]int{2000, 40, 20}, [3]int{3, 9, 20000}, [3]int{1, 600, 200}, [3]int{20, 40, 3000})
			tryRandom(t, r, tier, dt, 1+r.IntN(most[0]), 1+r.IntN(most[1]), 1+r.IntN(most[2]))
		}
	})
}

func TestBatches(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	eachKernel(t, func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType) {
		for range trials(120) {
			size := func() int { return 1 + r.IntN(pick(r, 1, 5, 40)) }
			count, m, n, k := 1+r.IntN(30), size(), size(), size()
			var batch loop.Nest
			batch.Reset([]int{count})
			// A batch is a tall matrix, each part of which has the rows of one product.
			stack := func(rows, cols int, shared bool) stored {
				s := store(t, r, dt, pick(r, rowMajor, layout(r.IntN(int(layouts)))), count*rows, cols)
				if shared {
					rows = 0
				}
				batch.Add([]int{count}, []int{rows * s.Row}, 0)
				return s
			}
			c, a, b := stack(m, n, false), stack(m, k, r.IntN(4) == 0), stack(k, n, r.IntN(3) == 0)
			p := Product{M: m, N: n, K: k, A: a.Matrix, B: b.Matrix, C: c.Matrix, Alpha: 1}
			var want []float64
			for i := range count {
				part := p
				part.A, part.B = a.moved(i*batch.Strides[operandA][0]), b.moved(i*batch.Strides[operandB][0])
				want = append(want, expected(&part)...)
			}
			MultiplyBatch(tier, &p, &batch)
			c.verify(t, want, p)
		}
	})
}

// kinds has M, N and K for each method, and for each way to block it.
var kinds = [][3]int{{101, 301, 523}, {1, 1003, 2101}, {5, 601, 303}, {19, 907, 301}, {603, 1, 701}, {2, 5, 70001}}

func TestBitsDoNotDependOnThreads(t *testing.T) {
	skipIfShort(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	eachKernel(t, func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType) {
		if dt.Size() == 2 {
			t.Skip("rounding to a half would hide a difference")
		}
		for _, size := range kinds {
			for _, l := range []layout{rowMajor, columnMajor} {
				m, n, k := size[0], size[1], size[2]
				a, b, c := store(t, r, dt, rowMajor, m, k), store(t, r, dt, l, k, n), store(t, r, dt, rowMajor, m, n)
				a.fill(r.NormFloat64)
				p := Product{M: m, N: n, K: k, A: a.Matrix, B: b.Matrix, C: c.Matrix, Alpha: 0.3, Activation: &elementwise.GELU}
				runtime.GOMAXPROCS(1)
				Multiply(tier, &p)
				want := c.values()
				for _, threads := range []int{2, 7} {
					runtime.GOMAXPROCS(threads)
					Multiply(tier, &p)
					c.verify(t, want, p)
				}
			}
		}
	})
}

func TestZeroTimesNaNIsNaN(t *testing.T) {
	eachKernel(t, func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType) {
		for _, l := range []layout{rowMajor, columnMajor} {
			for _, m := range []int{1, 20} {
				const n, k, column = 37, 50, 35
				a, b, c := store(t, r, dt, rowMajor, m, k), store(t, r, dt, l, k, n), store(t, r, dt, rowMajor, m, n)
				a.fill(func() float64 { return 0 })
				b.set(k-1, column, math.NaN())
				Multiply(tier, &Product{M: m, N: n, K: k, A: a.Matrix, B: b.Matrix, C: c.Matrix, Alpha: 1})
				for at, got := range c.values() {
					if math.IsNaN(got) != (at%n == column) {
						t.Fatalf("%d rows, layout %d: element %d is %v", m, l, at, got)
					}
				}
			}
		}
	})
}

// One running float32 total of these terms would be out by a percent.
func TestLongSumsStayAccurate(t *testing.T) {
	skipIfShort(t)
	const k, term = 1 << 20, float32(0.1)
	for _, tier := range isa.Usable() {
		for _, b := range []Matrix{{Col: 1}, {Row: 1}} { // every row of B is the same, or every column
			const m, n = 2, 9
			ones, terms, sums := slices.Repeat([]float32{1}, k), slices.Repeat([]float32{term}, k), make([]float32, m*n)
			b.Data, b.DType = unsafe.Pointer(&terms[0]), tensor.F32
			Multiply(tier, &Product{
				M: m, N: n, K: k, Alpha: 1, B: b,
				A: Matrix{unsafe.Pointer(&ones[0]), tensor.F32, 0, 1}, C: Matrix{unsafe.Pointer(&sums[0]), tensor.F32, n, 1},
			})
			for _, sum := range sums {
				if math.Abs(float64(sum/(k*term))-1) > 1e-5 {
					t.Fatalf("%v, %+v: a sum is %v, want %v", tier, b, sum, k*term)
				}
			}
		}
	}
}

func TestScratchIsBounded(t *testing.T) {
	const most = 16 << 20
	w := Acquire(isa.Best(), tensor.F32)
	defer w.Release()
	for _, m := range []int{1, 5, 20, 1 << 20} {
		for _, k := range []int{1, 40, 1 << 20} {
			for _, beta := range []float64{0, 1} {
				for _, strides := range [][2]int{{1 << 20, 1}, {1, 1 << 20}} {
					scattered, b := Matrix{nil, tensor.F16, 1 << 21, 2}, Matrix{nil, tensor.F32, strides[0], strides[1]}
					var p plan
					p.make(w, &Product{M: m, N: 1 << 20, K: k, A: scattered, B: b, C: scattered, Beta: beta}, nil)
					rows, depth := p.rows, min(p.depth, k)
					if p.reusesSums() {
						rows = min(rows, groupRows)
					}
					elements := rows*p.cols + min(p.rows, groupRows)*depth
					if p.method == packed || p.method == portable {
						elements += depth * p.cols
					}
					if elements > most/w.size {
						t.Errorf("%+v needs %d elements", p, elements)
					}
				}
			}
		}
	}
}
