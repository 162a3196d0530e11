package reduce_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/reduce"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var sweep = flag.Bool("sweep", false, "test every dtype, although each costs OpenCL a build")

// dtypes returns the usual ones, or all with -sweep.
func dtypes(all tensor.TypeSet, usual ...tensor.DType) []tensor.DType {
	switch {
	case *sweep:
		return all.List()
	case testing.Short():
		return usual[:1]
	}
	return usual
}

// A call is an op with its attributes and the layouts of its operands.
type call struct {
	op       string
	axes     []int // for the norms, the trailing ones
	k        int
	src, dst layout
	inPlace  bool // where the dtypes allow it
	tiny     bool // the norms have an epsilon of 0
}

func (c call) epsilon() float64 {
	if c.tiny {
		return 0
	}
	return 1e-5
}

var folds = map[string]reduce.Op{
	"Sum": reduce.Sum, "Mean": reduce.Mean, "Prod": reduce.Prod, "Max": reduce.Max, "Min": reduce.Min,
	"ArgMax": reduce.ArgMax, "ArgMin": reduce.ArgMin,
}

func (c call) attributes() map[string]any {
	switch c.op {
	case "Sum", "Mean", "Prod", "Max", "Min":
		return map[string]any{"axes": c.axes, "keepdims": c.dst&padded != 0}
	case "LayerNorm", "RMSNorm":
		return map[string]any{"epsilon": c.epsilon()}
	case "TopK":
		return map[string]any{"axis": c.axes[0], "k": c.k}
	}
	return map[string]any{"axis": c.axes[0]}
}

func (c call) launch(e reduce.Engine, out, in []gpu.Operand) error {
	switch c.op {
	case "CumSum":
		return e.CumSum(out[0], in[0], c.axes[0])
	case "TopK":
		return e.TopK(out[0], out[1], in[0], c.axes[0])
	case "Softmax", "LogSoftmax":
		return e.Softmax(out[0], in[0], c.axes[0], c.op == "LogSoftmax")
	case "LayerNorm", "RMSNorm":
		norm := reduce.Norm{Scale: in[1], Epsilon: c.epsilon(), RMS: c.op == "RMSNorm"}
		if len(in) > 2 {
			norm.Bias = in[2]
		}
		return e.Normalize(out[0], in[0], norm)
	}
	var reduced [tensor.MaxRank]bool
	for _, axis := range c.axes {
		reduced[axis] = true
	}
	return e.Fold(folds[c.op], out[0], in[0], &reduced)
}

func engine(t *testing.T, d *gputest.Device) reduce.Engine {
	return reduce.Engine{Queue: d.Queue, Scratch: d.Arena(t)}
}

// verify compares the call's results on the device with the reference kernel's.
func (c call) verify(t *testing.T, d *gputest.Device, inputs ...*tensor.Tensor) {
	t.Helper()
	in, held := make([]gpu.Operand, len(inputs)), make([]*tensor.Tensor, len(inputs))
	var source operand
	for i := len(inputs) - 1; i >= 0; i-- {
		source, held[i] = upload(t, d, inputs[i], c.src)
		in[i] = source.Operand
	}
	want := check.Must(dispatch.Run(c.op, held, c.attributes(), ops.Kernel("reference")))
	outputs, out := make([]operand, len(want)), make([]gpu.Operand, len(want))
	for i := range want {
		if outputs[i] = source; !c.inPlace || source.DType != want[i].DType() {
			outputs[i] = newOutput(t, d, want[i], c.dst)
		}
		out[i] = outputs[i].Operand
	}
	check.OK(t, c.launch(engine(t, d), out, in))
	for i, o := range outputs {
		got, clean := o.download(t, d)
		fault := c.difference(got, want[i])
		if !clean {
			fault += " it wrote outside the view"
		}
		if fault != "" {
			t.Errorf("%+v of %v %v, output %d: %s", c, inputs[0].DType(), inputs[0].Shape(), i, fault)
		}
	}
}

