package elementwise

import (
	"cmp"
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
	byRows     bool // a tile has two axes, and the ops take it a row at a time
}

func (t *tiling) len() int { return numeric.Product(t.shape[:t.rank]) }

// simplify walks most operands in address order, and the leading one upwards. It merges the axes that all walk as one.
func (t *tiling) simplify(arrays []Array, leader int) {
	shape, own := arrays[leader].Shape, arrays[leader].Strides
	stride := func(a Array, axis int) int {
		if at := axis - len(shape) + len(a.Shape); at >= 0 && a.Shape[at] > 1 {
			return a.Strides[at]
		}
		return 0
	}
	var order []int
	for axis, dim := range shape {
		if dim > 1 {
			order = append(order, axis)
		}
	}
	slices.SortStableFunc(order, func(x, y int) (votes int) {
		for _, a := range arrays {
			if sx, sy := numeric.Abs(stride(a, x)), numeric.Abs(stride(a, y)); sx != 0 && sy != 0 {
				votes += cmp.Compare(sy, sx)
			}
		}
		return cmp.Or(votes, cmp.Compare(numeric.Abs(own[y]), numeric.Abs(own[x])))
	})
	t.strides, t.offsets = make([]axes, len(arrays)), make([]int, len(arrays))
	for _, axis := range order {
		dim, merges := shape[axis], t.rank > 0
		for k, a := range arrays {
			stride := stride(a, axis)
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

// chooseTiles chooses tiles that give an op about size elements at a time. width is that of the widest operand.
func (t *tiling) chooseTiles(size, width int) {
	const alignedPiece = 64 // pieces that are a multiple of this are whole vectors and cache lines
	last := t.rank - 1
	for axis := range t.rank {
		t.tile[axis] = 1
	}
	if axis := t.transposedAxis(width); axis >= 0 {
		t.swap(axis, last-1)
		t.tileRows(transposedRun/width, transposedTile/transposedRun)
	} else if row := t.shape[last]; last > 0 && row <= size && row*width >= longRow && t.hasLooseRows() {
		t.tileRows(bufferedTile/width/row, row)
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

func (t *tiling) tileRows(rows, columns int) {
	last := t.rank - 1
	t.split, t.byRows = last-1, true
	t.tile[last-1], t.tile[last] = min(max(rows, 1), t.shape[last-1]), min(columns, t.shape[last])
}

// hasLooseRows reports whether a tile of several rows would be a new copy each time, for an operand whose rows need none.
func (t *tiling) hasLooseRows() bool {
	last := t.rank - 1
	return slices.ContainsFunc(t.strides, func(strides axes) bool {
		return strides[last]&^1 == 0 && strides[last-1] != 0 && strides[last-1] != strides[last]*t.shape[last]
	})
}

// callAxis returns the first axis of what an op takes at a time.
func (t *tiling) callAxis() int {
	if t.byRows {
		return t.rank - 1
	}
	return t.split
}

// isDense reports whether the part of an operand that an op takes at a time is dense.
func (t *tiling) isDense(k int) bool {
	for axis, stride := t.rank-1, 1; axis >= t.callAxis(); axis-- {
		if t.tile[axis] > 1 && t.strides[k][axis] != stride {
			return false
		}
		stride *= t.tile[axis]
	}
	return true
}

// isUniform reports whether that part has only one element.
func (t *tiling) isUniform(k int) bool {
	for axis := t.callAxis(); axis < t.rank; axis++ {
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
func (t *tiling) transposedAxis(width int) int {
	last, found := t.rank-1, -1
	for k := 0; k < len(t.strides) && found < 0 && t.shape[last]*width >= transposedRun; k++ {
		found = loop.DensestAxis(t.strides[k][:t.rank])
	}
	return found
}

func (t *tiling) swap(a, b int) {
	t.shape[a], t.shape[b] = t.shape[b], t.shape[a]
	for k := range t.strides {
		t.strides[k][a], t.strides[k][b] = t.strides[k][b], t.strides[k][a]
	}
}
