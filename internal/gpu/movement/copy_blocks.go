package movement

import (
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// These are in bytes.
const (
	blockBytes = 512 // of the destination, that a blocked walk writes before it turns to another axis
	shortStep  = 2 * sector
)

// blockedAxes finds a transpose that tiles do not suit, such as one of pixels or of many short axes.
// Then near is an axis with short steps through the source, and far is the axis inside it
// whose long steps would use only a part of each sector that they read.
func (m *move) blockedAxes() (near, far int, ok bool) {
	dst, src := &m.Strides[dstOperand], &m.Strides[srcOperand]
	far = m.Rank - 1
	for far > 0 && m.Shape[far]*dst[far] < shortStep {
		far--
	}
	if m.Rank == loop.MaxRank || dst[far] >= shortStep || numeric.Abs(src[far]) < shortStep {
		return 0, 0, false
	}
	for near = far - 1; near >= 0; near-- {
		if src[near] != 0 && numeric.Abs(src[near]) < shortStep {
			// If little is written between its steps, the source is still cached at the next.
			return near, far, dst[near] > blockBytes
		}
	}
	return 0, 0, false
}

// copyBlocks cuts far into blocks, and walks near just outside a block. What is left over takes a second launch.
func copyBlocks(q *gpu.Queue, m *move, near, far int) error {
	length := min(m.Shape[far], numeric.CeilDiv(blockBytes, m.Strides[dstOperand][far]))
	blocks := m.Shape[far] / length
	if rest := *m; m.Shape[far]%length != 0 {
		rest.Shape[far] %= length
		for k := range m.Operands {
			rest.Offsets[k] += blocks * length * m.Strides[k][far]
		}
		if err := copyElements(q, &rest); err != nil {
			return err
		}
	}
	added := m.Rank
	m.Rank++
	m.Shape[added], m.Shape[far] = blocks, length
	for k := range m.Operands {
		m.Strides[k][added] = length * m.Strides[k][far]
	}
	m.Swap(near, added)
	for axis := added; axis > far; axis-- {
		m.Swap(axis, axis-1)
	}
	m.Merge()
	return copyElements(q, m)
}
