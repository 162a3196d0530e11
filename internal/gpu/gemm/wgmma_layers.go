package gemm

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

var errLayersApart = errors.New("the layers are not several, on one input of several rows, that each take one launch")

// Overlaps says why Hopper's kernels cannot run g's layers at the same time.
func (g *Gemv) Overlaps(info *driver.Info) error {
	if g.Count < 2 || g.M == 1 {
		return errLayersApart
	}
	for i := range g.Count {
		var err error
		switch p := g.Product(i); {
		case p.Weight != p.DType:
			err = p.DecodesInWgmma(info)
		case p.Aligned(A) && p.Aligned(B):
			err = p.SuitsWgmma(info)
		default:
			err = errLayersApart
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// MultiplyLayers queues g's layers, for any number of rows, and without the norm. It may change g.
// On Hopper they are one kernel, or else each starts before the one before it has ended.
func (e Engine) MultiplyLayers(g *Gemv) error {
	overlap := e.Hopper && g.Overlaps(e.Queue.DeviceInfo()) == nil
	later := wgmma.BeforeEnd
	if overlap && g.joins() {
		if plan, transposed := g.chooseJoined(e.Queue.ComputeUnits()); !g.Gated || plan.Splits == 1 {
			return e.multiplyJoined(g, &plan, transposed)
		}
	}
	if g.Gated {
		g.Layers[1].Out = g.Layers[0].Out
		g.Combine, g.Other, later = numeric.ActivateThenMultiply, g.Layers[0].Out.Memory, wgmma.BeforeStores
	}
	for i := g.Count - 1; i >= 0; i-- {
		p := g.Product(i)
		if overlap && !g.Gated {
			e.units = g.unitsFor(i, e.Queue.ComputeUnits())
		}
		if err := e.MultiplyMixed(&p); err != nil {
			return err
		}
		if overlap {
			e.await = later
		}
	}
	return nil
}

// unitsFor divides the compute units among the layers.
func (g *Gemv) unitsFor(layer, units int) int {
	total := 0
	for _, l := range g.Layers[:g.Count] {
		total += l.N
	}
	return max(int(int64(units)*int64(g.Layers[layer].N)/int64(total)), 1)
}
