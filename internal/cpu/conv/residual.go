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
	run, rows, planes := across.count, down.count, channels.count
	if across.count == s.Dst.Shape[3] {
		if run, rows = run*rows, 1; down.count == s.Dst.Shape[2] {
			run, planes = run*planes, 1
		}
	}
	add := elementwise.Add[s.DType].Routine(s.Tier)
	for plane := range planes {
		for row := range rows {
			offset := s.DType.Size() * s.Dst.offset(image, channels.first+plane, down.first+row, across.first)
			dst := unsafe.Add(s.Dst.Data, offset)
			if add(dst, dst, unsafe.Add(r.data, offset), nil, run, false); r.activation != nil {
				r.activation[s.DType].Routine(s.Tier)(dst, dst, nil, nil, run, false)
			}
		}
	}
}
