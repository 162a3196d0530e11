package tensor

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
)

// derive returns a new handle on t's storage, with the view that change makes from a copy of t's.
func (t *Tensor) derive(function string, change func(v view.View) (view.View, error)) (*Tensor, error) {
	if !t.handle().IsSpec() && t.handle().Recorder() == nil {
		if err := t.usable(function); err != nil {
			return nil, err
		}
	}
	v, err := change(*t.view())
	if err != nil {
		return nil, failed(function, err)
	}
	v.Refresh()
	return (*Tensor)(t.handle().Derive(&v)), nil
}

// errSplit refuses a view that would take apart the blocks on v's last axis.
func errSplit(v *view.View, what string) error {
	return errs.Argumentf("%s would split the blocks of %v, which hold %d elements of the last axis", what, DType(v.DType), v.BlockLen())
}

func holdsBlocks(v *view.View, axis int) bool { return v.Blocked() && axis == v.Rank-1 }

// Permute returns a view whose axis i is t's axis axes[i].
func (t *Tensor) Permute(axes ...int) (*Tensor, error) {
	return t.derive("Permute", func(v view.View) (view.View, error) {
		order, err := view.Permutation("axes", axes, v.Rank)
		if err == nil && v.Blocked() && order[v.Rank-1] != v.Rank-1 {
			return v, errSplit(&v, "moving the last axis")
		}
		shape, strides := v.Shape, v.Strides
		for to, from := range order[:v.Rank] {
			v.Shape[to], v.Strides[to] = shape[from], strides[from]
		}
		return v, err
	})
}

// Narrow returns a view of length entries of an axis, from start on.
func (t *Tensor) Narrow(axis, start, length int) (*Tensor, error) {
	return t.derive("Narrow", func(v view.View) (view.View, error) {
		axis, err := view.Axis("axis", axis, v.Rank)
		if err != nil {
			return v, err
		}
		if dim := v.Shape[axis]; start < 0 || length < 0 || length > dim-start {
			return v, errs.Argumentf("start %d and length %d do not fit axis %d, which has length %d", start, length, axis, dim)
		}
		if holdsBlocks(&v, axis) {
			if start%v.BlockLen() != 0 || length%v.BlockLen() != 0 {
				return v, errSplit(&v, fmt.Sprintf("start %d and length %d", start, length))
			}
			start /= v.BlockLen()
		}
		v.Offset += start * v.Strides[axis]
		v.Shape[axis] = length
		return v, nil
	})
}

// Select returns a view of one entry of an axis, without that axis. A negative index counts from the end.
func (t *Tensor) Select(axis, index int) (*Tensor, error) {
	return t.derive("Select", func(v view.View) (view.View, error) {
		axis, err := view.Axis("axis", axis, v.Rank)
		if err != nil {
			return v, err
		}
		dim := v.Shape[axis]
		if index < -dim || index >= dim {
			return v, errs.Argumentf("index is %d, want one in [%d, %d) for axis %d", index, -dim, dim, axis)
		}
		if holdsBlocks(&v, axis) {
			return v, errSplit(&v, "selecting one element")
		}
		if index < 0 {
			index += dim
		}
		v.Offset += index * v.Strides[axis]
		copy(v.Shape[axis:], v.Shape[axis+1:])
		copy(v.Strides[axis:], v.Strides[axis+1:])
		v.Rank--
		return v, nil
	})
}

// Step returns a view of the first entry of an axis and every step'th after it. The step is at least 1.
func (t *Tensor) Step(axis, step int) (*Tensor, error) {
	return t.derive("Step", func(v view.View) (view.View, error) {
		axis, err := view.Axis("axis", axis, v.Rank)
		if err != nil {
			return v, err
		}
		if step < 1 {
			return v, errs.Argumentf("step is %d, want 1 or more; Flip reverses an axis", step)
		}
		if step > 1 && holdsBlocks(&v, axis) {
			return v, errSplit(&v, fmt.Sprintf("step %d", step))
		}
		if dim := v.Shape[axis]; dim > 0 {
			v.Shape[axis] = (dim-1)/step + 1
		}
		if v.Shape[axis] > 1 {
			v.Strides[axis] *= step
		}
		return v, nil
	})
}

