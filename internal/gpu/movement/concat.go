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
// Each launch puts the rows of a few inputs side by side, where a row is the axes from axis on.
func Concat(q *gpu.Queue, dst gpu.Operand, axis, count int, input func(i int) gpu.Operand) error {
	width, columns := dst.DType.Size(), dst.LenFrom(axis)
	rows, origin := dst.Len()/columns, dst.Offset*width
	for i := 0; i < count; {
		p := concatParams{dstOrigin: int64(origin), dstPitch: uint32(columns * width)}
		memory, sizes := [1 + maxInputs]driver.Memory{dst.Memory}, columns*width|gpu.Misalignment(dst.Memory, origin)
		for k := 0; k < maxInputs && i < count; i++ {
			src := input(i)
			if rowBytes := src.LenFrom(axis) * width; rowBytes > 0 {
				memory[1+k], p.origins[k], p.lengths[k] = src.Memory, int64(src.Offset*width), uint32(rowBytes)
				sizes |= rowBytes | src.Misalignment()
				origin += rowBytes
				k++
			}
		}
		wide, length := widestDividing(sizes), uint32(0)
		for k := range maxInputs {
			p.starts[k], p.lengths[k] = length, p.lengths[k]/uint32(wide)
			length += p.lengths[k]
		}
		if length == 0 { // the last inputs are empty
			break
		}
		p.count, p.row = uint32(rows)*length, gpu.NewDivisor(int(length))
		if err := launch(q, concatKernels.of(wide), int(p.count), &p, memory[:]...); err != nil {
			return err
		}
	}
	return nil
}
