package gemm

import (
	"math"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

var joinedKernels = wgmma.Declare(gpu.Module{Name: "gemm-wgmma-joined", Files: sources, Source: "kernels/wgmma_joined.cu"}, "layers", 4)

// joinedParams mirrors Params in kernels/wgmma_joined.cu.
type joinedParams struct {
	input, weights wgmma.Factor
	results        wgmma.Results
	schedule       wgmma.Schedule
	starts         [MaxLayers - 1]uint32
	layers         uint32
	activation     gpu.Activation
}

// pieceRows is what the rows of weights of each layer side by side are padded to.
const pieceRows = 64

func (g *Gemv) array(r *quant.Rows, lines, length int) wgmma.Array {
	return wgmma.Array{Memory: r.Memory, Origin: r.Origin, Lines: lines, Length: length, Pitch: r.Line, Step: r.Step}
}

// joins reports whether one kernel can compute layers that [Gemv.Overlaps] has accepted.
func (g *Gemv) joins() bool {
	for i := range g.Count {
		l := &g.Layers[i]
		if out := g.array(&l.Out, g.M, l.N); l.Weights.DType != g.X.DType || l.Bias.Memory != nil ||
			!g.Gated && l.Activation != gpu.NoActivation || (i == 0 || !g.Gated) && !out.Storable() {
			return false
		}
	}
	return g.Combine == numeric.Alone && g.joinedShape(false).Columns <= gpu.IndexLimit()
}

// joinedShape gives the tiles' columns to the weights, or their rows if it is transposed.
func (g *Gemv) joinedShape(transposed bool) wgmma.Shape {
	s := wgmma.Shape{Rows: g.M, Columns: g.Layers[0].N, K: g.K, Batch: [...]int{1, 1, 1}}
	for i := 1; i < g.Count && !g.Gated; i++ {
		s.Columns = numeric.RoundUp(s.Columns, pieceRows) + g.Layers[i].N
	}
	if transposed {
		s.Transpose()
	}
	return s
}

func (g *Gemv) chooseJoined(units int) (plan wgmma.Plan, transposed bool) {
	s, swapped := g.joinedShape(false), g.joinedShape(true)
	plan, time := wgmma.Products.Choose(&s, !g.Gated, units)
	if other, otherTime := wgmma.Products.Choose(&swapped, false, units); otherTime < time {
		return other, true
	}
	return plan, false
}

// multiplyJoined queues layers as one kernel. A gate's plan has no splits. Other tiles hold whole pieces of the weights.
func (e Engine) multiplyJoined(g *Gemv, pl *wgmma.Plan, transposed bool) error {
	const input, inputEdge, weights, gateEdges, outs = 0, 1, 2, 4, 6 // in maps
	var maps [outs + MaxLayers]gpu.TensorMap
	params := joinedParams{starts: [...]uint32{math.MaxUint32, math.MaxUint32}, layers: uint32(g.Count), activation: g.Layers[0].Activation}
	v := wgmma.Variant{Tile: pl.Tile, BF16: g.X.DType == tensor.BF16, Transposed: transposed, Kind: numeric.OneIf(g.Gated)}
	s, x, piece := g.joinedShape(transposed), g.array(&g.X, g.M, g.K), *pl
	if !g.Gated && transposed {
		piece.Height = pieceRows
	} else if !g.Gated {
		piece.Width = pieceRows
	}
	inputIs, weightsAre := A, B
	if transposed {
		inputIs, weightsAre = B, A
	}
	params.schedule.Set(pl, &s)
	err := e.setFactor(&params.input, &maps[input], &maps[inputEdge], &x, inputIs, false, pl, &s)
	for i, start := 0, 0; i < g.Count && err == nil; i++ {
		l := &g.Layers[i]
		w, out := g.array(&l.Weights, l.N, g.K), g.array(&l.Out, g.M, l.N)
		var edge *gpu.TensorMap
		if g.Gated {
			edge = &maps[gateEdges+i]
		} else if i > 0 {
			params.starts[i-1] = uint32(start)
		}
		err = e.setFactor(&params.weights, &maps[weights+i], edge, &w, weightsAre, false, &piece, &s)
		if err == nil && (i == 0 || !g.Gated) {
			err = params.results.Set(e.Queue, &maps[outs+i], &out, &v, &wgmma.Epilogue{}, &s)
		}
		start += numeric.RoundUp(l.N, pieceRows)
	}
	if err != nil {
		return err
	}
	return wgmma.Launch(e.Queue, joinedKernels, &v, &params.schedule, maps[:], &params)
}
