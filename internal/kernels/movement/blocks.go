package movement

import (
	"time"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
)

// When an op writes or reads short rows in several passes, each pass would fetch every cache line again.
// On the host it therefore makes all its passes over one block, a cache-sized box, before the next.
const (
	blockSize = 64 << 10
	shortRow  = 3 * 64 // bytes; in longer parts, most cache lines are touched by one pass alone
)

// A block is a box with one index on the axes before axis, count on that one, and everything inside it.
type block struct {
	start       dims
	axis, count int
}

// unblocked is the one block of an op that needs no cache blocking.
var unblocked = block{axis: -1}

// enter moves a window to the start of the block.
func (b *block) enter(w *window) {
	for axis := range b.axis + 1 {
		w.advance(axis, b.start[axis])
	}
}

// shape returns the part of a shape that is in the block.
func (b *block) shape(all []int) (part dims) {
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
	return o.DType().Size() * numeric.Product(o.Shape()[axis:])
}

// needsBlocks reports whether o is large, and its rows from an axis on come in short parts.
func needsBlocks(o *dispatch.Operand, axis, parts int) bool {
	if !o.OnHost() || Blocked(o) || o.Len()*o.DType().Size() < 4*blockSize {
		return false
	}
	size := rowSize(o, axis)
	return size/parts < shortRow && size <= blockSize
}

// blockAxis returns the axis to cut o on, and how many of its entries make a block.
func blockAxis(o *dispatch.Operand) (axis, count int) {
	for rowSize(o, axis+1) > blockSize {
		axis++
	}
	return axis, blockSize / rowSize(o, axis+1)
}

// eachBlock covers the leading axes of a shape, on several threads. visit must not fail, as no copy on the host does.
func eachBlock(shape []int, axis, count int, visit func(*block) error) {
	across := (shape[axis]-1)/count + 1
	total := across * numeric.Product(shape[:axis])
	const perBlock = 2 * time.Microsecond
	grain := 1
	if !parallel.Repays(time.Duration(total) * perBlock) {
		grain = total
	}
	parallel.For(total, grain, func(lo, hi int) {
		b := block{axis: axis}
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
