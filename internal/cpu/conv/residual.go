package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/simd/elementwise"
)

// A residual is added to outputs that have just been written, while they are in the cache. The activation follows it.
type residual struct {
	data       unsafe.Pointer // or nil
	activation *elementwise.Op
}

// takeResidual moves the activation after the residual, if there is one.
func (f *Filters) takeResidual() (r residual) {
	if f.Residual != nil {
		r, f.Activation = residual{f.Residual, f.Activation}, nil
	}
	return r
}

// add finishes a box of one image's outputs.
func (r *residual) add(s *Problem, image int, channels, down, across span) {
	if r.data == nil {
		return
	}
	// The innermost axis goes last, and takes in the next as long as they make one run.
	counts, steps := [...]int{channels.count, down.count, across.count}, [3]int(s.Dst.Strides[1:])
	if s.Dst.channelsLast() {
		counts, steps = [...]int{down.count, across.count, channels.count}, [...]int{steps[1], steps[2], steps[0]}
	}
	run := 1
	for axis := len(counts) - 1; axis >= 0 && (steps[axis] == run || counts[axis] == 1); axis-- {
		run, counts[axis] = run*counts[axis], 1
	}
	add, first := elementwise.Add[s.DType].Routine(s.Tier), s.Dst.offset(image, channels.first, down.first, across.first)
	for i := range counts[0] {
		for j := range counts[1] {
			for k := range counts[2] {
				offset := s.DType.Size() * (first + i*steps[0] + j*steps[1] + k*steps[2])
				dst := unsafe.Add(s.Dst.Data, offset)
				if add(dst, dst, unsafe.Add(r.data, offset), nil, run, false); r.activation != nil {
					r.activation[s.DType].Routine(s.Tier)(dst, dst, nil, nil, run, false)
				}
			}
		}
	}
}
