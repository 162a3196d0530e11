package elementwise

import (
	"math/bits"

	"github.com/tenon/tenon/internal/gpu"
)

// shortRow is in packs. With shorter rows, nearly every warp has a pack that crosses the end of a row.
// The warp then runs both the lane-by-lane path and the vector path.
const shortRow = 32

// A packing says where packs start. Where possible they start at aligned addresses of the output.
type packing struct {
	lead   int // the lanes that the first pack leaves empty
	row    int // unless it is 0, each run of so many positions is covered apart, with a lead of its own
	output access
}

func (m *Map) packing() packing {
	lanes := m.routine.lanes
	l, firstLane := layoutOf(&m.nest, 0, lanes), m.firstLane(0)
	switch {
	case lanes == 1, l.step == 1 && (l.flat || l.regular && firstLane == 0):
		return packing{lead: firstLane, output: alignedPacks}
	case l.step == 1 && l.row >= shortRow*lanes:
		return packing{row: l.row, output: alignedPacks}
	}
	return packing{output: byLanes}
}

// firstLane returns the lane of an aligned pack in which operand k starts.
func (m *Map) firstLane(k int) int {
	width := m.routine.widths[k]
	return gpu.Misalignment(m.memory[k], m.nest.Offsets[k]*width) >> bits.TrailingZeros(uint(width)) & (m.routine.lanes - 1)
}

// access returns the quickest way to read input k.
func (m *Map) access(k int, c packing) access {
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
		return shiftedPacks // this reads neighbouring elements, so it must not be used on the output's memory
	}
	return byLanes
}

// isAligned reports whether each whole pack is in one row of input k, at an aligned address.
func (m *Map) isAligned(k int, l layout, c packing) bool {
	if c.row == 0 {
		return m.firstLane(k) == c.lead && (l.flat || l.regular && c.lead == 0)
	}
	drift := m.firstLane(k) - m.firstLane(0)
	for axis, stride := range m.nest.Strides[k][:m.nest.Rank] {
		drift |= stride - m.nest.Strides[0][axis]
	}
	return l.row >= c.row && drift&(m.routine.lanes-1) == 0
}
