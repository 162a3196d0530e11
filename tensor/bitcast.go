package tensor

import (
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
)

// Bitcast returns a view that reads t's bytes as another dtype, in the machine's byte order.
//
// If the two have one [DType.Size], any view will do, and keeps its shape. Otherwise the last axis takes the length that
// holds the same bytes: float32 [3, 2] gives uint8 [3, 8] or complex64 [3, 1]. That axis must then have no gaps, and each row
// must start at a multiple of the new size. No other dtype becomes bool, and a bool's byte must stay 0 or 1.
func (t *Tensor) Bitcast(dt DType) (*Tensor, error) {
	return t.derive("Bitcast", func(v view.View) (view.View, error) {
		switch {
		case dt.Size() == 0:
			return v, errs.Argumentf("%v is not a dtype", dt)
		case dt == Bool && t.DType() != Bool:
			return v, errs.Argumentf("%v could hold other bytes than the 0 and 1 of a bool; ops.Cast makes all but zero true", t.DType())
		case dt.Size() != v.Width:
			if err := resizeElements(&v, dt); err != nil {
				return v, err
			}
		}
		v.DType = uint8(dt)
		if t.handle().Live() && !v.StartsAtMultiple(dt.alignmentOn(v.Device.IsHost())) {
			return v, errs.Argumentf("the memory is not aligned for %v; make a copy with ops.Copy", dt)
		}
		return v, nil
	})
}

// resizeElements makes v's shape, strides and offset count a dtype of another size.
func resizeElements(v *view.View, dt DType) error {
	from, last, size := DType(v.DType), v.Rank-1, dt.Size()
	if last < 0 {
		return errs.Argumentf("%v and %v differ in size, and a scalar has no axis to make up for that; Reshape it to [1]", from, dt)
	}
	rowBytes, shape := v.Extent(last)*v.Width, v.Shape
	if rowBytes%size != 0 {
		return errs.Argumentf("the last axis of %v%v has %d bytes, want a multiple of %d for %v", from, view.Printable(v.Dims()), rowBytes, size, dt)
	}
	shape[last] = rowBytes / size * dt.BlockLen()
	if _, err := view.Count(shape[:v.Rank], 1); err != nil {
		return err
	}
	fits := v.Offset*v.Width%size == 0 && (v.Extent(last) == 1 || v.Strides[last] == 1)
	for axis, stride := range v.Strides[:last] {
		fits = fits && (shape[axis] == 1 || stride*v.Width%size == 0)
		v.Strides[axis] = stride * v.Width / size
	}
	if !fits && v.Len > 0 {
		return errs.Argumentf("the rows of this view have gaps, or do not start at multiples of the %d bytes of %v; make it dense with ops.Copy", size, dt)
	}
	v.Shape, v.Strides[last], v.Offset, v.Width = shape, 1, v.Offset*v.Width/size, size
	return nil
}
