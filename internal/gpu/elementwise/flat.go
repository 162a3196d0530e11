package elementwise

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A Flat is the usual [Map], whose operands are all dense, of one length and on the device.
// It needs no plan, which would be a third of the host's work in a small call.
type Flat struct {
	Count, Operands int
	Memory          [loop.MaxOperands]driver.Memory // the output's first
	Offsets         [loop.MaxOperands]int
	Fault           driver.Memory
}

// Run is [Map.Run]. It declines operands that are too long for one launch, or that do not start on a vector.
func (m *Flat) Run(q *gpu.Queue, op *Op, dtype tensor.DType) (accepted bool, err error) {
	if m.Count > q.ElementLimit() {
		return false, nil
	}
	r := op.routines[dtype]
	var p anyParams
	for k, memory := range m.Memory[:m.Operands] {
		origin, v := m.Offsets[k]*r.widths[k], &p.views[k]
		if gpu.Misalignment(memory, origin) != 0 {
			return false, nil
		}
		v.origin, v.step = int64(origin), 1
		v.setAligned()
	}
	f, err := q.Function(r.kernel)
	if err != nil {
		return true, err
	}
	depth := r.depthFor(q, m.Count)
	p.formula, p.depth, p.count = r.number, uint32(depth), int32(m.Count)
	return true, submit(q, f, numeric.CeilDiv(m.Count, depth*r.lanes*f.GroupSize), &p, m.Operands, &m.Memory, m.Fault)
}
