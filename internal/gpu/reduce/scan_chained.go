package reduce

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var chainedScans = declare(gpu.Module{Name: "scan-chained", Source: "scan_chained.cl", Defines: []string{"SOURCE=Element"}},
	tensor.FloatTypes|tensor.SetOf(tensor.U64)).kernels("scan_chained")

// suitsChain reports whether l is one line for kernels/scan_chained.cl, whose tree has room for any within the index limit.
// Its groups wait for each other, and OpenCL does not promise that those which have started go on.
func (e Engine) suitsChain(l *lines, from tensor.DType) bool {
	const least = 1 << 14
	width := l.dtype.Size()
	misalignment := gpu.Misalignment(l.memory[dstOperand], l.Offsets[dstOperand]*width) | gpu.Misalignment(l.memory[srcOperand], l.Offsets[srcOperand]*width)
	return e.Queue.IsCUDA() && l.Len() == 1 && l.contiguous() && from.Size() == width && misalignment == 0 && least <= l.length && l.length <= gpu.IndexLimit()
}

func (e Engine) scanChained(l *lines) error {
	f, err := e.function(chainedScans, l.dtype)
	if err != nil {
		return err
	}
	const levels = 4
	tiles := numeric.CeilDiv(l.length, f.GroupSize*min(8*vectorLanes(l.dtype), 32))
	workspace, err := e.zeros(8 + 2*accumulatorOf(l.dtype).Size()*(2*tiles+levels))
	if err != nil {
		return err
	}
	p := struct{ dst, src, length int64 }{int64(l.Offsets[dstOperand]), int64(l.Offsets[srcOperand]), int64(l.length)}
	return gpu.Launch(e.Queue, f, tiles, &p, l.memory[dstOperand], l.memory[srcOperand], workspace)
}
