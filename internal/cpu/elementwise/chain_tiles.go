package elementwise

import (
	"slices"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
)

type axes = [loop.MaxRank]int

// A tiling cuts a chain's operands into tiles. It is like a loop.Nest and a plan, but for any number of operands.
type tiling struct {
	rank    int
	shape   axes
	strides []axes // of each operand
	offsets []int  // of each operand's first element in the walk

	tile, grid axes // the extents of a full tile, and the number of tiles along each axis
	split      int  // a tile has one index on the axes before this
	length     int  // of a full tile
	tiles      int
}

func (t *tiling) len() int {
	n := 1
	for _, dim := range t.shape[:t.rank] {
		n *= dim
	}
	return n
}

// simplify walks the leading operand in address order, and merges the axes that every operand walks as one.
func (t *tiling) simplify(arrays []Array, leader int) {
	shape, own := arrays[leader].Shape, arrays[leader].Strides
	order := make([]int, 0, loop.MaxRank)
	for axis, dim := range shape {
		if dim > 1 {
			order = append(order, axis)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return numeric.Abs(own[b]) - numeric.Abs(own[a]) })
	t.strides, t.offsets = make([]axes, len(arrays)), make([]int, len(arrays))
	for _, axis := range order {
		dim, merges := shape[axis], t.rank > 0
		for k, a := range arrays {
			stride := 0
			if at := axis - len(shape) + len(a.Shape); at >= 0 && a.Shape[at] > 1 {
				stride = a.Strides[at]
			}
			if own[axis] < 0 {
				t.offsets[k], stride = t.offsets[k]+(dim-1)*stride, -stride
			}
			t.strides[k][t.rank] = stride
			merges = merges && t.strides[k][t.rank-1] == stride*dim
		}
		if !merges {
			t.shape[t.rank], t.rank = dim, t.rank+1
			continue
		}
		t.shape[t.rank-1] *= dim
		for k := range arrays {
			t.strides[k][t.rank-1], t.strides[k][t.rank] = t.strides[k][t.rank], 0
		}
	}
	if t.rank == 0 {
		t.rank, t.shape[0] = 1, 1
		for k := range arrays {
			t.strides[k][0] = 1
		}
	}
}

// chooseTiles chooses tiles of about size elements.
func (t *tiling) chooseTiles(size int) {
	const alignedPiece = 64 // pieces that are a multiple of this are whole vectors and cache lines
	last := t.rank - 1
	for axis := range t.rank {
		t.tile[axis] = 1
	}
	if axis := t.transposedAxis(); axis >= 0 {
		const side = 32 // a square covers whole cache lines in both directions
		t.swap(axis, last-1)
		t.split, t.tile[last-1] = last-1, min(side, t.shape[last-1])
		t.tile[last] = min(max(2*side, size/t.tile[last-1]), t.shape[last])
	} else {
		inner := 1
		for t.split = last; t.split > 0 && inner*t.shape[t.split] <= size; t.split-- {
			t.tile[t.split] = t.shape[t.split]
			inner *= t.shape[t.split]
		}
		piece := size / inner
		if piece > alignedPiece {
			piece -= piece % alignedPiece
		}
		t.tile[t.split] = min(piece, t.shape[t.split])
	}
	t.length, t.tiles = 1, 1
	for axis := range t.rank {
		t.grid[axis] = (t.shape[axis]-1)/t.tile[axis] + 1
		t.length, t.tiles = t.length*t.tile[axis], t.tiles*t.grid[axis]
	}
}

// isDense reports whether every tile of an operand is dense, the partial ones included.
func (t *tiling) isDense(k int) bool {
	for axis, stride := t.rank-1, 1; axis >= t.split; axis-- {
		if t.tile[axis] > 1 && t.strides[k][axis] != stride || axis > t.split && t.grid[axis] > 1 {
			return false
		}
		stride *= t.tile[axis]
	}
	return true
}

// isUniform reports whether an operand has only one element in each tile.
func (t *tiling) isUniform(k int) bool {
	for axis := t.split; axis < t.rank; axis++ {
		if t.tile[axis] > 1 && t.strides[k][axis] != 0 {
			return false
		}
	}
	return true
}

func (t *tiling) isBroadcast(k int) bool { return slices.Contains(t.strides[k][:t.rank], 0) }

// offset returns where an operand has an index.
func (t *tiling) offset(k int, index *axes) int {
	offset := t.offsets[k]
	for axis, i := range index[:t.rank] {
		offset += i * t.strides[k][axis]
	}
	return offset
}

// transposedAxis returns the axis along which an operand that is scattered along long rows is densest, or -1.
func (t *tiling) transposedAxis() int {
	const shortRow = 32
	last, found := t.rank-1, -1
	for k := 0; k < len(t.strides) && found < 0 && t.shape[last] >= shortRow; k++ {
		nearest := numeric.Abs(t.strides[k][last])
		for axis, stride := range t.strides[k][:last] {
			if stride != 0 && numeric.Abs(stride) < nearest {
				found, nearest = axis, numeric.Abs(stride)
			}
		}
	}
	return found
}

func (t *tiling) swap(a, b int) {
	t.shape[a], t.shape[b] = t.shape[b], t.shape[a]
	for k := range t.strides {
		t.strides[k][a], t.strides[k][b] = t.strides[k][b], t.strides[k][a]
	}
}
