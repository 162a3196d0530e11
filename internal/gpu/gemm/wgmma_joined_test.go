package gemm_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// One kernel must give the bits that each layer gives on its own, since sums of small integers are exact.
func TestWgmmaJoinsLayers(t *testing.T) {
	plan := func(height, width, resident, down, splits int) wgmma.Plan {
		return wgmma.Plan{Tile: wgmma.NewTile(height, width, resident), Down: down, Across: 1, Splits: splits}
	}
	onHopper(t, func(t *testing.T, d *gputest.Device) {
		for _, c := range []struct {
			dt                tensor.DType
			plan              wgmma.Plan
			gated, transposed bool
			m, k              int
			n                 []int
		}{
			{tensor.BF16, plan(128, 192, 1, 2, 1), false, false, 300, 264, []int{264, 8, 136}},
			{tensor.BF16, plan(128, 192, 1, 1, 3), false, false, 5, 520, []int{128, 72}},
			{tensor.BF16, plan(64, 16, 2, 1, 2), false, true, 13, 520, []int{200, 64, 40}},
			{tensor.F16, plan(128, 112, 1, 2, 1), false, true, 1000, 72, []int{1064, 8, 1200}},
			{tensor.BF16, plan(128, 224, 1, 2, 1), true, false, 300, 1096, []int{456, 456}},
			{tensor.BF16, plan(128, 224, 1, 1, 1), true, false, 1100, 64, []int{4008, 4008}},
			{tensor.BF16, plan(64, 16, 2, 1, 1), true, true, 5, 72, []int{136, 136}},
			{tensor.F16, plan(128, 256, 1, 1, 1), true, true, 270, 328, []int{136, 136}},
		} {
			g := gemm.Gemv{M: c.m, K: c.k, X: smallIntegers(t, d, c.dt, c.m, c.k), Count: len(c.n), Gated: c.gated}
			for i, n := range c.n {
				g.Layers[i] = gemm.Layer{N: n, Weights: smallIntegers(t, d, c.dt, n, c.k)}
			}
			if c.gated {
				g.Layers[0].Activation = []gpu.Activation{gpu.SiLU, gpu.GELU}[c.m%3%2]
			}
			e := gemm.Engine{Queue: d.Queue}
			want := layerResults(t, d, g, func(g *gemm.Gemv) error { return multiplyApart(e, g) })
			got := layerResults(t, d, g, func(g *gemm.Gemv) error { return e.MultiplyJoinedBy(g, &c.plan, c.transposed) })
			if !bytes.Equal(got, want) {
				t.Errorf("%+v: one kernel differs from one for each layer", c)
			}
		}
	})
}

func multiplyApart(e gemm.Engine, g *gemm.Gemv) (err error) {
	if g.Gated {
		g.Layers[1].Out = g.Layers[0].Out
		g.Combine, g.Other = numeric.ActivateThenMultiply, g.Layers[0].Out.Memory
	}
	for i := g.Count - 1; i >= 0 && err == nil; i-- {
		p := g.Product(i)
		err = e.MultiplyBy(&p.Product, &wgmma.Plan{Tile: wgmma.NewTile(128, 256, 1), Down: 1, Across: 1, Splits: 1})
	}
	return err
}

func smallIntegers(t *testing.T, d *gputest.Device, dt tensor.DType, lines, length int) quant.Rows {
	const origin = 8
	bits := make([]uint16, origin+lines*(length+8))
	for i := range bits {
		bits[i] = uint16(encode(dt, rand.IntN(3)-1))
	}
	return quant.Rows{Memory: gputest.Upload(t, d, bits), DType: dt, Origin: origin, Line: length + 8, Step: 1}
}

// layerResults returns the memory of all results, and of the gaps between their rows.
func layerResults(t *testing.T, d *gputest.Device, g gemm.Gemv, multiply func(*gemm.Gemv) error) []byte {
	line := 8
	for _, l := range g.Layers {
		line += l.N + 8
	}
	out := gputest.Upload(t, d, bytes.Repeat([]byte{poison}, 2*(g.M+1)*line))
	for i, origin := 0, 8; i < g.Count; i++ {
		g.Layers[i].Out = quant.Rows{Memory: out, DType: g.X.DType, Origin: origin, Line: line, Step: 1}
		origin += g.Layers[i].N + 8
	}
	check.OK(t, multiply(&g))
	return gputest.Download[byte](t, d, out, 2*(g.M+1)*line)
}
