package stress

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/kernels/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // the fake devices fall back by design
	gpu.Register("cuda")
	gpu.Register("opencl")
	os.Exit(m.Run())
}

var platforms = []string{fake.Full, fake.Bare, "cuda", "opencl"}

// computes reports whether a platform's device gives results, which those that pass for GPUs do not.
func computes(platform string) bool { return platform == fake.Full || platform == fake.Bare }

func newDevice(t *testing.T, platform string) (*device.Device, *fake.Device) {
	if computes(platform) {
		return fake.New(t, platform)
	}
	return fake.NewIdle(t, platform)
}

type attrs = map[string]any

type call struct {
	op     string
	inputs []*tensor.Tensor
	attrs  attrs
}

func (c call) clone() call {
	clone := call{c.op, slices.Clone(c.inputs), attrs{}}
	maps.Copy(clone.attrs, c.attrs)
	return clone
}

func (c call) String() string {
	text := c.op
	for _, x := range c.inputs {
		text += fmt.Sprintf(" %v%v@%v", x.DType(), x.Shape(), x.Device())
	}
	return text
}

// counting returns small positive values.
func counting(dt tensor.DType, shape ...int) *tensor.Tensor {
	x := check.Must(ops.Mod(check.Iota[int32](shape...), tensor.Scalar[int32](7)))
	return check.Must(ops.Cast(check.Must(ops.Add(x, tensor.Scalar[int32](1))), dt))
}

