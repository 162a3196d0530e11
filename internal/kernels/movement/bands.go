package movement

import (
	"time"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/parallel"
)

// When an op writes or reads short rows in several passes, each pass would fetch every cache line again.
// On the host it therefore makes all its passes over one band, a cache-sized box, before the next.
const (
	bandSize = 64 << 10
	shortRow = 3 * 64 // bytes; in longer parts, most cache lines are touched by one pass alone
)

// A band is a box with one index on the axes before axis, count on that one, and everything inside it.
type band struct {
	start       dims
	axis, count int
}

// everything is the band of an op that is not cut up.
var everything = band{axis: -1}

// enter moves a window to the start of the band.
func (b *band) enter(w *window) {
	for axis := range b.axis + 1 {
		w.advance(axis, b.start[axis])
	}
}

// shape returns the part of a shape that is in the band.
func (b *band) shape(all []int) (part dims) {
	for axis, dim := range all {
		switch {
		case axis < b.axis:
			dim = 1
		case axis == b.axis:
			dim = b.count
		}
		part[axis] = dim
	}
	return part
}

// rowSize returns the bytes in the axes of o from one on.
func rowSize(o *dispatch.Operand, axis int) int {
	size := o.DType().Size()
	for _, dim := range o.Shape()[axis:] {
		size *= dim
	}
	return size
}

// needsBands reports whether o is large, and its rows from an axis on come in short parts.
func needsBands(o *dispatch.Operand, axis, parts int) bool {
	if !o.OnHost() || o.Len()*o.DType().Size() < 4*bandSize {
		return false
	}
	size := rowSize(o, axis)
	return size/parts < shortRow && size <= bandSize
}

// bandAxis returns the axis to cut o on, and how many of its entries make a band.
func bandAxis(o *dispatch.Operand) (axis, count int) {
	for rowSize(o, axis+1) > bandSize {
		axis++
	}
	return axis, bandSize / rowSize(o, axis+1)
}

// eachBand covers the leading axes of a shape, on several threads. Copies on the host cannot fail, so visit must not.
func eachBand(shape []int, axis, count int, visit func(*band) error) {
	across := (shape[axis]-1)/count + 1
	total := across
	for _, dim := range shape[:axis] {
		total *= dim
	}
	const perBand = 2 * time.Microsecond
	grain := 1
	if !parallel.Repays(time.Duration(total) * perBand) {
		grain = total
	}
	parallel.For(total, grain, func(lo, hi int) {
		b := band{axis: axis}
		for i := lo; i < hi; i++ {
			b.start[axis] = i % across * count
			b.count = min(count, shape[axis]-b.start[axis])
			for outer, rest := axis-1, i/across; outer >= 0; outer-- {
				b.start[outer], rest = rest%shape[outer], rest/shape[outer]
			}
			if err := visit(&b); err != nil {
				panic(err)
			}
		}
	})
}
