package view

import "github.com/tenon/tenon/internal/core/errs"

// Axis returns the axis that an argument names, counting a negative one from the end.
func Axis(name string, axis, rank int) (int, error) {
	switch {
	case axis < -rank || axis >= rank:
		return 0, errs.Argumentf("%s is %d, want an axis in [%d, %d) for rank %d", name, axis, -rank, rank, rank)
	case axis < 0:
		return axis + rank, nil
	}
	return axis, nil
}

// AxisSet marks the axes that an argument names, each at most once. An empty list names them all.
func AxisSet(name string, axes []int, rank int) (set [MaxRank]bool, err error) {
	if len(axes) == 0 {
		for axis := range rank {
			set[axis] = true
		}
	}
	for _, given := range axes {
		if given < -rank || given >= rank {
			return set, errs.Argumentf("%s %v has axis %d, want axes in [%d, %d)", name, Printable(axes), given, -rank, rank)
		}
		axis := (given + rank) % rank
		if set[axis] {
			return set, errs.Argumentf("%s %v has axis %d twice", name, Printable(axes), axis)
		}
		set[axis] = true
	}
	return set, nil
}

// Permutation returns the axes of an argument that names each exactly once.
func Permutation(name string, axes []int, rank int) (order [MaxRank]int, err error) {
	if len(axes) != rank {
		return order, errs.Argumentf("%s %v has %d axes, want %d", name, Printable(axes), len(axes), rank)
	}
	if _, err := AxisSet(name, axes, rank); err != nil {
		return order, err
	}
	for i, axis := range axes {
		order[i] = (axis + rank) % rank
	}
	return order, nil
}
