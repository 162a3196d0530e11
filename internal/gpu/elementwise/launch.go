package elementwise

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// tuning holds the sizes that tests lower, to reach every path with small arrays.
var tuning = struct {
	waves      int // of work-items that fill the device, before each takes more than one pack
	bodyWaves  int // the same, before a chain takes whole packs
	largeMap   int // the positions from which staging an operand repays its launches
	blockBytes int // of scratch memory for each staged operand
}{waves: 2, bodyWaves: 1, largeMap: 1 << 20, blockBytes: 64 << 20}

// params mirrors MapParams in kernels/map.cl, which has only as many views as operands.
type params[Views any] struct {
	formula, depth   uint32
	count, lead, row int32
	rowItems         gpu.Divisor
	views            Views
}

type anyParams = params[[loop.MaxOperands]view]

// launch queues a map that fits 32-bit indices.
func (m *Map) launch(q *gpu.Queue) error {
	r := m.routine
	f, err := q.Function(r.kernel)
	if err != nil {
		return err
	}
	count, c := m.nest.Len(), m.packing()
	depth := r.depthFor(q, count)
	p := anyParams{
		formula: r.number, depth: uint32(depth), count: int32(count), lead: int32(c.lead), row: int32(c.row),
	}
	groups := numeric.CeilDiv(c.lead+count, depth*r.lanes*f.GroupSize)
	if c.row != 0 {
		items := numeric.CeilDiv(r.lanes-1+c.row, depth*r.lanes)
		p.rowItems, groups = gpu.NewDivisor(items), numeric.CeilDiv(count/c.row*items, f.GroupSize)
	}
	for k := range m.nest.Operands {
		m.describe(&p.views[k], k, c)
	}
	return submit(q, f, groups, &p, m.nest.Operands, &m.memory, m.Fault)
}

// depthFor returns how many packs each work-item takes.
func (r routine) depthFor(q *gpu.Queue, count int) int {
	depth := r.depth
	for depth > 1 && count < depth*r.lanes*tuning.waves*q.ItemsToFill() {
		depth /= 2
	}
	return depth
}

func submit(q *gpu.Queue, f *gpu.Function, groups int, p *anyParams, operands int, memory *[loop.MaxOperands]driver.Memory, fault driver.Memory) error {
	pointers := [...]driver.Memory{memory[0], memory[1], memory[2], memory[3], fault}
	switch operands {
	case 2:
		return gpu.Launch(q, f, groups, (*params[[2]view])(unsafe.Pointer(p)), pointers[:]...)
	case 3:
		return gpu.Launch(q, f, groups, (*params[[3]view])(unsafe.Pointer(p)), pointers[:]...)
	}
	return gpu.Launch(q, f, groups, p, pointers[:]...)
}

func (m *Map) describe(v *view, k int, c packing) {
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
		v.setAligned()
	case shiftedPacks:
		v.setInterior(&m.nest, k, m.routine.lanes)
	}
}
