package gpu

import "github.com/tenon/tenon/internal/loop"

// blockBytes is how much of the destination a blocked walk writes before it turns to another axis.
const blockBytes = 128

// blockedAxes finds a transpose that tiles cannot do, such as one of pixels or into steps.
// Then near is an axis with short steps through the source, and far is the axis inside it
// whose long steps would use only a part of each sector that they read.
func (m *move) blockedAxes() (near, far int, ok bool) {
	far = m.Rank - 1
	for far > 0 && m.Shape[far]*m.Strides[dstOperand][far] < blockBytes/2 {
		far--
	}
	if m.Rank == loop.MaxRank || abs(m.Strides[srcOperand][far]) < blockBytes || m.Strides[dstOperand][far] >= blockBytes/2 {
		return 0, 0, false
	}
	for near = far - 1; near >= 0; near-- {
		if stride := abs(m.Strides[srcOperand][near]); stride != 0 && stride < blockBytes/2 {
			// Where the rest is short already, the caches see the source again in time.
			return near, far, m.Strides[dstOperand][near] > 4*blockBytes && m.Shape[far] >= m.blockLength(far)
		}
	}
	return 0, 0, false
}

func (m *move) blockLength(far int) int { return CeilDiv(blockBytes, m.Strides[dstOperand][far]) }

// copyBlocks cuts far into blocks, and walks near just outside a block. What is left over takes a second launch.
func (q *Queue) copyBlocks(m *move, near, far int) error {
	length := m.blockLength(far)
	blocks := m.Shape[far] / length
	if rest := *m; m.Shape[far]%length != 0 {
		rest.Shape[far] %= length
		for k := range m.Operands {
			rest.Offsets[k] += blocks * length * m.Strides[k][far]
		}
		if err := q.copyElements(&rest); err != nil {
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
	return q.copyElements(m)
}
