package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/reduce"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// cropped returns the problem without the outer taps that see only padding, and the first tap that it keeps.
// Its pads may be negative.
func (s *Problem) cropped() (c Problem, first [2]int) {
	c = *s
	for i := range 2 {
		lastOrigin := (s.Dst.Shape[2+i]-1)*s.Strides[i] - s.Pads[i]
		lo, end := numeric.CeilDiv(max(-lastOrigin, 0), s.Dilations[i]), min(numeric.CeilDiv(s.Src.Shape[2+i]+s.Pads[i], s.Dilations[i]), s.Kernel[i])
		if lo < end {
			first[i], c.Kernel[i], c.Pads[i] = lo, end-lo, s.Pads[i]-lo*s.Dilations[i]
		}
	}
	return c, first
}

// convolveDirect is Convolve. It crops a window that is much larger than the image.
func (s *Problem) convolveDirect(f *Filters) {
	op := operation{Filters: *f, fold: &simd.MulAdd}
	c, first := s.cropped()
	all, kept := float64(s.Kernel[0]*s.Kernel[1]), float64(c.Kernel[0]*c.Kernel[1])
	outputs := float64(s.Dst.Shape[0] * s.Dst.Shape[2] * s.Dst.Shape[3])
	// The product of the padding and a weight that is not finite is NaN.
	if outputs*(all-kept) <= transposeCost*all+scatteringCost*kept || f.Weights.Shape[1] == 0 || !s.finite(&f.Weights) {
		s.run(&op)
		return
	}
	op.Weights.Data = f.Weights.place(s.DType.Size(), 0, 0, first[0], first[1]).Data
	op.Weights.Shape[2], op.Weights.Shape[3] = c.Kernel[0], c.Kernel[1]
	c.run(&op)
}

// finite reports whether an array that is not empty has a finite mean.
func (s *Problem) finite(a *Array) bool {
	w := borrowWorker()
	defer w.release()
	w.starts.reserve(2 * cacheLine)
	all := reduce.Input{Tier: s.Tier, DType: s.DType, Rank: 4}
	all.Data = a.Data
	for axis := range a.Shape {
		all.Shape[axis], all.Strides[axis], all.Reduced[axis] = a.Shape[axis], a.Strides[axis], true
	}
	var mean reduce.Array
	mean.Data = w.starts.data
	reduce.Mean.Run(&mean, &all)
	if s.DType == tensor.F64 {
		return *(*float64)(mean.Data)*0 == 0
	}
	wide := w.starts.at(cacheLine)
	w.box = simd.Box{Dst: simd.Place{Data: wide}, Src: simd.Place{Data: mean.Data}, Planes: 1, Rows: 1, Columns: 1}
	w.box.Copy(s.Tier, tensor.F32, s.DType)
	return *(*float32)(wide)*0 == 0
}
