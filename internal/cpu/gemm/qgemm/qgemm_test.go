package qgemm

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// Scales are any bits here: subnormal, infinite or NaN.
func TestDequantizeGivesTheTablesBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dt := range tensor.PackedTypes.List() {
		for _, blocks := range []int{1, 3, 4, 5, 63, 700} {
			n := blocks * dt.BlockLen()
			src, dst := newMatrix(t, dt, 1, blocks, 0), newMatrix(t, tensor.F32, 1, n, 0)
			fillBytes(random, bytesOf(src, 0, blocks))
			want := decodeRow(src, 0, n)
			for _, tier := range isa.Usable() {
				clearRow(dst, n)
				Dequantize(tier, dst, src, &loop.Nest{Rank: 1, Operands: 2, Shape: [loop.MaxRank]int{blocks}, Strides: [loop.MaxOperands][loop.MaxRank]int{{dt.BlockLen()}, {1}}})
				for i, w := range want {
					if got := element(dst, 0, i); math.Float64bits(got) != math.Float64bits(w) && (!math.IsNaN(got) || !math.IsNaN(w)) {
						t.Fatalf("%v on %v: element %d of %d is %v, want %v", dt, tier, i, n, got, w)
					}
				}
			}
		}
	}
}

// worstError returns the greatest error of a product whose epilogue is given, over the root of the sum of its terms' squares.
func worstError(p *gemm.Product, epilogue func(sum float64, i, j int) float64) (worst float64) {
	x := make([][]float64, p.M)
	for i := range x {
		x[i] = decodeRow(p.A, i, p.K)
	}
	for j := range p.N {
		weights := decodeRow(p.B.T(), j, p.K)
		for i := range p.M {
			var sum, squares float64
			for k, w := range weights {
				sum, squares = sum+w*x[i][k], squares+w*w*x[i][k]*x[i][k]
			}
			worst = max(worst, math.Abs(element(p.C, i, j)-epilogue(sum, i, j))/math.Sqrt(squares))
		}
	}
	return worst
}

func plain(sum float64, _, _ int) float64 { return sum }

// The limits of worstError. Rounding both sides to 8 bits gives errors with a deviation of 0.01.
var limits = map[bool]float64{false: 1e-5, true: 0.06}

func TestEveryFormatAndWay(t *testing.T) {
	shrinkBlocks(t)
	eachEngine(t, true, func(t *testing.T, e *Engine) {
		random := rand.New(rand.NewPCG(3, 4))
		types := tensor.PackedTypes | tensor.FloatTypes
		if e.dotRows == 0 { // a model, whose part does not depend on the format
			types = tensor.SetOf(tensor.Q4_0)
		}
		for _, dt := range types.List() {
			for i, shape := range [][3]int{{1, 37, 160}, {2, 3, 32}, {1, 5, 192}, {1, 3, 224}, {3, 17, 128}, {7, 3, 480}, {1, 2, 2240}, {4, 21, 2080}, {26, 9, 192}, {25, 67, 96}, {33, 2, 1312}} {
				m, n, k := shape[0], shape[1], numeric.RoundUp(shape[2], dt.BlockLen())
				if dt.BlockLen() == 1 {
					k -= i
				}
				p := linear(t, randomFloats(t, random, tensor.F32, m, k, i%2), randomWeights(t, random, dt, n, k, i%3), m, n, k)
				for rounds, limit := range limits {
					e.Multiply(p, rounds)
					if worst := worstError(p, plain); !(worst <= limit) {
						t.Errorf("%v, %d×%d×%d, rounding %t: the error is %g", dt, m, n, k, rounds, worst)
					}
				}
			}
		}
	})
}

