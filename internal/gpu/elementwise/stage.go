package elementwise

import (
	"slices"

	"github.com/tenon/tenon/internal/gpu/movement"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// An operandSet has a bit for each operand.
type operandSet uint8

func (s operandSet) has(k int) bool { return s>>k&1 != 0 }

// operandsToStage returns the operands that are quicker to copy to or from dense memory than to reach in place.
func (m *Map) operandsToStage() (staged operandSet) {
	if m.routine.widths[0] < 4 && m.packing().output != alignedPacks {
		staged = 1
	}
	for k := 1; k < m.nest.Operands; k++ {
		if l := layoutOf(&m.nest, k, m.routine.lanes); worthStaging(l.step, l.row) {
			staged |= 1 << k
		}
	}
	return staged
}

// worthStaging reports whether a large input is slow to gather, given the step and the length of its rows.
func worthStaging(step, row int) bool {
	const (
		fewStreams = 8 // a row this short reads so few places in turn that the caches keep them all
		nearStep   = 4 // elements this near each other are gathered from the same few cache lines
	)
	return numeric.Abs(step) > nearStep && row > fewStreams
}

// runStaged runs the map a block at a time, with the staged operands in scratch memory.
func (m *Map) runStaged(q *gpu.Queue, staged operandSet, arena gpu.Arena) (err error) {
	box, positions := m.blockShape()
	var scratch [loop.MaxOperands]driver.Memory
	for k := range m.nest.Operands {
		if staged.has(k) {
			if scratch[k], err = arena.Alloc(positions * m.routine.widths[k]); err != nil {
				return err
			}
		}
	}
	blocks := m.nest // with an index for each block
	for axis, dim := range m.nest.Shape[:m.nest.Rank] {
		blocks.Shape[axis] = numeric.CeilDiv(dim, box[axis])
	}
	for number := range blocks.Len() {
		block := *m
		for axis := m.nest.Rank - 1; axis >= 0; axis-- {
			start := number % blocks.Shape[axis] * box[axis]
			number /= blocks.Shape[axis]
			block.narrow(axis, start, box[axis])
		}
		if err := block.runBlock(q, &scratch); err != nil {
			return err
		}
	}
	return nil
}

// blockShape halves the longest axis until a block fits, which leaves long runs in every operand however it is transposed.
func (m *Map) blockShape() (box [loop.MaxRank]int, positions int) {
	block := m.nest
	dims := block.Shape[:block.Rank]
	for limit := tuning.blockBytes / slices.Max(m.routine.widths[:]); block.Len() > limit; {
		longest := &dims[slices.Index(dims, slices.Max(dims))]
		grain := 1
		if *longest > 8*gpu.VectorBytes {
			grain = 4 * gpu.VectorBytes // keeps the blocks of an aligned operand aligned
		}
		*longest = numeric.CeilDiv(*longest, 2*grain) * grain
	}
	return block.Shape, block.Len()
}

// narrow keeps at most length indices of an axis, from start.
func (m *Map) narrow(axis, start, length int) {
	m.nest.Shape[axis] = min(length, m.nest.Shape[axis]-start)
	for k := range m.nest.Operands {
		m.nest.Offsets[k] += start * m.nest.Strides[k][axis]
	}
}

// runBlock stages each operand that has scratch memory.
func (m *Map) runBlock(q *gpu.Queue, scratch *[loop.MaxOperands]driver.Memory) error {
	dense := *m
	var shapes [loop.MaxOperands][loop.MaxRank]int
	for k := range m.nest.Operands {
		if scratch[k] != nil {
			shapes[k] = dense.moveTo(k, scratch[k])
		}
	}
	transfer := func(k int, dst, src *Map) error {
		if scratch[k] == nil {
			return nil
		}
		return movement.Copy(q, m.routine.widths[k], shapes[k][:m.nest.Rank], dst.region(k), src.region(k))
	}
	for k := 1; k < m.nest.Operands; k++ {
		if err := transfer(k, &dense, m); err != nil {
			return err
		}
	}
	merged := dense
	merged.nest.Merge()
	if err := merged.runDirect(q); err != nil {
		return err
	}
	return transfer(0, m, &dense)
}

// moveTo makes operand k dense, at the start of memory. It stays broadcast, so it returns the shape that is stored.
func (m *Map) moveTo(k int, memory driver.Memory) (shape [loop.MaxRank]int) {
	m.memory[k], m.nest.Offsets[k] = memory, 0
	for axis, stride := m.nest.Rank-1, 1; axis >= 0; axis-- {
		shape[axis] = 1
		if m.nest.Strides[k][axis] != 0 {
			shape[axis], m.nest.Strides[k][axis] = m.nest.Shape[axis], stride
			stride *= shape[axis]
		}
	}
	return shape
}

func (m *Map) region(k int) driver.Region {
	return driver.Region{Memory: m.memory[k], Offset: m.nest.Offsets[k], Strides: m.nest.Strides[k][:m.nest.Rank]}
}
