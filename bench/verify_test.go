package bench

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// sampleSize is about how many elements the reference kernel gets for one sample.
const sampleSize = 1 << 14

// verify compares the start, the middle and the end of the outputs with the reference kernel's.
// The whole would take that kernel minutes.
func (j *job) verify() error {
	for _, place := range []float64{0, 0.5, 1} {
		p := &part{op: j.Op, attrs: maps.Clone(j.Attrs), inputs: slices.Clone(j.inputs), outputs: slices.Clone(j.outputs)}
		if slices.Contains(layers, j.Op) {
			p.sampleLayer(place)
		} else if sample := generalSamplers[j.Op]; sample != nil {
			sample(p, place)
		} else {
			p.simplify(j.Row)
			for axis := range p.outputs[0].Rank() {
				p.shrink(axis, place)
			}
		}
		err := p.compare()
		p.Close()
		if err != nil {
			return fmt.Errorf("kernel %s: %w", j.kernel, err)
		}
	}
	return nil
}

// A part is a call on views of a job's inputs that gives views of its outputs.
type part struct {
	tensor.Scope
	op              string
	attrs           map[string]any
	inputs, outputs []*tensor.Tensor
}

// simplify restates the calls that cannot be cut along the axes of their outputs.
func (p *part) simplify(w workload.Row) {
	x, y := p.inputs[0], p.outputs[0]
	switch {
	case p.op == "Slice" || p.op == "StridedSlice":
		for axis, begin := range w.Inputs[1].Values {
			step, dim := 1, x.Dim(axis)
			if p.op == "StridedSlice" {
				step = w.Inputs[3].Values[axis]
			}
			if begin < 0 {
				begin = max(begin+dim, 0)
			}
			if step < 0 {
				x, begin, step = p.Track(x.Flip(axis)), max(dim-1-begin, 0), -step
			}
			x = p.Track(p.Track(x.Narrow(axis, begin, (y.Dim(axis)-1)*step+1)).Step(axis, step))
		}
		p.op, p.inputs = "Copy", []*tensor.Tensor{x}
	case slices.Contains(reductions, p.op) && y.Len() == 1 && x.Rank() > 1:
		// The device folds the rows, and the reference kernel folds those.
		rows := p.TrackAll(ops.Call(p.op, p.inputs, nil, ops.Axes(-1), ops.KeepDims()))
		copy(p.inputs, rows)
	}
}

var (
	reductions = []string{"Sum", "Prod", "Mean", "Max", "Min"}
	exact      = []string{"Copy", "Cast", "Pad", "Transpose", "Concat", "Gather", "Where", "Max", "Min", "TopK", "Sort", "Uniform", "MaxPool2D"}
)

// broadcasts reports whether an op's inputs line up with its output at their last axes.
func broadcasts(name string) bool {
	return name == "Copy" || name == "Pad" || slices.ContainsFunc(table.Ops, func(op *table.Op) bool { return op.Name == name })
}

// sourceAxis returns the axis of an input that runs along an axis of the output, or -1 if none does.
// If none of the inputs has one, as for any op not named here, the output is checked whole along that axis.
func (p *part) sourceAxis(input, axis int) int {
	x, y := p.inputs[input], p.outputs[0]
	switch p.op {
	case "Transpose":
		if perm := workload.List(p.attrs, "perm"); perm != nil {
			return perm[axis]
		}
		return x.Rank() - 1 - axis
	case "Concat", "Softmax", "LogSoftmax", "CumSum", "TopK":
		if axis != workload.Axis(p.attrs, y.Rank()) {
			return axis
		}
	case "LayerNorm", "RMSNorm":
		if input == 0 && axis < y.Rank()-p.inputs[1].Rank() {
			return axis
		}
	case "Gather":
		if axis -= workload.Axis(p.attrs, p.inputs[0].Rank()); input == 1 && axis < x.Rank() {
			return max(axis, -1)
		}
	case "ArgMax", "ArgMin":
		return keptAxis(axis, []int{workload.Axis(p.attrs, x.Rank())}, x.Rank(), y.Rank())
	}
	if axes := workload.List(p.attrs, "axes"); axes != nil {
		return keptAxis(axis, axes, x.Rank(), y.Rank())
	}
	if axis -= y.Rank() - x.Rank(); broadcasts(p.op) && axis >= 0 && x.Dim(axis) > 1 {
		return axis
	}
	return -1
}

