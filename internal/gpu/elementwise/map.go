// Package elementwise is the broadcasting map of the GPU platforms: it applies an [Op] at every index of any views.
//
// The views are walked in the order of the output's addresses, a pack of neighbouring positions at a time. Each
// operand is read in the best way that its own strides allow, so one awkward operand does not slow the others.
// In a large map, an operand that no way suits goes through a block of scratch memory, by the strided copy.
//
// A [Chain] is several ops in one kernel, which is generated at run time from the same formulas.
//
// A new op is a line of formulas in ops.go, and new PTX from `make generate`.
package elementwise

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A Map is one application of an op. Give it the output, then the inputs, and then run it, once.
// An input may be the very view that the output is, and must not overlap it otherwise.
type Map struct {
	// Fault is a 32-bit word that is set to 1 if an integer is divided by zero. It may be nil.
	Fault driver.Memory

	nest    loop.Nest
	memory  [loop.MaxOperands]driver.Memory // nil for an input that goes by value
	values  [loop.MaxOperands][gpu.VectorBytes]byte
	routine routine
}

// Output sets the shape, which must not be empty, and where the results go.
func (m *Map) Output(o gpu.Operand) {
	m.nest.Reset(o.Shape)
	m.Input(o)
}

// Input adds an input whose shape broadcasts to the output's.
func (m *Map) Input(o gpu.Operand) {
	m.memory[m.nest.Operands] = o.Memory
	m.nest.Add(o.Shape, o.Strides, o.Offset)
}

// Value adds an input that is the same element everywhere.
func (m *Map) Value(element []byte) {
	for rest := m.values[m.nest.Operands][:]; len(rest) > 0; {
		rest = rest[copy(rest, element):]
	}
	m.nest.Add(nil, nil, 0)
}

// Run queues op, for a last input of the given dtype.
func (m *Map) Run(q *gpu.Queue, op *Op, dtype tensor.DType, scratch gpu.Arena) error {
	m.routine = op.routines[dtype]
	m.nest.Simplify()
	if m.nest.Len() >= tuning.largeMap {
		if staged := m.operandsToStage(); staged != 0 {
			return m.runStaged(q, staged, scratch)
		}
	}
	return m.runDirect(q)
}

func (m *Map) runDirect(q *gpu.Queue) error {
	limit := q.ElementLimit()
	if gpu.Fits(&m.nest, limit) {
		return m.launch(q)
	}
	for pieces := gpu.Split(&m.nest, limit); pieces.Next(&m.nest); {
		piece := *m
		piece.nest.Merge()
		if err := piece.launch(q); err != nil {
			return err
		}
	}
	return nil
}
