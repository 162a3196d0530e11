package movement

import (
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const arangeDepth = 8

var arange = kernel{gpu.Declare(gpu.Module{
	Name: "arange", Files: sources, Source: "kernels/arange.cl", Defines: []string{gpu.Define("DEPTH", arangeDepth)}, NoContraction: true,
}).Kernel("arange"), arangeDepth}

// arangeParams mirrors ArangeParams in kernels/arange.cl.
type arangeParams struct {
	terms                   [2]uint64
	origins                 [2]int64
	dst, stride, first      int64
	count, width, format, _ uint32
}

// A Scalar is an element on the device, or if it has no memory, its bits.
type Scalar struct {
	gpu.Operand
	Bits uint64
}

// Arange sets element i of the vector dst to start + i·step.
func Arange(q *gpu.Queue, dst gpu.Operand, start, step Scalar) (err error) {
	const ieee, bfloat16 = 1, 2
	p := arangeParams{
		terms: [2]uint64{start.Bits, step.Bits}, origins: [2]int64{int64(start.Offset), int64(step.Offset)},
		dst: int64(dst.Offset), stride: int64(dst.Strides[0]), width: uint32(dst.DType.Size()),
	}
	if dst.DType == tensor.BF16 {
		p.format = bfloat16
	} else if tensor.FloatTypes.Has(dst.DType) {
		p.format = ieee
	}
	for length := dst.Shape[0]; int(p.first) < length && err == nil; p.first += int64(p.count) {
		p.count = uint32(min(length-int(p.first), gpu.IndexLimit()))
		err = launch(q, arange, int(p.count), &p, dst.Memory, start.Memory, step.Memory)
	}
	return err
}
