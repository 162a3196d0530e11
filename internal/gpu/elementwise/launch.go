package elementwise

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/loop"
)

// tuning holds the sizes that tests lower, to reach every path with small arrays.
var tuning = struct {
	groupsPerUnit int // that keep a compute unit busy, before work-items take more than one pack
	largeMap      int // the positions from which staging an operand repays its launches
	blockBytes    int // of scratch memory for each staged operand
}{groupsPerUnit: 16, largeMap: 1 << 20, blockBytes: 64 << 20}

// params mirrors MapParams in kernels/map.cl, which has only as many views as operands.
type params[Views any] struct {
	formula, depth   uint32
	count, lead, row int32
	rowItems         gpu.Divisor
	views            Views
}

// launch queues a map that fits 32-bit indices.
func (m *Map) launch(q *gpu.Queue) error {
	r := m.routine
	f, err := q.Function(r.kernel)
	if err != nil {
		return err
	}
	count, c := m.nest.Len(), m.cover()
	depth := r.depth
	for depth > 1 && count < depth*r.lanes*f.GroupSize*tuning.groupsPerUnit*q.DeviceInfo().ComputeUnits {
		depth /= 2
	}
	p := params[[loop.MaxOperands]view]{
		formula: r.number, depth: uint32(depth), count: int32(count), lead: int32(c.lead), row: int32(c.row),
	}
	groups := gpu.CeilDiv(c.lead+count, depth*r.lanes*f.GroupSize)
	if c.row != 0 {
		items := gpu.CeilDiv(r.lanes-1+c.row, depth*r.lanes)
		p.rowItems, groups = gpu.NewDivisor(items), gpu.CeilDiv(count/c.row*items, f.GroupSize)
	}
	for k := range m.nest.Operands {
		m.describe(&p.views[k], k, c)
	}
	switch m.nest.Operands {
	case 2:
		return launchWith[[2]view](m, q, f, groups, &p)
	case 3:
		return launchWith[[3]view](m, q, f, groups, &p)
	}
	return launchWith[[4]view](m, q, f, groups, &p)
}

func launchWith[Views any](m *Map, q *gpu.Queue, f *gpu.Function, groups int, p *params[[loop.MaxOperands]view]) error {
	return gpu.Launch(q, f, groups, (*params[Views])(unsafe.Pointer(p)), m.memory[0], m.memory[1], m.memory[2], m.memory[3], m.Fault)
}

func (m *Map) describe(v *view, k int, c cover) {
	if m.memory[k] == nil {
		v.value = m.values[k]
		return
	}
	v.origin, v.access = int64(m.nest.Offsets[k])*int64(m.routine.widths[k]), c.output
	v.setAxes(&m.nest, k)
	if k > 0 {
		v.access = m.access(k, c)
	}
	switch v.access {
	case alignedPacks:
		v.low, v.reach = 1<<31, math.MaxUint32
	case shiftedPacks:
		v.setInterior(&m.nest, k, m.routine.lanes)
	}
}
