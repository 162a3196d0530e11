package reduce

import (
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var addNormalize = declare(gpu.Module{
	Name: "norm-add", Source: "add_normalize.cl", GroupSize: rowGroup,
	Defines: []string{define("FAMILY", "NORM"), define("CONTIGUOUS", 1), define("REGISTERS", rowCapacity)},
}, tensor.FloatTypes).kernels("add_normalize")

// LongestAddedLine returns the most elements in a line of [Engine.AddNormalize].
func LongestAddedLine(dt tensor.DType) int { return rowGroup * capacityOf(dt, rowCapacity) }

// AddNormalize stores the norm of src + addend in dst, and that sum in sum unless it is the zero value.
// All are dense and of one shape, and either input may be either output. It reports false, having queued nothing,
// if one launch cannot do it.
func (e Engine) AddNormalize(dst, sum, src, addend gpu.Operand, norm Norm) (done bool, err error) {
	n := normalizing{Engine: e, normalizer: norms}
	l := &n.lines
	l.resetTrailing(len(norm.Scale.Shape), &src, &dst)
	f, err := e.function(addNormalize, src.DType)
	if err != nil {
		return false, err
	}
	minLanes := 1
	if !l.aligned(dstOperand) { // each element of the edges needs a work-item of its own
		minLanes = 2 * vectorLanes(l.dtype)
	}
	t := n.rowSubgroups(rowKernels{capacity: rowCapacity}, f, minLanes)
	if !l.contiguous() || t.lanes < minLanes || l.chunks(t) > 1 || sum.Memory != nil && sum.Misalignment() != dst.Misalignment() {
		return false, nil
	}
	p := struct {
		normalizeParams
		addend, sum int64
	}{addend: int64(addend.Offset - src.Offset), sum: int64(sum.Offset - src.Offset)}
	p.formula, p.stage, p.scale, p.bias = norm.formula(src.DType), stageWhole, int64(norm.Scale.Offset), int64(norm.Bias.Offset)
	for pieces := l.split(t); pieces.Next(&l.Nest) && err == nil; {
		groups := p.lines.set(l, t, f)
		err = gpu.Launch(e.Queue, f, groups, &p, dst.Memory, sum.Memory, src.Memory, addend.Memory, norm.Scale.Memory, norm.Bias.Memory)
	}
	return true, err
}
