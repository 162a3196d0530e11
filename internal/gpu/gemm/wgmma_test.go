package gemm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

func onHopper(t *testing.T, test func(t *testing.T, d *gputest.Device)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if !slices.Contains(d.DeviceInfo().Features, gpu.HopperFeature) {
			t.Skip("wgmma needs CUDA and capability 9.0")
		}
		test(t, d)
	})
}

// Each variant runs in every kind of cluster, with every kind of epilogue.
func TestWgmmaVariants(t *testing.T) {
	across := order{across: true}
	onHopper(t, func(t *testing.T, d *gputest.Device) {
		for i, v := range []struct {
			tile   wgmma.Tile
			orders [3]order
		}{
			{wgmma.NewTile(128, 256, 1), [3]order{}},
			{wgmma.NewTile(128, 224, 1), [3]order{across}},
			{wgmma.NewTile(128, 128, 2), [3]order{gemm.B: across}},
			{wgmma.NewTile(128, 192, 1), [3]order{across, across, across}},
			{wgmma.NewTile(128, 96, 1), [3]order{gemm.A: across}},
			{wgmma.NewTile(64, 64, 2), [3]order{}},
			{wgmma.NewTile(64, 16, 2), [3]order{across}},
			{wgmma.NewTile(128, 144, 1), [3]order{across}},
		} {
			t.Run(fmt.Sprintf("%d/%dx%d", i, v.tile.Height, v.tile.Width), func(t *testing.T) {
				checkVariant(t, d, v.tile, []tensor.DType{tensor.BF16, tensor.F16}[i%2], v.orders)
			})
		}
	})
}

func checkVariant(t *testing.T, d *gputest.Device, tile wgmma.Tile, dt tensor.DType, orders [3]order) {
	n := 0
	for _, cluster := range [][3]int{{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {1, 1, 2}, {1, 1, 5}, {2, 1, 2}} {
		plan := wgmma.Plan{Tile: tile, Down: cluster[0], Across: cluster[1], Splits: cluster[2]}
		t.Run(fmt.Sprint(cluster), func(t *testing.T) {
			for _, s := range []shape{{1, 128, 256, 320}, {3, 200, 328, 270}, {1, 5, 7, 257}, {2, 301, 131, 300}, {40, 257, 264, 264}} {
				n++
				tr := trial{shape: s, dtype: dt, orders: orders, layer: n%3 == 0, combine: numeric.Combine((n - 1) % 4)}
				tr.inPlace = tr.combine != numeric.Alone && n%8 > 4
				tr.orders[gemm.Out].unaligned, tr.orders[gemm.Out].backwards = n%7 == 6, n%11 == 10
				tr.checkBy(t, d, func(p *gemm.Product) error {
					if n%6 == 0 && !orders[gemm.Out].across && orders[gemm.A] == orders[gemm.B] {
						p.Transpose()
					}
					return gemm.Engine{Queue: d.Queue}.MultiplyBy(p, &plan)
				})
			}
		})
	}
}