// tolerance is 0 for most ops: their inputs are chosen so that every order of arithmetic is exact.
func (c call) tolerance(dt tensor.DType) (relative, absolute float64) {
	wide := 0x1p-23
	if dt == tensor.F64 {
		wide = 0x1p-52
	}
	rounding := map[tensor.DType]float64{tensor.F16: 0x1p-10, tensor.BF16: 0x1p-7}[dt]
	switch c.op {
	case "Mean":
		return max(rounding, wide), 0
	case "Softmax":
		if dt == tensor.F16 {
			absolute = 0x1p-24 // its subnormals
		}
		return rounding + 32*wide, absolute
	case "LogSoftmax", "LayerNorm", "RMSNorm":
		return rounding + 16*wide, 32 * wide
	}
	return 0, 0
}

func (c call) difference(got, want *tensor.Tensor) string {
	gotBytes, wantBytes := check.Must(got.Bytes()), check.Must(want.Bytes())
	if bytes.Equal(gotBytes, wantBytes) {
		return ""
	}
	relative, absolute := c.tolerance(got.DType())
	gots, wants, width := floats(got), floats(want), got.DType().Size()
	for i, w := range wants {
		g := gots[i]
		same := bytes.Equal(gotBytes[i*width:][:width], wantBytes[i*width:][:width]) || math.IsNaN(g) && math.IsNaN(w)
		if !same && tensor.FloatTypes.Has(got.DType()) && c.op != "TopK" && !math.IsInf(w, 0) {
			same = math.Abs(g-w) <= absolute+relative*math.Abs(w)
		}
		if !same {
			return fmt.Sprintf("element %d is %v, want %v", i, g, w)
		}
	}
	return ""
}

func cast(x *tensor.Tensor, dt tensor.DType) *tensor.Tensor { return check.Must(ops.Cast(x, dt)) }

func floats(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](cast(x, tensor.F64)))
}

// generate returns a tensor whose i'th element, in row-major order, is value(i).
func generate(dt tensor.DType, shape []int, value func(i int) float64) *tensor.Tensor {
	values := make([]float64, numeric.Product(shape))
	for i := range values {
		values[i] = value(i)
	}
	return cast(check.Must(tensor.FromSlice(values, shape...)), dt)
}

// inputs returns random inputs that suit the call.
func (c call) inputs(dt tensor.DType, shape []int) []*tensor.Tensor {
	r := rand.New(rand.NewPCG(uint64(numeric.Product(shape)), uint64(dt)))
	if !tensor.FloatTypes.Has(dt) {
		var data []byte
		for range numeric.Product(shape) {
			bits := r.Uint64()
			if dt == tensor.Bool {
				bits &= 1
			}
			if c.op == "Prod" {
				bits |= 1 // even factors would soon leave only 0
			}
			data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+dt.Size()]
		}
		return []*tensor.Tensor{check.Must(tensor.FromBytes(dt, data, shape...))}
	}
	value := func(int) float64 { return 2 * r.NormFloat64() }
	switch c.op {
	case "Sum", "Mean", "CumSum":
		value = func(int) float64 { return float64(r.IntN(33)-16) / 4 }
	case "Prod":
		value = func(int) float64 {
			return []float64{1, -1}[r.IntN(2)] * []float64{2, 1}[min(r.IntN(numeric.Product(shape)/4+1), 1)]
		}
	}
	inputs := []*tensor.Tensor{generate(dt, shape, value)}
	for range map[string]int{"RMSNorm": 1, "LayerNorm": 1 + numeric.Product(shape)%2}[c.op] {
		inputs = append(inputs, generate(dt, shape[c.axes[0]:], func(int) float64 { return r.NormFloat64() }))
	}
	return inputs
}

// A problem is a shape and the axes to work along.
type problem struct{ shape, axes []int }

func along(axis int, shape ...int) problem { return problem{shape, []int{axis}} }

func (c call) try(t *testing.T, d *gputest.Device, dt tensor.DType, p problem) {
	t.Helper()
	c.axes = p.axes
	c.verify(t, d, c.inputs(dt, p.shape)...)
}

// tryViews runs a problem with each odd layout for the source, and then for the destination.
func (c call) tryViews(t *testing.T, d *gputest.Device, dt tensor.DType, p problem) {
	t.Helper()
	for i, l := range oddLayouts {
		c.src, c.dst = l, dense
		c.try(t, d, dt, p)
		c.src, c.dst = []layout{dense, l}[i%2], l
		c.try(t, d, dt, p)
	}
}
