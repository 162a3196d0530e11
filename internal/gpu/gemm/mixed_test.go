package gemm_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// randomRow returns k weights of at most about 1, as bytes and as numbers.
func randomRow(r *rand.Rand, dt tensor.DType, k int) (data []byte, values []float32) {
	data, values = make([]byte, k/dt.BlockLen()*dt.Size()), make([]float32, k)
	if !tensor.PackedTypes.Has(dt) {
		for i := range values {
			values[i] = float32(r.IntN(255)-127) / 128
			check.SetFloat(dt, unsafe.Pointer(&data[i*dt.Size()]), float64(values[i]))
		}
		return data, values
	}
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	for at := 0; at < len(data); at += dt.Size() {
		for _, scale := range quant.Of(dt).Scales {
			data[at+scale+1] = data[at+scale+1]&0x87 | 0x08
		}
		if dt == tensor.MXFP4 {
			data[at] = 116 + data[at]%8
		} else if dt.BlockLen() == 1 {
			data[at] &^= 0x40
		}
	}
	quant.Of(dt).Dequantize(values, data)
	return data, values
}

// checkMixed multiplies by weights whose rows repeat, and have a gap of poison between them. Every 16 inputs are
// integers that reach 127, times a power of two, so that rounding them to int8 changes nothing.
func checkMixed(t *testing.T, d *gputest.Device, dt, weight tensor.DType, rounded bool, m, n, k, gap int) {
	t.Helper()
	r, x := rand.New(rand.NewPCG(uint64(n), uint64(k))), make([]float64, m*k)
	for i := range x {
		if x[i] = float64(r.IntN(255) - 127); i%16 == i/16%16 {
			x[i] = 127
		}
		x[i] /= float64(int(128) << (i / 32 % 3))
	}
	input := newImage(dt, order{}, 1, m, k, func(_, i, j int) (bits uint64) {
		check.SetFloat(dt, unsafe.Pointer(&bits), x[i*k+j])
		return bits
	})
	var rows [periodB][]byte
	sums, norms := make([]float64, m*periodB), make([]float64, m*periodB)
	for j := range min(n, periodB) {
		var values []float32
		rows[j], values = randomRow(r, weight, k)
		for i, v := range x {
			term := v * float64(values[i%k])
			sums[i/k*periodB+j] += term
			norms[i/k*periodB+j] += term * term
		}
	}
	var weights []byte
	for j := range n {
		weights = append(append(weights, bytes.Repeat([]byte{poison}, gap*weight.Size())...), rows[j%periodB]...)
	}
	if d.IsCUDA() {
		// compute-sanitizer counts a copy of part of a vector as a read of it all. A tensor's memory ends with a whole one too.
		weights = append(weights, bytes.Repeat([]byte{poison}, -len(weights)&(gpu.VectorBytes-1))...)
	}
	out := gputest.Upload(t, d, bytes.Repeat([]byte{poison}, m*(n+1)*dt.Size()))
	p := gemm.Mixed{Weight: weight, Int8: rounded, Product: gemm.Product{DType: dt, M: m, N: n, K: k, Matrices: [3]gemm.Matrix{
		{Memory: out, Line: n + 1, Step: 1}, {Memory: gputest.Upload(t, d, input.data), Line: input.Line, Step: 1},
		{Memory: gputest.Upload(t, d, weights), Line: k/weight.BlockLen() + gap, Step: 1},
	}}}
	p.Batch.Reset(nil)
	for _, origin := range []int{0, input.origin, gap} {
		p.Batch.Add(nil, nil, origin)
	}
	p.Simplify()
	check.OK(t, gemm.Engine{Queue: d.Queue, Scratch: d.Arena(t), TensorCores: gpu.HalfTypes.Has(dt) && gemm.HasAsyncCopies(d.Queue)}.MultiplyMixed(&p))
	got := gputest.Download[byte](t, d, out, m*(n+1)*dt.Size())
	tolerance := map[tensor.DType]float64{tensor.F32: 1e-5, tensor.F16: 2e-3, tensor.BF16: 2e-2}[dt]
	for at := range m * (n + 1) {
		i, j, value := at/(n+1), at%(n+1), check.Float(dt, unsafe.Pointer(&got[at*dt.Size()]))
		want, norm := sums[i*periodB+j%periodB], math.Sqrt(norms[i*periodB+j%periodB])
		if j == n && !math.IsNaN(value) || j < n && !(math.Abs(value-want) <= tolerance*(norm+math.Abs(want))) {
			t.Fatalf("%v %d×%d×%d, gap %d, int8 %v: result %d of row %d is %v, want %v", dt, m, n, k, gap, rounded, j, i, value, want)
		}
	}
}

