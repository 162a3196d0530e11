package movement

import (
	"math/bits"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	tileVectors = 1024

	// These are in bytes. For smaller transposes the caches make a plain copy as fast as tiles.
	sector         = 32 // the least that the device reads at once
	shortestColumn = 64
	smallestMatrix = 4096

	// Up to this many elements, rows of the destination that end within a sector are better packed.
	raggedColumn = 96
)

var tilesKernels = declare(family{
	name: "copy_tiles", depths: []int{2, 2, 2, 2, 2}, defines: []string{gpu.Define("TILE", tileVectors)},
})

// A tileShape has base-2 logarithms of numbers of vectors: those in a row of the source,
// and those that neighbouring work-items write in a run.
type tileShape struct{ rowShift, runShift int }

// The fastest shapes for each width. Tiles that overlap are taller, and so overlap less.
var (
	alignedTiles     = [5]tileShape{{4, 2}, {4, 3}, {4, 4}, {4, 4}, {4, 4}}
	overlappingTiles = [5]tileShape{{3, 2}, {3, 3}, {3, 4}, {3, 4}, {3, 4}}
)

// transposedAxis returns the axis to exchange with the innermost one through tiles, if that is worth it.
func (m *move) transposedAxis() (int, bool) {
	axis := m.densestSourceAxis()
	if axis == m.Rank-2 && m.rowBytes()%sector != 0 && m.Shape[m.Rank-1] <= raggedColumn && m.packs() {
		return 0, false
	}
	return axis, axis != m.Rank-1 && numeric.Abs(m.Strides[srcOperand][axis]) < sector &&
		m.rowBytes() >= shortestColumn && m.rowBytes()*m.Shape[axis] >= smallestMatrix
}

type tilesParams struct {
	origins                     origins
	rows, columns               int32
	srcPitch, srcStep, dstPitch int32
	rowShift, runShift          uint32
	overlap                     int32
	across, down                gpu.Divisor
	batch                       gpu.Axes
	strides                     [2]gpu.Strides
}

func copyTiles(q *gpu.Queue, m *move, axis int) error {
	f, err := q.Function(tilesKernels.of(m.width).Kernel)
	if err != nil {
		return err
	}
	if m.Strides[srcOperand][axis] < 0 {
		m.Reverse(axis)
	}
	t := tiling{rows: m.Shape[m.Rank-1], columns: m.Shape[axis], lanes: gpu.VectorBytes / m.width}
	// Writing part of a sector is slow, but for single bytes the overlap that avoids it would cost more.
	shapes, grain := &alignedTiles, min(sector, gpu.VectorBytes*m.width)
	if m.rowAlignment(dstOperand, m.Rank-1) < gpu.VectorBytes || m.Strides[dstOperand][axis]%grain != 0 {
		shapes, t.overlap = &overlappingTiles, grain/m.width
	}
	shape := shapes[bits.TrailingZeros(uint(m.width))]
	rowShift := t.bestRowShift(shape.rowShift)
	across, down := t.count(rowShift)
	vectorsInColumn := tileVectors >> rowShift / t.lanes
	p := tilesParams{
		origins: m.origins(), rows: int32(t.rows), columns: int32(t.columns), overlap: int32(t.overlap),
		srcPitch: int32(m.inner(srcOperand)), srcStep: int32(m.Strides[srcOperand][axis]),
		dstPitch: int32(m.Strides[dstOperand][axis]),
		rowShift: uint32(rowShift), runShift: uint32(min(shape.runShift, bits.Len(uint(vectorsInColumn))-1)),
		across: gpu.NewDivisor(across), down: gpu.NewDivisor(down),
	}
	matrices := m.Len() / (t.rows * t.columns)
	m.remove(axis)
	m.describe(m.Rank-1, &p.batch, p.strides[:])
	return gpu.Launch(q, f, matrices*across*down, &p, m.memory[:]...)
}

// A tiling covers a matrix of the source with tiles whose rows have 1<<rowShift vectors.
type tiling struct {
	rows, columns  int
	lanes, overlap int
}

func (t tiling) count(rowShift int) (across, down int) {
	return numeric.CeilDiv(t.columns, t.lanes<<rowShift), numeric.CeilDiv(t.rows+max(t.overlap-1, 0), tileVectors>>rowShift-t.overlap)
}

// bestRowShift returns usual, unless the matrix is so thin that another shape needs clearly fewer tiles.
func (t tiling) bestRowShift(usual int) int {
	tiles := func(rowShift int) int {
		across, down := t.count(rowShift)
		return across * down
	}
	best := usual
	for _, direction := range [...]int{-1, 1} {
		for next := usual + direction; next >= 0 && tileVectors>>next >= 2*max(t.overlap, sector/gpu.VectorBytes*t.lanes); next += direction {
			if 5*tiles(next) < 4*tiles(best) {
				best = next
			}
		}
	}
	return best
}