// keptAxis is sourceAxis for a reduction.
func keptAxis(axis int, reduced []int, inputRank, outputRank int) int {
	var sources []int
	for source := range inputRank {
		switch {
		case !slices.Contains(reduced, source) && !slices.Contains(reduced, source-inputRank):
			sources = append(sources, source)
		case inputRank == outputRank:
			sources = append(sources, -1)
		}
	}
	return sources[axis]
}

// shrink narrows the part along an axis of its outputs, to a place between 0 and 1.
func (p *part) shrink(axis int, place float64) {
	size, sources := 0, make([]int, len(p.inputs))
	for i, x := range p.inputs {
		if sources[i] = p.sourceAxis(i, axis); sources[i] >= 0 {
			size = max(size, x.Len(), p.outputs[0].Len())
		}
	}
	if size <= sampleSize {
		return
	}
	dim := p.outputs[0].Dim(axis)
	length := max(int(int64(dim)*sampleSize/int64(size)), min(dim, 8))
	start := int(place * float64(dim-length))
	for i, y := range p.outputs {
		p.outputs[i] = p.Track(y.Narrow(axis, start, length))
	}
	if p.op == "Pad" {
		start, length = p.unpad(axis, start, length)
	}
	for i, x := range p.inputs {
		if sources[i] >= 0 {
			p.inputs[i] = p.Track(x.Narrow(sources[i], start, length))
		}
	}
}

// unpad returns the range of the input within a range of Pad's output, and makes the rest the new widths.
func (p *part) unpad(axis, start, length int) (inputStart, inputLength int) {
	before, after, dim := workload.List(p.attrs, "before"), workload.List(p.attrs, "after"), p.inputs[0].Dim(axis)
	low, high := min(max(start-before[axis], 0), dim), min(max(start+length-before[axis], 0), dim)
	before[axis] = min(max(before[axis]-start, 0), length)
	after[axis] = length - before[axis] - (high - low)
	p.attrs["before"], p.attrs["after"] = before, after
	return low, high - low
}

func (p *part) compare() error {
	for i, x := range p.inputs {
		p.inputs[i] = p.Track(x.To(device.Host()))
	}
	wanted := p.TrackAll(ops.Call(p.op, p.inputs, p.attrs, ops.Kernel("reference")))
	for i, want := range wanted[:min(len(wanted), len(p.outputs))] {
		got := p.Track(p.outputs[i].To(device.Host()))
		if p.Err() == nil && !p.agree(got, want) {
			return fmt.Errorf("a sample of output %d is\n%v\nwant\n%v", i, got, want)
		}
	}
	return p.Err()
}

// tolerance is loose: it tells a wrong kernel from a right one, and package opstest does the rest.
func (p *part) tolerance(dt tensor.DType) float64 {
	tolerance := map[tensor.DType]float64{tensor.F16: 0x1p-9, tensor.BF16: 0x1p-6, tensor.F32: 1e-5, tensor.F64: 1e-13}[dt]
	if slices.Contains(layers, p.op) {
		return 2 * tolerance
	}
	return tolerance
}

func (p *part) agree(got, want *tensor.Tensor) bool {
	tolerance := p.tolerance(want.DType())
	if tolerance == 0 || slices.Contains(exact, p.op) {
		gotBytes, err := got.Bytes()
		wantBytes, _ := want.Bytes()
		return err == nil && bytes.Equal(gotBytes, wantBytes)
	}
	gotValues, err := tensor.Values[float64](p.Track(ops.Cast(got, tensor.F64)))
	wantValues, _ := tensor.Values[float64](p.Track(ops.Cast(want, tensor.F64)))
	largest := 0.0
	for _, v := range wantValues {
		if !math.IsNaN(v) {
			largest = max(largest, math.Abs(v))
		}
	}
	return err == nil && slices.EqualFunc(gotValues, wantValues, func(g, w float64) bool {
		return g == w || math.Abs(g-w) <= tolerance*largest || math.IsNaN(g) && math.IsNaN(w)
	})
}
