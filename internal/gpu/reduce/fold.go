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

// The folds. ArgMax and ArgMin take one axis and give int64.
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
func (op Op) findsPlace() bool { return op >= ArgMax }

// foldDepth is the number of loads that a work-item has in flight.
const foldDepth = 4

// foldKernels are those of kernels/fold.cl for one OP.
type foldKernels struct{ rows, columns, slabs *kernels }

func declareFold(name, op string, groupSize int) *foldKernels {
	f := declare(gpu.Module{
		Name: name, Source: "fold.cl", Defines: []string{define("OP", op), define("DEPTH", foldDepth)}, GroupSize: groupSize,
	}, tensor.RealTypes)
	return &foldKernels{f.kernels("fold_rows"), f.kernels("fold_columns"), f.kernels("fold_slabs")}
}

var (
	sums     = declareFold("sum", "SUM", 256)
	products = declareFold("prod", "PRODUCT", 256)
	maxima   = declareFold("max", "GREATEST", 256)
	places   = declareFold("argmax", "PLACE_OF_GREATEST", 128) // whose accumulators take twice the shared memory

	foldsByOp = [...]*foldKernels{Sum: sums, Mean: sums, Prod: products, Max: maxima, Min: maxima, ArgMax: places, ArgMin: places}
)

// rule mirrors Rule in kernels/fold_op.h.
type rule struct {
	flip, blank, count uint64
	form               uint32
	_                  uint32
}

// forms numbers the dtypes other than its own in which a kernel can store a result.
var forms = [...]uint32{tensor.F32: 1, tensor.F16: 2, tensor.BF16: 3}

// newRule returns the rule for a pass that reads one dtype and stores another.
func newRule(op Op, from, to tensor.DType) rule {
	var r rule
	el, least := elementOf(from), op == Min || op == ArgMin
	switch {
	case op == Prod:
		r.blank = el.one
	case op.selects() && el.isFloat():
		if least {
			r.flip = signBit(from)
		}
		r.blank = (signBit(from) | el.infinity) ^ r.flip
	case op.selects():
		if r.flip = signBit(from); least {
			r.flip ^= el.allBits()
		}
		r.blank = r.flip
	}
	if to != from {
		r.form = forms[to]
	}
	return r
}

// A folding is a fold under way. Each pass shortens one axis, into scratch memory until none is left.
type folding struct {
	Engine
	op    Op
	count int // of the elements behind each result

	nest      loop.Nest // the destination has stride 0 along the axes to fold
	dst       driver.Memory
	dstType   tensor.DType // of the values, even where places are wanted
	src       driver.Memory
	srcType   tensor.DType
	srcPlaces driver.Memory // where src's elements came from, after a pass that finds places
}

// Fold folds the reduced axes of src into dst, which either lacks those axes or has them with length 1.
// src can be empty for Sum, Mean and Prod.
func (e Engine) Fold(op Op, dst, src gpu.Operand, reduced *[loop.MaxRank]bool) error {
	f := folding{Engine: e, op: op, count: 1, dst: dst.Memory, dstType: src.DType, src: src.Memory, srcType: src.DType}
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
	followSource(n, func(axis int) bool { return !op.findsPlace() || n.Strides[dstOperand][axis] != 0 })
	for {
		if done, err := f.pass(); done || err != nil {
			return err
		}
	}
}

func (e Engine) fillEmpty(op Op, dst gpu.Operand) error {
	el, value := elementOf(dst.DType), newRule(op, dst.DType, dst.DType).blank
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
	if chunks := l.chunks(plan.teams); chunks > 1 || !last {
		return false, f.partialPass(plan, axis, chunks)
	}
	out := foldOutput{rule: newRule(f.op, f.srcType, f.dstType), values: f.dst}
	if f.op == Mean {
		out.rule.count = uint64(f.count)
	}
	if f.op.findsPlace() {
		out.values, out.places = nil, f.dst
	}
	return true, f.launch(plan, &l, &out)
}

// partialPass folds into scratch memory, which then becomes the source.
func (f *folding) partialPass(plan foldPlan, axis, chunks int) (err error) {
	dt := f.srcType
	if !f.op.selects() {
		dt = accumulatorOf(dt)
	}
	strides, size := f.denseStrides(axis, chunks)
	out := foldOutput{rule: newRule(f.op, f.srcType, dt)}
	if out.values, err = f.Scratch.Alloc(size * dt.Size()); err != nil {
		return err
	}
	if f.op.findsPlace() {
		if out.places, err = f.Scratch.Alloc(size * tensor.I64.Size()); err != nil {
			return err
		}
	}
	var l lines
	f.along(&l, axis, &strides, 0)
	err = f.launch(plan, &l, &out)

	f.src, f.srcType, f.srcPlaces = out.values, dt, out.places
	f.nest.Shape[axis], f.nest.Strides[srcOperand], f.nest.Offsets[srcOperand] = chunks, strides, 0
	f.nest.Merge()
	return err
}
