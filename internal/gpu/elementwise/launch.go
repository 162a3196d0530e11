package elementwise

import (
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/loop"
)

// tuning holds the sizes that tests lower, to reach every path with small arrays.
var tuning = struct {
	groupsPerUnit int // that keep a compute unit busy, before work-items take more than one pack
	largeMap      int // the positions from which staging an operand repays its launches
	blockBytes    int // of scratch memory for each staged operand
	maxDepth      int
}{groupsPerUnit: 16, largeMap: 1 << 19, blockBytes: 16 << 20, maxDepth: 4}

// params mirrors MapParams in kernels/map.cl.
type params struct {
	formula, depth uint32
	count, lead    int32
	views          [loop.MaxOperands]view
}

// launch queues a map that fits 32-bit indices.
func (m *Map) launch(q *gpu.Queue) error {
	r := m.routine
	f, err := q.Function(r.kernel)
	if err != nil {
		return err
	}
	count, lead := m.nest.Len(), m.lead()
	sweeps := gpu.CeilDiv(lead+count, f.GroupSize*r.lanes)
	depth := min(r.depth, tuning.maxDepth)
	for depth > 1 && sweeps < depth*tuning.groupsPerUnit*q.DeviceInfo().ComputeUnits {
		depth /= 2
	}
	p := params{formula: r.number, depth: uint32(depth), count: int32(count), lead: int32(lead)}
	for k := range m.nest.Operands {
		m.describe(&p.views[k], k, lead)
	}
	return gpu.Launch(q, f, gpu.CeilDiv(sweeps, depth), &p, m.memory[0], m.memory[1], m.memory[2], m.memory[3], m.Fault)
}

func (m *Map) describe(v *view, k, lead int) {
	if m.memory[k] == nil {
		v.value = m.values[k]
		return
	}
	v.origin = int64(m.nest.Offsets[k]) * int64(m.routine.widths[k])
	v.setAxes(&m.nest, k)
	if v.access = m.access(k, lead); v.access == shiftedPacks {
		v.setInterior(&m.nest, k, m.routine.lanes)
	}
}

// lead returns the number of lanes to leave empty in the first pack, so that a flat output's packs are aligned.
func (m *Map) lead() int {
	if skew := m.skew(0); skew != 0 && layoutOf(&m.nest, 0, m.routine.lanes).flat {
		return skew
	}
	return 0
}

// skew returns the lane of an aligned pack in which operand k starts.
func (m *Map) skew(k int) int {
	width := m.routine.widths[k]
	return gpu.Misalignment(m.memory[k], m.nest.Offsets[k]*width) / width & (m.routine.lanes - 1)
}

func (m *Map) access(k, lead int) access {
	lanes := m.routine.lanes
	l := layoutOf(&m.nest, k, lanes)
	rowsStartPacks := l.flat || l.regular && lead == 0
	fewCross := l.flat || l.row >= shortRow*lanes || l.row%lanes == 0 && lead == 0
	switch {
	case lanes == 1, l.step == 1 && rowsStartPacks && m.skew(k) == lead:
		return alignedPacks
	case k == 0 || !fewCross:
		return byLanes
	case l.step == 0:
		return splats
	case l.step == 1 && lanes*m.routine.widths[k] == gpu.VectorBytes && m.memory[k] != m.memory[0]:
		return shiftedPacks // which read neighbours, so never those that others are writing
	}
	return byLanes
}
