package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// maxInputs is the most inputs that one launch takes.
const maxInputs = 4

var concatKernels = declare(family{name: "concat", depths: []int{8, 8, 8, 4, 2}})

type concatParams struct {
	dstOrigin       int64
	origins         [maxInputs]int64
	starts, lengths [maxInputs]uint32
	count, dstPitch uint32
	row             gpu.Divisor
	_               uint32
}

// Concat fills dst with count inputs, joined along an axis. All are dense, and dst has at most [gpu.IndexLimit] bytes.
func Concat(q *gpu.Queue, dst gpu.Operand, axis, count int, input func(i int) gpu.Operand) error {
	var space [maxInputs]gpu.Operand
	inputs, columns := space[:0], 0
	for i := range count {
		if src := input(i); src.Len() > 0 {
			inputs, columns = append(inputs, src), columns+src.LenFrom(axis)
		}
		if len(inputs) == maxInputs || len(inputs) > 0 && i == count-1 {
			if err := concatRows(q, &dst, axis, inputs); err != nil {
				return err
			}
			dst.Offset += columns
			inputs, columns = space[:0], 0
		}
	}
	return nil
}

// concatRows puts the rows of inputs side by side at the start of those of dst. A row is the axes from axis on.
func concatRows(q *gpu.Queue, dst *gpu.Operand, axis int, inputs []gpu.Operand) error {
	width, pitch := dst.DType.Size(), dst.LenFrom(axis)
	sizes := pitch*width | dst.Misalignment()
	for k := range inputs {
		sizes |= inputs[k].LenFrom(axis)*width | inputs[k].Misalignment()
	}
	wide := widestDividing(sizes)

	p := concatParams{dstOrigin: int64(dst.Offset * width), dstPitch: uint32(pitch * width)}
	memory, columns := [1 + maxInputs]driver.Memory{dst.Memory}, 0
	for k := range maxInputs {
		p.starts[k] = uint32(columns)
		if k < len(inputs) {
			length := inputs[k].LenFrom(axis) * width / wide
			memory[1+k], p.origins[k], p.lengths[k] = inputs[k].Memory, int64(inputs[k].Offset*width), uint32(length)
			columns += length
		}
	}
	count := dst.Len() / pitch * columns
	p.count, p.row = uint32(count), gpu.NewDivisor(columns)
	return launch(q, concatKernels.of(wide), count, &p, memory[:]...)
}