func TestEpiloguesAndViews(t *testing.T) {
	shrinkBlocks(t)
	eachEngine(t, true, func(t *testing.T, e *Engine) {
		random := rand.New(rand.NewPCG(5, 6))
		for i, shape := range [][3]int{{1, 300, 160}, {6, 20, 576}, {130, 35, 96}, {100, 9, 576}, {30, 140, 64}} {
			m, n, k := shape[0], shape[1], shape[2]
			dt := []tensor.DType{tensor.F32, tensor.F16, tensor.F64}[i%3]
			weights := randomWeights(t, random, tensor.Q5_0, n, k, 1).From(n-1, 0)
			weights.Row = -weights.Row
			p := linear(t, randomFloats(t, random, dt, k, m, 1).T(), weights, m, n, k)
			p.Bias, p.Activation, p.Combine, p.Other = randomFloats(t, random, dt, 1, n, 0), &elementwise.ReLU, numeric.ActivateThenAdd, p.C.Data
			p.Bias.Row = 0
			other := func(i, j int) float64 { return float64((i+3*j)%8) / 4 }
			for rounds, limit := range limits {
				fill(p.C, m, n, other)
				e.Multiply(p, rounds)
				if dt == tensor.F16 {
					limit += 0.005
				}
				if worst := worstError(p, func(sum float64, i, j int) float64 { return max(sum+element(p.Bias, 0, j), 0) + other(i, j) }); !(worst <= limit) {
					t.Errorf("%v, %d×%d×%d, rounding %t: the error is %g", dt, m, n, k, rounds, worst)
				}
			}
		}
	})
}

// q8Row returns one row of q8_0 whose scales are 1.
func q8Row(t *testing.T, k int, code func(i int) int8) gemm.Matrix {
	weights := newMatrix(t, tensor.Q8_0, 1, k/32, 0)
	for i := range k {
		block := bytesOf(weights.From(0, i/32), 0, 1)
		block[1], block[2+i%32] = 0x3c, byte(code(i))
	}
	return weights
}

func TestExtremeValues(t *testing.T) {
	inf := math.Inf(1)
	eachEngine(t, true, func(t *testing.T, e *Engine) {
		for _, m := range []int{1, 4, 40} {
			for _, k := range []int{32, 128, 512} {
				for _, c := range []struct {
					first, rest float64
					weight      int8
				}{{3000, 3000, 1}, {1e7, 1e7, 1}, {127, 127, 127}, {-127, -127, -128}, {0, 0, 5}, {1e35, 1e35, 1}, {1e-38, 1e-38, 3}, {inf, 1, -1}, {math.NaN(), 1, 0}} {
					x := fill(newMatrix(t, tensor.F32, m, k, 0), m, k, func(_, j int) float64 { return []float64{c.first, c.rest}[min(j, 1)] })
					p := linear(t, x, q8Row(t, k, func(int) int8 { return c.weight }), m, 1, k)
					e.Multiply(p, true)
					got, want := element(p.C, m-1, 0), (c.first+float64(k-1)*c.rest)*float64(c.weight)
					if got != want && !(math.Abs(got/want-1) <= 1e-4) && (!math.IsNaN(got) || !math.IsNaN(want)) {
						t.Errorf("%d×%d of %v: got %v, want %v", m, k, c, got, want)
					}
				}
			}
			outlier := fill(newMatrix(t, tensor.F32, m, 32, 0), m, 32, func(_, j int) float64 { return []float64{1000, 0.25}[min(j, 1)] })
			p := linear(t, outlier, q8Row(t, 32, func(i int) int8 { return int8(min(i, 1)) }), m, 1, 32)
			if e.Multiply(p, false); element(p.C, m-1, 0) != 7.75 {
				t.Errorf("%d rows with an outlier: got %v, want 7.75", m, element(p.C, m-1, 0))
			}
		}
	})
}

