package reduce

import (
	"encoding/binary"

	"github.com/tenon/tenon/internal/gpu/movement"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// An Op is a way to fold many elements into one.
type Op int

// The folds. Sum and Prod give 64-bit results from bools and integers. ArgMax and ArgMin take one axis and give int64.
const (
	Sum Op = iota
	Mean
	Prod
	Max
	Min
	ArgMax
	ArgMin
)

func (op Op) selects() bool    { return op >= Max }
func (op Op) findsIndex() bool { return op >= ArgMax }

// foldDepth is the number of loads that a work-item has in flight.
const foldDepth = 4

// foldKernels are those of kernels/fold.cl for one OP.
type foldKernels struct {
	rows, columns, slabs *kernels
	partials             *kernels // for sums and products
}

// declareFold halves the groups where accumulators are so much wider than elements that they would fill shared memory.
func declareFold(name, op string) *foldKernels {
	f := declareEach(tensor.RealTypes, func(el *element) (gpu.Module, *element) {
		m := gpu.Module{Name: name, Source: "fold.cl", Defines: []string{define("OP", op), define("DEPTH", foldDepth)}, GroupSize: 128}
		if op == "MAX" || op == "SUM" && el.width > 1 {
			m.GroupSize = 256
		}
		return m, el
	})
	k := &foldKernels{rows: f.kernels("fold_rows"), columns: f.kernels("fold_columns"), slabs: f.kernels("fold_slabs")}
	if op == "SUM" || op == "PRODUCT" {
		k.partials = f.kernels("fold_partials")
	}
	return k
}

var (
	sums     = declareFold("sum", "SUM")
	products = declareFold("prod", "PRODUCT")
	maxima   = declareFold("max", "MAX")
	argmaxes = declareFold("argmax", "ARGMAX")

	foldsByOp = [...]*foldKernels{Sum: sums, Mean: sums, Prod: products, Max: maxima, Min: maxima, ArgMax: argmaxes, ArgMin: argmaxes}
)

// rule mirrors Rule in kernels/fold_op.h.
type rule struct {
	flip, identity, count uint64
	partial               uint32
	_                     uint32
}

func newRule(op Op, from tensor.DType) rule {
	var r rule
	el, least := elementOf(from), op == Min || op == ArgMin
	switch {
	case !op.selects():
		if op == Prod {
			r.identity = el.one
		}
		if !el.isFloat() {
			r.flip = signBit(from)
		}
	case el.isFloat():
		if least {
			r.flip = signBit(from)
		}
		r.identity = (signBit(from) | el.infinity) ^ r.flip
	default:
		if r.flip = signBit(from); least {
			r.flip ^= el.allBits()
		}
		r.identity = r.flip
	}
	return r
}

// partialSize returns the size of what a pass stores for the next: an element, or an Accumulator of kernels/fold_op.h.
func (op Op) partialSize(dt tensor.DType) int {
	switch {
	case op.selects():
		return dt.Size()
	case op == Prod && elementOf(dt).isFloat() || dt == tensor.F64:
		return 16
	}
	return 8
}

// A folding is the state of one call of Fold. Each pass shortens one axis, and all but the last write scratch memory.
type folding struct {
	Engine
	op    Op
	count int // of the elements behind each result

	nest       loop.Nest // the destination has stride 0 along the axes to fold
	dst        driver.Memory
	src        driver.Memory
	srcType    tensor.DType  // of the first source
	partials   bool          // src holds accumulators, after a pass of a sum or product
	srcIndices driver.Memory // where src's elements came from, after a pass that finds indices
}

// Fold folds the reduced axes of src into dst, which either lacks those axes or has them with length 1.
// src can be empty for Sum, Mean and Prod.
func (e Engine) Fold(op Op, dst, src gpu.Operand, reduced *[loop.MaxRank]bool) error {
	f := folding{Engine: e, op: op, count: 1, dst: dst.Memory, src: src.Memory, srcType: src.DType}
	n := &f.nest
	n.Reset(src.Shape)
	n.Operands, n.Offsets[dstOperand] = 1, dst.Offset
	n.Add(src.Shape, src.Strides, src.Offset)
	dstAxis := 0
	for axis, dim := range src.Shape {
		if reduced[axis] {
			f.count *= dim
		} else {
			n.Strides[dstOperand][axis] = dst.Strides[dstAxis]
		}
		if !reduced[axis] || len(dst.Shape) == len(src.Shape) {
			dstAxis++
		}
	}
	if f.count == 0 {
		return e.fillEmpty(op, dst)
	}
	followSource(n, func(axis int) bool { return !op.findsIndex() || n.Strides[dstOperand][axis] != 0 })
	for {
		if done, err := f.pass(); done || err != nil {
			return err
		}
	}
}

func (e Engine) fillEmpty(op Op, dst gpu.Operand) error {
	el, value := elementOf(dst.DType), newRule(op, dst.DType).identity
	if op == Mean {
		value = el.allBits() >> 1 // a NaN
	}
	return movement.Fill(e.Queue, binary.LittleEndian.AppendUint64(nil, value)[:el.width], dst.Shape, dst.Region)
}

// nextAxis returns the longest axis to fold, or -1 if there is none, and whether it is the only one.
func (f *folding) nextAxis() (longest int, last bool) {
	longest, last = -1, true
	for axis, dim := range f.nest.Shape[:f.nest.Rank] {
		if f.nest.Strides[dstOperand][axis] == 0 {
			last = longest < 0
			if last || dim >= f.nest.Shape[longest] {
				longest = axis
			}
		}
	}
	return longest, last
}

// along makes l the lines along an axis, or lines of one element for -1.
func (f *folding) along(l *lines, axis int, dstStrides *[loop.MaxRank]int, dstOffset int) {
	*l = lines{Nest: f.nest, length: 1, dtype: f.srcType}
	l.memory[srcOperand], l.Strides[dstOperand], l.Offsets[dstOperand] = f.src, *dstStrides, dstOffset
	if axis >= 0 {
		l.takeAxis(axis)
	}
}

// denseStrides returns the layout and size of what is left when an axis is shortened to length.
func (f *folding) denseStrides(axis, length int) (strides [loop.MaxRank]int, size int) {
	size = 1
	for a := f.nest.Rank - 1; a >= 0; a-- {
		dim := f.nest.Shape[a]
		if a == axis {
			dim = length
		}
		strides[a], size = size, size*dim
	}
	return strides, size
}

// pass folds each chunk along one axis, and reports whether that gave the results.
func (f *folding) pass() (done bool, err error) {
	var l lines
	axis, last := f.nextAxis()
	strides := f.nest.Strides[dstOperand]
	if !last {
		strides, _ = f.denseStrides(axis, 1)
	}
	f.along(&l, axis, &strides, f.nest.Offsets[dstOperand])
	plan, err := f.plan(&l)
	if err != nil {
		return false, err
	}
	if chunks := l.chunks(plan.subgroups); chunks > 1 || !last {
		return false, f.partialPass(plan, axis, chunks)
	}
	out := foldOutput{rule: newRule(f.op, f.srcType), values: f.dst}
	if f.op == Mean {
		out.rule.count = uint64(f.count)
	}
	if f.op.findsIndex() {
		out.values, out.indices = nil, f.dst
	}
	return true, f.launch(plan, &l, &out)
}

// partialPass folds into scratch memory, which then becomes the source.
func (f *folding) partialPass(plan foldPlan, axis, chunks int) (err error) {
	strides, size := f.denseStrides(axis, chunks)
	out := foldOutput{rule: newRule(f.op, f.srcType)}
	if !f.op.selects() {
		out.rule.partial = 1
	}
	if out.values, err = f.Scratch.Alloc(size * f.op.partialSize(f.srcType)); err != nil {
		return err
	}
	if f.op.findsIndex() {
		if out.indices, err = f.Scratch.Alloc(size * tensor.I64.Size()); err != nil {
			return err
		}
	}
	var l lines
	f.along(&l, axis, &strides, 0)
	err = f.launch(plan, &l, &out)

	f.src, f.partials, f.srcIndices = out.values, !f.op.selects(), out.indices
	f.nest.Shape[axis], f.nest.Strides[srcOperand], f.nest.Offsets[srcOperand] = chunks, strides, 0
	f.nest.Merge()
	return err
}