// Flip returns a view with the given axes reversed, or with none given, all of them.
func (t *Tensor) Flip(axes ...int) (*Tensor, error) {
	return t.derive("Flip", func(v view.View) (view.View, error) {
		flipped, err := view.AxisSet("axes", axes, v.Rank)
		if err == nil && v.Blocked() && flipped[v.Rank-1] {
			return v, errSplit(&v, "reversing the last axis")
		}
		for axis, dim := range v.Dims() {
			if flipped[axis] {
				v.Offset += (dim - 1) * v.Strides[axis]
				v.Strides[axis] = -v.Strides[axis]
			}
		}
		return v, err
	})
}

// BroadcastTo returns a view that repeats t to fill a shape, by NumPy's rule.
// If it does repeat anything, it cannot be an op's destination.
func (t *Tensor) BroadcastTo(shape ...int) (*Tensor, error) {
	return t.derive("BroadcastTo", func(v view.View) (view.View, error) {
		dense := v
		if err := dense.SetDense(shape); err != nil {
			return v, err
		}
		var strides [MaxRank]int
		lead := len(shape) - v.Rank
		for axis, dim := range v.Dims() {
			if lead < 0 || dim != 1 && dim != shape[lead+axis] {
				return v, errs.Argumentf("shape %v does not broadcast to %v", t.Shape(), view.Printable(shape))
			}
			if dim != 1 {
				strides[lead+axis] = v.Strides[axis]
			}
		}
		v.Rank, v.Strides = copy(v.Shape[:], shape), strides
		return v, nil
	})
}

// Reshape returns a view of t's elements, in row-major order, with another shape. One dimension may be -1,
// to be inferred. Some strided views have no such view: make them dense first with ops.Copy.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	return t.derive("Reshape", func(old view.View) (view.View, error) {
		var space [MaxRank]int
		dims := append(space[:0], shape...)
		unknown := slices.Index(dims, -1)
		if unknown >= 0 {
			dims[unknown] = 1
		}
		v := old
		if slices.Contains(dims, -1) {
			return v, errs.Argumentf("shape %v has more than one -1", view.Printable(shape))
		}
		count, err := view.Count(dims, 1)
		if err == nil && unknown >= 0 && count > 0 {
			dims[unknown], unknown = old.Len/count, -1
		}
		if err == nil && unknown < 0 {
			err = v.SetDense(dims)
		}
		switch {
		case err != nil:
			return v, err
		case unknown >= 0:
			return v, errs.Argumentf("the -1 in shape %v could be anything, since another dimension is 0", view.Printable(shape))
		case v.Len != old.Len:
			return v, errs.Argumentf("shape %v cannot hold the %d elements of shape %v", view.Printable(shape), old.Len, t.Shape())
		case !old.Dense && !restride(&v, &old):
			return v, errs.Argumentf("no view of this strided %v tensor has shape %v; make it dense with ops.Copy",
				t.Shape(), view.Printable(shape))
		}
		return v, nil
	})
}

// restride gives v the strides that walk old's elements in order, and reports whether there are such strides.
// Going from the last axis, each of v's must divide what is left of an evenly spaced run of old's.
func restride(v, old *view.View) bool {
	next := old.Rank - 1
	run, stride := 1, 1
	for axis := v.Rank - 1; axis >= 0; axis-- {
		for ; run%v.Extent(axis) != 0; next-- {
			switch dim := old.Extent(next); {
			case dim == 1:
			case run == 1:
				run, stride = dim, old.Strides[next]
			case old.Strides[next] == stride*run:
				run *= dim
			default:
				return false
			}
		}
		v.Strides[axis] = stride
		run, stride = run/v.Extent(axis), stride*v.Extent(axis)
	}
	return !v.Blocked() || v.Strides[v.Rank-1] == 1 // the blocks of a row stay together
}