func TestInt8IsExact(t *testing.T) {
	shrinkBlocks(t)
	eachEngine(t, true, func(t *testing.T, e *Engine) {
		random := rand.New(rand.NewPCG(7, 8))
		operand := func(rows, cols int, transposed, least bool) gemm.Matrix {
			if transposed {
				rows, cols = cols, rows
			}
			m := newMatrix(t, tensor.I8, rows, cols, 1)
			for i := range rows {
				if fillBytes(random, bytesOf(m, i, cols)); least {
					copy(bytesOf(m, i, cols), bytes.Repeat([]byte{0x80}, cols))
				}
			}
			if transposed {
				return m.T()
			}
			return m
		}
		for _, shape := range [][3]int{{1, 70, 33}, {96, 64, 70}, {5, 3, 600}, {125, 17, 515}, {32, 129, 19}, {96, 32, 520}, {3, 9, 0}} {
			for variant := range 4 {
				m, n, k := shape[0], shape[1], shape[2]
				p := &gemm.Product{M: m, N: n, K: k, Alpha: 1, C: newMatrix(t, tensor.I32, m, n, 1),
					A: operand(m, k, variant == 1, variant == 3), B: operand(k, n, variant == 2, variant == 3)}
				e.Multiply(p, false)
				for at := range m * n {
					var want int32
					for l := range k {
						want += int32(*(*int8)(p.A.From(at/n, l).Data)) * int32(*(*int8)(p.B.From(l, at%n).Data))
					}
					if got := *(*int32)(p.C.From(at/n, at%n).Data); got != want {
						t.Fatalf("%v, variant %d: element (%d, %d) is %d, want %d", shape, variant, at/n, at%n, got, want)
					}
				}
			}
		}
	})
}

func TestThreadsGiveTheSameBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	shrinkBlocks(t)
	slabRows = 200
	const n, k = 150, 3 * quant.MaxBlockLen
	random := rand.New(rand.NewPCG(9, 10))
	weights := randomWeights(t, random, tensor.Q4_K, n, k, 0)
	for _, m := range []int{1, 7, 140} {
		p := linear(t, randomFloats(t, random, tensor.F32, m, k, 0), weights, m, n, k)
		eachEngine(t, false, func(t *testing.T, e *Engine) {
			for rounds := range limits {
				results := map[string]bool{}
				for _, threads := range []int{1, 7} {
					runtime.GOMAXPROCS(threads)
					e.Multiply(p, rounds)
					results[string(bytesOf(p.C, 0, (m-1)*p.C.Row+n))] = true
				}
				if len(results) > 1 {
					t.Errorf("%d rows, rounding %t: the results differ", m, rounds)
				}
			}
		})
	}
}

// BenchmarkLinear goes through more weights than the caches hold, as a model does.
func BenchmarkLinear(b *testing.B) {
	const n, k, total = 2048, 2048, 256 << 20
	random := rand.New(rand.NewPCG(1, 2))
	for _, dt := range tensor.PackedTypes.List() {
		b.Run(dt.String(), func(b *testing.B) {
			blocks := n * k / dt.BlockLen()
			copies := total / (blocks * dt.Size())
			all, one := newMatrix(b, dt, copies, blocks, 0), randomWeights(b, random, dt, n, k, 0)
			for i := range copies {
				copy(bytesOf(all, i, blocks), bytesOf(one, 0, blocks))
			}
			for _, m := range []int{1, 2, 4, 8, 16, 24, 32, 128, 512} {
				for _, precision := range []string{"exact", "int8"} {
					b.Run(fmt.Sprintf("rows=%d/%s", m, precision), func(b *testing.B) {
						p := linear(b, randomFloats(b, random, tensor.F32, m, k, 0), one, m, n, k)
						eachEngine(b, false, func(b *testing.B, e *Engine) {
							b.SetBytes(int64(blocks * dt.Size()))
							for i := 0; b.Loop(); i++ {
								p.B.Data = all.From(i%copies, 0).Data
								e.Multiply(p, precision == "int8")
							}
							b.ReportMetric(float64(b.N*m)*n*k/float64(b.Elapsed()), "GMAC/s")
						})
					})
				}
			}
		})
	}
}
