package reduce

import (
	"math"
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A normalizer has the kernels of one FAMILY of kernels/summary.h.
type normalizer struct {
	rows                  [4]rowKernels // for ever longer lines
	strided, short, merge *kernels
	columns               *kernels // or nil: a norm's lines lie side by side only in a transposed view
	summaryFields         int
}

// rowKernels have a second version for bfloat16, where rounding in software is a third of the work.
type rowKernels struct {
	portable, sm80      *kernels
	groupSize, capacity int
	spread              bool // over several groups
}

var softmaxes, norms = declareNormalizer("softmax", "SOFTMAX", 2), declareNormalizer("norm", "NORM", 5)

// The elements that a work-item holds. They take two registers each in float64, which gets half as many.
const (
	rowCapacity, rowGroup = 32, 256
	stridedCapacity       = 16

	// A group has at most 65,536 registers, and each work-item needs about 24 for other things.
	longestRowCapacity, longestRowGroup = 104, 512
)

func capacityOf(dt tensor.DType, capacity int) int { return capacity * 4 / accumulatorOf(dt).Size() }

func declareNormalizer(name, family string, summaryFields int) *normalizer {
	module := func(suffix, source string, contiguous, registers int) gpu.Module {
		return gpu.Module{Name: name + suffix, Source: source + ".cl", Defines: []string{
			define("FAMILY", family), define("CONTIGUOUS", contiguous), define("REGISTERS", registers),
		}}
	}
	rows := func(suffix, source string, groupSize, capacity int, types tensor.TypeSet) rowKernels {
		m := module(suffix, source, 1, capacity)
		m.GroupSize = groupSize
		portable := declare(m, types)
		m.Name, m.Capability, m.Defines = m.Name+"-sm80", 80, append(m.Defines, "PAIRS_BF16")
		return rowKernels{portable.kernels(source), declare(m, tensor.SetOf(tensor.BF16)).kernels(source), groupSize, capacity, source == "normalize_spread"}
	}
	other := func(suffix, source string, registers int, types tensor.TypeSet) *kernels {
		return declare(module(suffix, source, 0, registers), types).kernels(source)
	}
	halves := tensor.SetOf(tensor.F16, tensor.BF16)
	n := &normalizer{
		rows: [...]rowKernels{
			rows("-rows", "normalize_lines", rowGroup, rowCapacity, tensor.FloatTypes),
			// Only for halves is one large group faster than several small ones.
			rows("-long", "normalize_lines", 1024, rowCapacity, halves),
			rows("-longest", "normalize_lines", longestRowGroup, longestRowCapacity, halves),
			rows("-spread", "normalize_spread", rowGroup, rowCapacity, tensor.FloatTypes),
		},
		strided: other("-strided", "normalize_lines", stridedCapacity, tensor.FloatTypes),
		short:   other("-short", "normalize_short", stridedCapacity, tensor.FloatTypes),
		merge:   other("-merge", "merge_summaries", stridedCapacity, tensor.SetOf(tensor.F32, tensor.F64)),

		summaryFields: summaryFields,
	}
	if family == "SOFTMAX" {
		n.columns = other("-columns", "softmax_columns", rowCapacity, tensor.FloatTypes)
	}
	return n
}

func (e Engine) rowFunction(k rowKernels, dt tensor.DType) (*gpu.Function, error) {
	if dt == tensor.BF16 && slices.Contains(e.Queue.DeviceInfo().Features, "sm_80") {
		return e.function(k.sm80, dt)
	}
	return e.function(k.portable, dt)
}

// formula mirrors Formula in kernels/summary.h.
type formula struct {
	epsilon uint64
	variant uint32
	_       uint32
}

type normalizeParams struct {
	lines       linesParams
	formula     formula
	scale, bias int64
	stage       uint32
	chunks      uint32
}

// A normalizing is a call of a normalizer.
type normalizing struct {
	Engine
	*normalizer
	lines       lines
	params      normalizeParams
	scale, bias driver.Memory

	onlySummarizes bool // which the kernels for short and for spread lines cannot
}

// Softmax stores the softmax along an axis of src, or its logarithm, in dst, which may be the very same view.
func (e Engine) Softmax(dst, src gpu.Operand, axis int, logarithm bool) error {
	n := normalizing{Engine: e, normalizer: softmaxes}
	if logarithm {
		n.params.formula.variant = 1
	}
	n.lines.reset(axis, &src, &dst.Region, nil)
	return n.run()
}

// A Norm is LayerNorm or RMSNorm, over the trailing axes that its scale names.
type Norm struct {
	Scale, Bias gpu.Operand // Bias can be the zero gpu.Operand
	Epsilon     float64
	RMS         bool // leave the mean in
}

// Normalize applies norm to src and stores the results in dst, which may be the very same view.
func (e Engine) Normalize(dst, src gpu.Operand, norm Norm) (err error) {
	last, axes := len(src.Shape)-1, len(norm.Scale.Shape)
	if _, ok := joinedStep(dst, axes); !ok {
		dense, err := e.temporary(dst, last)
		if err == nil {
			err = e.Normalize(dense, src, norm)
		}
		if err != nil {
			return err
		}
		return e.copy(dst, dense)
	}
	if _, ok := joinedStep(src, axes); !ok {
		if src, err = e.compacted(src, last); err != nil {
			return err
		}
	}
	n := normalizing{Engine: e, normalizer: norms}
	if n.scale, n.params.scale, err = e.denseWeights(norm.Scale); err != nil {
		return err
	}
	if n.bias, n.params.bias, err = e.denseWeights(norm.Bias); err != nil {
		return err
	}
	n.params.formula = norm.formula(src.DType)
	n.lines.resetTrailing(axes, &src, &dst)
	return n.run()
}

func (norm *Norm) formula(dt tensor.DType) formula {
	f := formula{epsilon: uint64(math.Float32bits(float32(norm.Epsilon)))}
	if dt == tensor.F64 {
		f.epsilon = math.Float64bits(norm.Epsilon)
	}
	if norm.RMS {
		f.variant = 1
	}
	return f
}

// joinedStep returns the one stride that walks the trailing axes of a, if there is one.
func joinedStep(a gpu.Operand, axes int) (step int, ok bool) {
	var n loop.Nest
	first := len(a.Shape) - axes
	n.Reset(a.Shape[first:])
	n.Add(a.Shape[first:], a.Strides[first:], 0)
	n.Merge()
	return n.Strides[0][0], n.Rank == 1
}

// resetTrailing makes l the lines that run through all the trailing axes, which must have a [joinedStep].
func (l *lines) resetTrailing(axes int, src, dst *gpu.Operand) {
	first := len(src.Shape) - axes
	l.Reset(src.Shape[:first+1])
	for _, dim := range src.Shape[first+1:] {
		l.Shape[first] *= dim
	}
	for k, a := range [...]*gpu.Operand{dstOperand: dst, srcOperand: src} {
		l.add(&a.Region)
		l.Strides[k][first], _ = joinedStep(*a, axes)
	}
	l.dtype = src.DType
	l.takeAxis(first)
}

func (e Engine) denseWeights(a gpu.Operand) (memory driver.Memory, offset int64, err error) {
	if step, ok := joinedStep(a, len(a.Shape)); !ok || step != 1 {
		a, err = e.compacted(a, len(a.Shape)-1)
	}
	return a.Memory, int64(a.Offset), err
}