// validCalls returns at least one call of every op. The larger ones take several launches and scratch on a GPU.
func validCalls() (calls []call) {
	add := func(op string, a attrs, inputs ...*tensor.Tensor) { calls = append(calls, call{op, inputs, a}) }
	f32 := func(shape ...int) *tensor.Tensor { return counting(tensor.F32, shape...) }
	f16 := func(shape ...int) *tensor.Tensor { return counting(tensor.F16, shape...) }
	list := func(values ...int64) *tensor.Tensor { return tensor.Vector(values) }
	x, long := f32(4, 6), f32(2, 40_000)

	add("Slice", nil, x, list(1, 2), list(2, 3))
	add("StridedSlice", nil, x, list(3, 0), list(0, 6), list(-1, 2))
	add("SliceUpdate", nil, x, f32(2, 2), list(1, 3))
	add("Transpose", attrs{"perm": []int{1, 0}}, x)
	add("Concat", attrs{"axis": 1}, x, f32(4, 1), x)
	add("Split", attrs{"axis": 1, "sizes": []int{2, 0, 4}}, x)
	for _, mode := range []string{"constant", "reflect", "edge"} {
		add("Pad", attrs{"before": []int{1, 2}, "after": []int{0, 3}, "mode": mode, "value": 1}, x)
	}
	add("Tile", attrs{"repeats": []int{2, 3}}, x)
	add("Gather", attrs{"axis": 0}, x, list(3, -1, 0))
	add("Scatter", attrs{"axis": 0}, x, list(3, -1, 3), f32(3, 6))
	add("Scatter", attrs{"axis": 0, "combine": "add"}, f32(300, 20), counting(tensor.I32, 290), f32(290, 20))
	add("TakeAlong", attrs{"axis": 0}, f32(8, 2), counting(tensor.I32, 3, 2))
	add("PutAlong", attrs{"axis": 0}, f32(8, 2), counting(tensor.I32, 3, 2), f32(3, 2))
	add("PutAlong", attrs{"axis": 1, "combine": "add"}, f32(2, 8), counting(tensor.I32, 2, 300), f32(2, 300))
	add("Arange", attrs{"length": 5}, f32(), f32())
	add("SearchSorted", attrs{"rightmost": true}, f32(6), x)
	add("Any", attrs{"axes": []int{1}}, counting(tensor.Bool, 4, 6))
	add("All", attrs{"axes": []int{0}, "keepdims": true}, counting(tensor.Bool, 4, 6))
	add("ShiftLeft", nil, counting(tensor.I32, 4, 6), counting(tensor.I32, 6))
	add("ShiftRight", nil, counting(tensor.U8, 4, 6), counting(tensor.U8, 6))
	add("Clip", nil, x, nil, f32(6))
	add("Resize", attrs{"size": []int{3, 11}, "mode": "cubic", "align_corners": true, "antialias": true}, f32(1, 2, 5, 6))
	add("ConvTranspose2D", attrs{"strides": []int{2, 2}, "pads": []int{1, 0, 1, 2}, "groups": 2, "output_padding": []int{1, 0}}, f32(1, 4, 5, 6), f32(4, 3, 3, 3), f32(6))
	add("Cast", attrs{"to": tensor.I8}, x)
	add("Fill", attrs{"shape": []int{3, 5}}, f32())
	add("Div", nil, counting(tensor.I32, 4, 6), counting(tensor.I32, 6))
	add("GELU", attrs{"approximate": true}, x)
	add("ArgMax", attrs{"axis": 0, "keepdims": true}, x)
	add("Where", nil, counting(tensor.Bool, 4, 1), x, f32(6))
	for _, input := range []*tensor.Tensor{x, long} {
		for _, op := range []string{"Sum", "Prod", "Max", "Min", "Mean"} {
			add(op, attrs{"axes": []int{1}}, input)
		}
		for _, op := range []string{"ArgMax", "ArgMin", "CumSum", "Softmax", "LogSoftmax"} {
			add(op, attrs{"axis": 1}, input)
		}
		add("Var", attrs{"axes": []int{1}, "correction": 1}, input)
		add("Sort", attrs{"axis": 1, "descending": true}, input)
		add("NonZero", nil, input)
		add("GroupNorm", attrs{"groups": 2, "epsilon": 1e-5}, input, f32(input.Dim(1)), f32(input.Dim(1)))
		add("TopK", attrs{"axis": 1, "k": 3}, input)
		add("LayerNorm", attrs{"epsilon": 1e-5}, input, f32(input.Dim(1)), f32(input.Dim(1)))
		add("RMSNorm", attrs{"epsilon": 1e-5}, input, f32(input.Dim(1)))
	}
	for _, of := range []func(...int) *tensor.Tensor{f32, f16} {
		add("MatMul", nil, of(2, 3, 5), of(5, 4))
		add("MatMul", nil, of(17, 2051), of(2051, 19))
		add("Linear", attrs{"activation": "relu", "precision": "exact"}, of(3, 8), of(5, 8), of(5))
		add("Conv2D", attrs{"strides": []int{1, 2}, "pads": []int{1, 0, 1, 2}, "dilations": []int{1, 1}, "groups": 2, "activation": "silu"}, of(1, 4, 5, 6), of(6, 2, 3, 3), of(6))
		add("Conv2D", nil, of(1, 128, 6, 6), of(32, 128, 3, 3))
		add("Attention", attrs{"causal": true}, of(1, 4, 20, 32), of(1, 2, 24, 32), of(1, 2, 24, 32), counting(tensor.Bool, 24))
		add("Attention", attrs{"scale": 0.5}, of(1, 1, 1, 16), of(1, 1, 2000, 16), of(1, 1, 2000, 16))
		add("PagedAttention", attrs{"causal": true}, of(5, 4, 16), f16(4, 8, 2, 16), f16(4, 8, 2, 16),
			check.Must(tensor.FromSlice([]int64{3, 1, 0, 2}, 2, 2)), tensor.Vector([]int64{0, 4, 5}), tensor.Vector([]int64{9, 16}))
		add("RoPE", attrs{"interleaved": true}, of(3, 2, 16), tensor.Vector([]int64{0, 7, 4097}), f32(6))
		add("Categorical", nil, of(3, 5000), counting(tensor.U64, 2))
	}
	for _, op := range []string{"Uniform", "Normal"} {
		add(op, attrs{"shape": []int{3, 7}, "to": tensor.F32}, counting(tensor.U64, 2))
	}
	for _, op := range []string{"MaxPool2D", "AvgPool2D"} {
		add(op, attrs{"kernel": []int{2, 3}, "strides": []int{1, 2}, "pads": []int{1, 0, 1, 2}}, f32(1, 2, 5, 6))
	}

	// The others need only operands that broadcast.
	for _, op := range dispatch.Ops() {
		if !slices.ContainsFunc(calls, func(c call) bool { return c.op == op.Name }) {
			dt := tensor.F32
			if !op.Types["T"].Has(dt) {
				dt = tensor.Bool
			}
			a := counting(dt, 4, 6)
			add(op.Name, nil, []*tensor.Tensor{a, check.Must(ops.Copy(check.Must(a.Flip()))), counting(dt, 6)}[:len(op.Inputs)]...)
		}
	}
	return calls
}
