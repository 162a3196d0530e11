package elementwise

import (
	"math/bits"

	"github.com/tenon/tenon/internal/gpu"
)

// shortRow is in packs. With shorter rows nearly every warp has a pack that crosses the end of one,
// and would take the path that goes by lanes as well as the quicker one.
const shortRow = 32

// A cover says where packs start, which is wherever they are aligned in the output if that can be done.
type cover struct {
	lead   int // the lanes that the first pack leaves empty
	row    int // unless it is 0, each run of so many positions is covered apart, with a lead of its own
	output access
}

func (m *Map) cover() cover {
	lanes := m.routine.lanes
	l, skew := layoutOf(&m.nest, 0, lanes), m.skew(0)
	switch {
	case lanes == 1, l.step == 1 && (l.flat || l.regular && skew == 0):
		return cover{lead: skew, output: alignedPacks}
	case l.step == 1 && l.row >= shortRow*lanes:
		return cover{row: l.row, output: alignedPacks}
	}
	return cover{output: byLanes}
}

// skew returns the lane of an aligned pack in which operand k starts.
func (m *Map) skew(k int) int {
	width := m.routine.widths[k]
	return gpu.Misalignment(m.memory[k], m.nest.Offsets[k]*width) >> bits.TrailingZeros(uint(width)) & (m.routine.lanes - 1)
}

// access returns the quickest way to read input k.
func (m *Map) access(k int, c cover) access {
	lanes := m.routine.lanes
	l := layoutOf(&m.nest, k, lanes)
	fewCross := l.flat || l.row >= shortRow*lanes || l.row&(lanes-1) == 0 && c.lead == 0 && c.row == 0
	switch {
	case lanes == 1, l.step == 1 && m.isAligned(k, l, c):
		return alignedPacks
	case !fewCross:
		return byLanes
	case l.step == 0:
		return splats
	case l.step == 1 && lanes*m.routine.widths[k] == gpu.VectorBytes && m.memory[k] != m.memory[0]:
		return shiftedPacks // which read neighbours, so never those that others are writing
	}
	return byLanes
}

// isAligned reports whether each whole pack is in one row of input k, at an aligned address.
func (m *Map) isAligned(k int, l layout, c cover) bool {
	if c.row == 0 {
		return m.skew(k) == c.lead && (l.flat || l.regular && c.lead == 0)
	}
	drift := m.skew(k) - m.skew(0)
	for axis, stride := range m.nest.Strides[k][:m.nest.Rank] {
		drift |= stride - m.nest.Strides[0][axis]
	}
	return l.row >= c.row && drift&(m.routine.lanes-1) == 0
}
