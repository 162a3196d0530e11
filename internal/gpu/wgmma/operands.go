package wgmma

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// An Array is a batch of matrices of a half type. Element j of line i is at Origin + i·Pitch + j·Step.
type Array struct {
	Memory        driver.Memory
	Origin        int
	Lines, Length int
	Pitch, Step   int
	Batch         [BatchRank]int // strides, which are 0 along an axis that is broadcast or has one index
}

// RunsForwards reports whether a's lines and matrices lie in the order that TMA needs.
func (a *Array) RunsForwards() bool {
	return (a.Lines == 1 || a.Pitch > 0) && min(a.Batch[0], a.Batch[1], a.Batch[2]) >= 0
}

// Mappable reports whether TMA can address a.
func (a *Array) Mappable() bool {
	return a.RunsForwards() && (a.Step == 1 || a.Length == 1) && gpu.Misalignment(a.Memory, a.Origin*halfBytes) == 0 &&
		gpu.MappableStride((a.Pitch|a.Batch[0]|a.Batch[1]|a.Batch[2])*halfBytes)
}

// Storable reports whether TMA can write a. It writes whole vectors, even past the end of a line.
func (a *Array) Storable() bool { return a.Mappable() && a.Length*halfBytes%gpu.VectorBytes == 0 }

func (a *Array) mapTo(q *gpu.Queue, m *gpu.TensorMap, s *Shape, boxLength, boxLines int) error {
	const unused = gpu.VectorBytes / halfBytes // the stride of an axis with one index
	t := gpu.Tiling{
		Memory: a.Memory, Offset: a.Origin * halfBytes, Width: halfBytes, Rank: gpu.MaxMapRank, Swizzle: boxLength * halfBytes,
		Shape: [...]int{a.Length, a.Lines, 1, 1, 1}, Strides: [...]int{1, unused, unused, unused, unused}, Box: [...]int{boxLength, boxLines, 1, 1, 1},
	}
	if a.Lines > 1 {
		t.Strides[1] = a.Pitch
	}
	for axis, stride := range a.Batch {
		if stride != 0 {
			t.Shape[2+axis], t.Strides[2+axis] = s.Batch[axis], stride
		}
	}
	return q.MapTensor(m, &t)
}

// MapEdge fills the map with which a loader reads the last lines of a factor that runs along, if they do not fill a box of so many.
func (a *Array) MapEdge(q *gpu.Queue, m *gpu.TensorMap, s *Shape, boxLines int) error {
	if a.Lines%boxLines == 0 {
		return nil
	}
	return a.mapTo(q, m, s, Depth, a.Lines%boxLines)
}

// A Factor mirrors the struct in include/tile_load.h.
type Factor struct {
	hint   uint64
	varies [BatchRank]uint32
}

// Hints for the L2 cache, as in include/hopper.h.
const (
	evictNormal = 0x1000000000000000
	evictFirst  = 0x12f0000000000000
)

// SetA describes the factor that has the tiles' rows, and fills its map. If it runs across, its lines are the steps of k.
func (f *Factor) SetA(q *gpu.Queue, m *gpu.TensorMap, a *Array, across bool, p *Plan, s *Shape) error {
	f.set(a, s.Columns <= p.Width && s.Rows > s.Columns)
	return a.mapTo(q, m, s, Depth, boxLines(p.Height, across)/p.Across)
}

// SetB is [Factor.SetA] for the factor that has their columns.
func (f *Factor) SetB(q *gpu.Queue, m *gpu.TensorMap, b *Array, across bool, p *Plan, s *Shape) error {
	f.set(b, s.Rows <= p.Height && s.Columns > s.Rows)
	return b.mapTo(q, m, s, Depth, boxLines(p.Width, across)/p.Down)
}

// SetPacked describes the factor that has the tiles' rows, for a kernel that fills its map.
func (f *Factor) SetPacked(p *Plan, s *Shape) { f.set(&Array{}, s.Columns <= p.Width) }

func boxLines(lines int, across bool) int {
	if across {
		return Depth
	}
	return lines
}

func (f *Factor) set(a *Array, readOnce bool) {
	*f = Factor{hint: evictNormal}
	if readOnce {
		f.hint = evictFirst
	}
	for axis, stride := range a.Batch {
		f.varies[axis] = uint32(numeric.OneIf(stride != 0))
	}
}

// An Epilogue is what is done to the sums before they are stored.
type Epilogue struct {
	BiasOrigin, BiasStep int
	BiasByRow            bool // of the tiles
	Activation           gpu.Activation

	Combine    numeric.Combine
	Other      driver.Memory // it has the result's strides
	OtherShift int           // its origin less the result's
}

// Results mirrors the struct in include/tile_store.h.
type Results struct {
	origin, pitch, step               int64
	batchStrides                      [BatchRank]int64
	other, biasOrigin, biasStep       int64
	rows, columns                     uint32
	mapped, otherInVectors, biasByRow uint32
	activation                        gpu.Activation
	combine                           numeric.Combine
}

// Set describes a result with any strides, and fills its map if TMA can address it.
// Its lines are the tiles' rows, or their columns if v is transposed.
func (r *Results) Set(q *gpu.Queue, m *gpu.TensorMap, out *Array, v *Variant, e *Epilogue, s *Shape) error {
	mapped := out.Storable()
	inVectors := e.Combine != numeric.Alone && mapped && gpu.Misalignment(e.Other, (out.Origin+e.OtherShift)*halfBytes) == 0
	*r = Results{
		origin: int64(out.Origin), pitch: int64(out.Pitch), step: int64(out.Step),
		other: int64(e.OtherShift), biasOrigin: int64(e.BiasOrigin), biasStep: int64(e.BiasStep),
		rows: uint32(s.Rows), columns: uint32(s.Columns),
		mapped: uint32(numeric.OneIf(mapped)), otherInVectors: uint32(numeric.OneIf(inVectors)), biasByRow: uint32(numeric.OneIf(e.BiasByRow)),
		activation: e.Activation, combine: e.Combine,
	}
	for axis, stride := range out.Batch {
		r.batchStrides[axis] = int64(stride)
	}
	switch {
	case !mapped:
		return nil
	case v.Transposed && v.Width%blockColumns != 0:
		return out.mapTo(q, m, s, 64, blockColumns/2)
	case v.Transposed:
		return out.mapTo(q, m, s, 64, blockColumns)
	}
	return out.mapTo(q, m, s, blockColumns, 64)
}
