package conv

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/cpu/reduce"
)

// maxPoolTaps is the largest window that is pooled tap by tap.
const maxPoolTaps = 1024

func (s *Problem) pool(op *operation) {
	// Vectors run across windows, unless there are few of them, as in global pooling, or they are large.
	rows, columns := s.Kernel[0], s.Kernel[1]
	if windows := s.Dst.Shape[2] * s.Dst.Shape[3]; rows > maxPoolTaps/columns || rows*columns >= 16*windows {
		s.reduceWindows(op)
		return
	}
	op.Groups = s.Src.Shape[1]
	if c, _ := s.cropped(); !c.runChannelwise(op) {
		c.run(op)
	}
}

// reduceWindows makes one reduction for each place of the window, over all images and channels.
func (s *Problem) reduceWindows(op *operation) {
	fold := &reduce.Max
	if op.averages {
		fold = &reduce.Mean
	}
	rows, columns := s.axis(0, 1), s.axis(1, 1)
	for y := range rows.outputs {
		for x := range columns.outputs {
			s.reduceWindow(fold, [...]span{{0, s.Src.Shape[0]}, {0, s.Src.Shape[1]}, rows.covered(y, 1), columns.covered(x, 1)}, y, x)
		}
	}
}

// reduceWindow folds the rows and columns of a box of the source into output y, x of its images and channels.
func (s *Problem) reduceWindow(fold *reduce.Op, box [4]span, y, x int) {
	src, size := reduce.Input{Tier: s.Tier, DType: s.DType, Rank: len(box)}, s.DType.Size()
	dst := reduce.Array{Data: s.Dst.place(size, box[0].first, box[1].first, y, x).Data}
	src.Data = s.Src.place(size, box[0].first, box[1].first, box[2].first, box[3].first).Data
	for axis, part := range box {
		src.Shape[axis], src.Reduced[axis] = part.count, axis >= 2
		src.Strides[axis], dst.Strides[axis] = s.Src.Strides[axis], s.Dst.Strides[axis]
	}
	fold.Run(&dst, &src)
}

// redoOverflows computes again the means of a channel's tile whose sums may have overflowed. A pooling tile has one image.
func redoOverflows[T float32 | float64](w *worker, means []T, channel int) {
	if w.finite.Passes(w.Tier, w.lane, unsafe.Pointer(&means[0]), len(means)) {
		return
	}
	for i := range w.down.count {
		for j, mean := range means[i*w.pitch:][:w.across.count] {
			// One running sum stays infinite once it overflows, so its NaN comes from the input.
			if numeric.IsFinite(mean) || w.pieces == 1 && math.IsNaN(float64(mean)) {
				continue
			}
			y, x := w.down.first+i, w.across.first+j
			w.reduceWindow(&reduce.Mean, [...]span{w.batch, {channel, 1}, w.rows.covered(y, 1), w.columns.covered(x, 1)}, y, x)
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
		height := w.rows.covered(w.down.first+y, 1).count
		for x := range w.across.count {
			counts[y*w.pitch+x] = T(height * w.columns.covered(w.across.first+x, 1).count)
		}
	}
}