func TestMixedProducts(t *testing.T) {
	gemm.LowerPanelLimit(t, 30000)
	floats := []tensor.DType{tensor.F32, tensor.BF16, tensor.F16}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		// These have one tile and many, a part of a stage, more than is staged at once, and several panels.
		shapes := [][3]int{{1, 1, 32}, {1, 333, 2304}, {2, 50, 800}, {3, 19, 17408}, {17, 70, 1280}}
		if isGPU(d) {
			shapes = append(shapes, [][3]int{{1, 4100, 4096}, {1, 6011, 2048}, {1, 150000, 256}, {4, 2049, 14336}, {8, 2500, 768}, {13, 300, 5120}, {33, 130, 1312}, {100, 70, 272}, {200, 90, 512}}...)
		}
		for _, weight := range append(tensor.PackedTypes.List(), floats...) {
			t.Run(weight.String(), func(t *testing.T) {
				for i, s := range shapes {
					dt, k := floats[(i+int(weight))%3], (s[2]+weight.BlockLen()-1)&-weight.BlockLen()
					if s[0] > 3 && !isGPU(d) || dt == weight && !isGPU(d) {
						dt = map[bool]tensor.DType{false: tensor.F32, true: tensor.BF16}[weight == tensor.F32]
					}
					gap := i % 2 * 16
					if tensor.BlockTypes.Has(weight) {
						gap = i % 2
						checkMixed(t, d, dt, weight, true, s[0], s[1], k, 1-gap)
					}
					checkMixed(t, d, dt, weight, false, s[0], s[1], k, gap)
				}
			})
		}
	})
}

func TestInt8Products(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, s := range []shape{{1, 1, 1, 1}, {2, 3, 5, 0}, {3, 65, 70, 131}, {1, 1, 300, 1030}, {1, 17, 18, 9001}} {
			t.Run(fmt.Sprint(s), func(t *testing.T) {
				for _, o := range orders {
					trial{shape: s, dtype: tensor.I32, orders: o}.checkInt8(t, d)
				}
			})
		}
	})
}

func (tr trial) checkInt8(t *testing.T, d *gputest.Device) {
	t.Helper()
	factor := func(b, line, k int) int8 { return int8(b + line*37 + k*k*11 + k/7) }
	images := [3]image{
		gemm.Out: newImage(tensor.I32, tr.orders[gemm.Out], tr.batch, tr.m, tr.n, func(b, i, j int) (sum uint64) {
			for k := range tr.k {
				sum += uint64(factor(b, i, k)) * uint64(factor(b, -j, k))
			}
			return sum
		}),
		gemm.A: newImage(tensor.I8, tr.orders[gemm.A], tr.batch, tr.m, tr.k, func(b, i, k int) uint64 { return uint64(factor(b, i, k)) }),
		gemm.B: newImage(tensor.I8, tr.orders[gemm.B], tr.batch, tr.n, tr.k, func(b, j, k int) uint64 { return uint64(factor(b, -j, k)) }),
	}
	p, want := gemm.Product{DType: tensor.I32, M: tr.m, N: tr.n, K: tr.k}, images[gemm.Out].data
	images[gemm.Out].data = bytes.Repeat([]byte{poison}, len(want))
	place(t, d, &p, tr.batch, images)
	p.Simplify()
	out := p.Matrices[gemm.Out].Memory
	check.OK(t, gemm.Engine{Queue: d.Queue, Scratch: d.Arena(t)}.MultiplyInt8(&p))
	if !bytes.Equal(gputest.Download[byte](t, d, out, len(want)), want) {
		t.Errorf("%+v has a wrong result", tr)
	}
}
