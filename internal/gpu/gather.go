package gpu

import "github.com/tenon/tenon/device/driver"

// Indices is an array of indices on the device.
type Indices struct {
	driver.Region
	Width int // 4 for int32, 8 for int64

	// Fault is a 32-bit word that is set to 1 if an index is bad. It may be nil.
	// A bad index never leads outside an array.
	Fault driver.Memory
}

// An Axis is one axis of an array in memory. Its stride counts elements.
type Axis struct{ Dim, Stride int }

var (
	gatherBy32 = declareMovers("gather-i32", []int{4, 4, 4, 4, 4}, "Index=i32")
	gatherBy64 = declareMovers("gather-i64", []int{4, 4, 4, 4, 4}, "Index=i64")
)

type gatherParams struct {
	origins     [3]int64
	dim, stride int64
	count       uint32
	axes        Axes
	strides     [3]Strides
}

// Gather is [Queue.CopyStrided] from a source with a further axis, along which each element's place
// is given by indices, an array of the same shape. A negative index counts from the end.
func (q *Queue) Gather(width int, shape []int, dst, src driver.Region, along Axis, indices Indices) error {
	stride := along.Stride * width
	m := move{width: width, unknownOffset: stride}
	m.Reset(shape)
	m.add(dst, width)
	m.add(src, width)
	m.add(indices.Region, indices.Width)
	m.Simplify()
	movers := gatherBy64
	if indices.Width == 4 {
		movers = gatherBy32
	}
	return m.eachPiece(func(piece move) error {
		if piece.inner(indexOperand) == 0 {
			piece.widen(2)
		}
		p := gatherParams{dim: int64(along.Dim), stride: int64(stride), count: uint32(piece.Len())}
		for k := range p.origins {
			p.origins[k] = int64(piece.Offsets[k])
		}
		piece.describe(piece.Rank, &p.axes, p.strides[:])
		return launchMover(q, movers.of(piece.width), int(p.count), &p, dst.Memory, src.Memory, indices.Memory, indices.Fault)
	})
}
