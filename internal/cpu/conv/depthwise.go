package conv

import simd "github.com/tenon/tenon/internal/simd/conv"

// applyDepthwise computes the tile for some groups that have one filter each, or none.
func (w *worker) applyDepthwise(groups span) {
	w.load(groups, 0)
	w.setOperands(w.totals.data, groups, 0)
	channels, s := w.piece.channels, &w.microkernel

	// The next task usually stages the same tile of the next groups. Its pixels arrive during this one's arithmetic.
	top, left := w.rows.covered(w.down.first, 1).first, w.columns.covered(w.across.first, 1).first
	s.NextRow = channels.count * w.Src.Strides[1] * w.size
	s.Next = uintptr(w.Src.Data) + uintptr(w.Src.offset(w.batch.first, (groups.first+groups.count)*channels.count, top, left)*w.size)

	if w.hasWeights() && w.Kernel == [2]int{3, 3} && channels.count == 1 && w.rows.phases == 1 && w.rows.shift == 1 && w.across.count >= w.lanes {
		w.applyStencil(groups)
		return
	}
	s.Groups = groups.count
	w.fold.Run(w.Tier, w.lane, 1, s)
	w.finish(w.totals.data, groups)
}

// applyStencil computes the tile with fewer loads than the microkernel makes, and straight into the destination if it can.
func (w *worker) applyStencil(groups span) {
	s := &w.microkernel
	w.stencil = simd.Stencil{
		Box: simd.Box{
			Dst: w.destination(0, groups.first), Src: w.flat(s.Source, s.SourceGroup, 0),
			Planes: groups.count, Rows: w.down.count, Columns: w.across.count,
		},
		Middle: w.taps[1], Right: w.taps[2], Weights: s.Weights, WeightsPlane: s.WeightsRow, Start: s.Start, ReLU: s.ReLU,
		Next: s.Next, NextPlane: s.NextRow,
	}
	if w.DType != w.lane || w.stencil.Dst.Step != w.size || w.Activation != nil || w.Residual != nil {
		w.stencil.Dst = w.flat(w.totals.data, w.sumsRowBytes, 0)
		w.stencil.Run(w.Tier, w.lane)
		w.finish(w.totals.data, groups)
		return
	}
	w.stencil.Run(w.Tier, w.lane)
}
