package gemm_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// finiteBlocks returns random blocks whose weights are finite in float16.
func finiteBlocks(dt tensor.DType, count int) []byte {
	data := make([]byte, count*dt.Size())
	_, _ = rand.NewChaCha8([32]byte{byte(dt)}).Read(data)
	for at := 0; at < len(data); at += dt.Size() {
		for _, scale := range quant.Of(dt).Scales {
			data[at+scale+1] = data[at+scale+1]&0x87 | 0x28
		}
		if dt == tensor.MXFP4 {
			data[at] = 120 + data[at]%8
		} else if dt.BlockLen() == 1 {
			data[at] &^= 0x08
		}
	}
	return data
}

// Each row of the input has a single 1, so each result is one weight, rounded.
func TestWgmmaDecodesEveryFormat(t *testing.T) {
	onHopper(t, func(t *testing.T, d *gputest.Device) {
		for i, weight := range tensor.PackedTypes.List() {
			t.Run(weight.String(), func(t *testing.T) {
				dt, tile := []tensor.DType{tensor.BF16, tensor.F16}[i%2], []wgmma.Tile{{Height: 128, Width: 256, Resident: 1}, {Height: 64, Width: 64, Resident: 2}, {Height: 128, Width: 160, Resident: 1}}[i%3]
				k := max(2112/weight.BlockLen()*weight.BlockLen(), 2304*(weight.BlockLen()/256))
				checkPacked(t, d, dt, weight, shape{1, k + 3, 131, k}, wgmma.Plan{Tile: tile, Down: 1, Across: 1, Splits: 1})
				checkPacked(t, d, dt, weight, shape{1, 70, 200, k}, wgmma.Plan{Tile: tile, Down: 1, Across: 1, Splits: 5})
				checkPacked(t, d, dt, weight, shape{1, 600, 3000, k}, wgmma.Plan{Tile: tile, Down: 2, Across: 1, Splits: 1})
			})
		}
	})
}

func checkPacked(t *testing.T, d *gputest.Device, dt, weight tensor.DType, s shape, plan wgmma.Plan) {
	t.Helper()
	const origin = 16
	blocks := s.k / weight.BlockLen()
	line := (blocks + 16) &^ 15
	data := finiteBlocks(weight, origin+(s.n-1)*line+blocks)
	x, want, row := make([]uint16, s.m*s.k), make([]uint16, s.m*s.n), make([]float32, s.k)
	for i := range s.m {
		x[i*s.k+i*7%s.k] = uint16(encode(dt, 1))
	}
	for j := range s.n {
		quant.Of(weight).Dequantize(row, data[(origin+j*line)*weight.Size():][:blocks*weight.Size()])
		for i := range s.m {
			check.SetFloat(dt, unsafe.Pointer(&want[i*s.n+j]), float64(row[i*7%s.k]))
		}
	}
	out := check.Must(d.Arena(t).Source.Alloc(2 * len(want)))
	p := gemm.Product{DType: dt, M: s.n, N: s.m, K: s.k, Matrices: [3]gemm.Matrix{
		{Memory: out, Line: 1, Step: s.n}, {Memory: gputest.Upload(t, d, data), Line: line, Step: 1}, {Memory: gputest.Upload(t, d, x), Line: s.k, Step: 1},
	}}
	p.Batch.Reset([]int{1})
	for _, offset := range []int{0, origin, 0} {
		p.Batch.Add([]int{1}, []int{0}, offset)
	}
	check.OK(t, gemm.Engine{Queue: d.Queue}.MultiplyPackedBy(&p, weight, plan))
	value := func(bits uint16) float64 { return check.Float(dt, unsafe.Pointer(&bits)) }
	slack := func(w float64) float64 {
		if len(quant.Of(weight).Scales) < 2 {
			return 0
		}
		return math.Abs(w)/128 + 1e-4
	}
	for i, got := range gputest.Download[uint16](t, d, out, len(want)) {
		// A sum of zeros loses its sign, and a weight that nearly cancels its block's minimum may round the other way.
		if got != want[i] && !(math.Abs(value(got)-value(want[i])) <= slack(value(want[i]))) {
			t.Fatalf("%v by %+v: weight %d of row %d is %x, want %x", s, plan, i/s.n*7%s.k, i%s.n, got, want[i])
		}
	}
}
