package conv

import (
	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/cpu/reduce"
)

// maxPoolTaps is the largest window that is pooled tap by tap.
const maxPoolTaps = 1024

func (s *Slide) pool(op *operation) {
	// Vectors run across windows, unless there are few of them, as in global pooling, or they are large.
	rows, columns := s.Kernel[0], s.Kernel[1]
	if windows := s.Dst.Shape[2] * s.Dst.Shape[3]; rows > maxPoolTaps/columns || rows*columns >= 16*windows {
		s.reduceWindows(op)
		return
	}
	op.Groups = s.Src.Shape[1]
	c, _ := s.cropped()
	c.run(op)
}

// reduceWindows makes one reduction for each place of the window, over all images and channels.
func (s *Slide) reduceWindows(op *operation) {
	fold, size := &reduce.Max, s.DType.Size()
	if op.averages {
		fold = &reduce.Mean
	}
	var dst reduce.Array
	covered := reduce.Input{Tier: s.Tier, DType: s.DType, Rank: 4}
	covered.Reduced[2], covered.Reduced[3] = true, true
	copy(covered.Shape[:], s.Src.Shape[:])
	copy(covered.Strides[:], s.Src.Strides[:])
	copy(dst.Strides[:], s.Dst.Strides[:])
	rows, columns := s.axis(0, 1), s.axis(1, 1)
	for y := range rows.outputs {
		for x := range columns.outputs {
			down, across := rows.covered(y), columns.covered(x)
			covered.Shape[2], covered.Shape[3] = down.count, across.count
			covered.Data = s.Src.place(size, 0, 0, down.first, across.first).Data
			dst.Data = s.Dst.place(size, 0, 0, y, x).Data
			fold.Run(&dst, &covered)
		}
	}
}

// countPixels sets the divisor of each of the tile's totals.
func countPixels[T constraints.Float](w *worker) {
	counts := elements[T](w.divisors.data, w.vectors*w.lanes)
	for i := range counts {
		counts[i] = 1
	}
	for y := range w.down.count {
		height := w.rows.covered(w.down.first + y).count
		for x := range w.across.count {
			counts[y*w.pitch+x] = T(height * w.columns.covered(w.across.first+x).count)
		}
	}
}
