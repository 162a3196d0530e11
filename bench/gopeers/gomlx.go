package main

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"

	"github.com/tenon/tenon/tensor"
)

// backends holds gomlx/compute's backends for each class of device, with and without a default that can slow a single op:
// on the CPU an arena that results are copied out of, and on a GPU, CUDA graphs.
var backends = map[string]func() []compute.Backend{
	"cpu": sync.OnceValue(func() []compute.Backend {
		config := fmt.Sprint("parallelism=", runtime.GOMAXPROCS(0))
		return []compute.Backend{must(gobackend.New(config)), must(gobackend.New(config + ",activation_arena=false"))}
	}),
	"gpu": sync.OnceValue(func() []compute.Backend {
		return []compute.Backend{must(compute.NewWithConfig("cuda:notf32")), must(compute.NewWithConfig("cuda:notf32,nograph"))}
	}),
}

var gomlxTypes = map[tensor.DType]dtypes.DType{
	tensor.Bool: dtypes.Bool, tensor.U8: dtypes.Uint8, tensor.I16: dtypes.Int16, tensor.I32: dtypes.Int32, tensor.I64: dtypes.Int64,
	tensor.F16: dtypes.Float16, tensor.BF16: dtypes.BFloat16, tensor.F32: dtypes.Float32, tensor.F64: dtypes.Float64,
}

// A graph is one way to state a row to gomlx/compute.
type graph struct {
	compute.Function
	*problem
	backend         compute.Backend
	constantWeights bool // which it may then pack once, off the clock
	channelsLast    bool
}

func gomlxWays(p *problem) (makers []func() way) {
	graphs := []graph{{}}
	switch p.Op {
	case "Linear":
		graphs = []graph{{}, {constantWeights: true}}
	case "Conv2D":
		graphs = []graph{{}, {constantWeights: true}, {constantWeights: true, channelsLast: true}}
	}
	for _, backend := range backends[p.On]() {
		for _, g := range graphs {
			g.problem, g.backend = p, backend
			makers = append(makers, g.compile)
		}
	}
	return makers
}

func (g graph) compile() way {
	builder := g.backend.Builder(g.Op)
	g.Function = builder.Main()
	var values []compute.Value
	var buffers []compute.Buffer
	for i, t := range g.inputs {
		if g.Inputs[i].Values != nil {
			continue
		}
		shape := shapes.Make(gomlxTypes[t.DType()], t.Shape()...)
		buffer := must(g.backend.BufferFromFlatData(0, flatOf(shape.DType, g.data[i]), shape))
		if g.constantWeights && i > 0 {
			values = append(values, must(g.ConstantFromBuffer(buffer, true)))
		} else {
			values, buffers = append(values, must(g.Parameter(fmt.Sprint("input", i), shape, nil))), append(buffers, buffer)
			g.cleanups = append(g.cleanups, func() { check(buffer.Finalize()) })
		}
	}
	check(g.Return([]compute.Value{must(g.result(values))}, nil))
	program := must(builder.Compile())
	g.cleanups = append(g.cleanups, program.Finalize)
	if g.On == "gpu" {
		return g.onGPU(program, buffers)
	}
	// Its API has no way to reuse an output's memory, and page faults would hide its kernels' speed.
	// The backend has a method for that, which takes an internal type.
	recycle := reflect.ValueOf(g.backend).MethodByName("PutBuffer")
	var last compute.Buffer
	return func() []byte {
		if last != nil {
			recycle.Call([]reflect.Value{reflect.ValueOf(last)})
		}
		last = must(program.Execute(buffers, nil, 0))[0]
		return bytesOf(must(last.Data()))
	}
}

// onGPU frees each result, whose memory the backend's pool then reuses. Execute waits for the device.
func (g graph) onGPU(program compute.Executable, inputs []compute.Buffer) way {
	return func() (result []byte) {
		output := must(program.Execute(inputs, nil, 0))[0]
		if g.checking {
			result = make([]byte, g.want.Len()*g.want.DType().Size())
			check(output.ToFlatData(flatOf(gomlxTypes[g.want.DType()], result)))
		}
		check(output.Finalize())
		return result
	}
}

func flatOf(dt dtypes.DType, data []byte) any {
	return reflect.SliceAt(dt.GoType(), unsafe.Pointer(&data[0]), len(data)/dt.Size()).Interface()
}

func bytesOf(flat any) []byte {
	v := reflect.ValueOf(flat)
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}

var activations = map[any]compute.ActivationType{"relu": compute.ActivationRelu, "gelu": compute.ActivationGelu, "silu": compute.ActivationSilu}

func (g graph) result(in []compute.Value) (compute.Value, error) {
	x, rank := in[0], g.inputs[0].Rank()
	in = append(in, nil) // for an absent bias
	switch g.Op {
	case "Slice", "StridedSlice":
		return g.window(x)
	case "Transpose":
		return g.Transpose(x, g.permutation()...)
	case "Concat":
		return g.Concatenate(g.axis(), in[:len(g.inputs)]...)
	case "Pad":
		var widths []compute.PadAxis
		for axis, before := range g.list("before") {
			widths = append(widths, compute.PadAxis{Start: before, End: g.list("after")[axis]})
		}
		return g.Pad(x, g.scalar(0), widths...)
	case "Gather":
		return g.Gather(x, must(g.Reshape(in[1], g.inputs[1].Len(), 1)), 1, []int{1}, []int{0}, []int{0}, []int{1, g.inputs[0].Dim(1)}, false)
	case "Cast":
		return g.ConvertDType(x, gomlxTypes[g.want.DType()])
	case "Add":
		return g.Add(x, g.aligned(in[1]))
	case "Mul":
		return g.Mul(x, g.aligned(in[1]))
	case "Exp":
		return g.Exp(x)
	case "Tanh":
		return g.Tanh(x)
	case "Sigmoid":
		return g.Logistic(x)
	case "GELU":
		return g.FusedActivation(x, compute.ActivationConfig{Type: compute.ActivationGelu})
	case "Where":
		return g.Where(x, in[1], in[2])
	case "Sum":
		return g.ReduceSum(x, g.reducedAxes()...)
	case "Mean":
		return g.Mul(must(g.ReduceSum(x, g.reducedAxes()...)), g.scalar(float32(g.want.Len())/float32(g.inputs[0].Len())))
	case "Max":
		return g.ReduceMax(x, g.reducedAxes()...)
	case "ArgMax":
		return g.ArgMinMax(x, g.axis(), dtypes.Int64, false)
	case "TopK":
		values, _, err := g.FusedTopK(x, g.want.Dim(g.axis()), compute.FusedTopKConfig{Axis: g.axis()})
		return values, err
	case "Softmax":
		return g.inFloat32IfNeeded(in, func(in []compute.Value) (compute.Value, error) { return g.FusedSoftmax(in[0], g.axis()) })
	case "LayerNorm", "RMSNorm":
		config := compute.FusedLayerNormConfig{Epsilon: g.Attrs["epsilon"].(float64), RMSNorm: g.Op == "RMSNorm"}
		return g.inFloat32IfNeeded(in, func(in []compute.Value) (compute.Value, error) { return g.FusedLayerNorm(in[0], in[1], in[2], config) })
	case "MatMul":
		batch := []int{0, 1, 2, 3, 4, 5}[:rank-2]
		return g.DotGeneral(x, []int{rank - 1}, batch, in[1], []int{rank - 2}, batch, compute.DotGeneralConfig{})
	case "Linear":
		activation := compute.ActivationConfig{Type: activations[g.Attrs["activation"]]}
		return g.FusedDense(x, in[1], in[2], compute.DenseConfig{Activation: activation, WeightLayout: compute.DenseLayoutOutputsInput})
	case "Conv2D":
		return g.convolution(x, in[1], in[2])
	case "MaxPool2D", "AvgPool2D":
		return g.pool(x)
	case "Attention":
		config := &compute.ScaledDotProductAttentionConfig{Causal: g.Attrs["causal"] == true}
		y, _, err := g.FusedScaledDotProductAttention(x, in[1], in[2], compute.AttentionAxesLayoutBHSD, config)
		return y, err
	}
	return nil, compute.ErrNotImplemented
}

func (g graph) scalar(value float32) compute.Value {
	return must(g.ConvertDType(must(g.Constant([]float32{value})), gomlxTypes[g.want.DType()]))
}

// aligned gives the second input the rank of the first.
func (g graph) aligned(b compute.Value) compute.Value {
	ones := slices.Repeat([]int{1}, g.inputs[0].Rank()-g.inputs[1].Rank())
	return must(g.Reshape(b, append(ones, g.inputs[1].Shape()...)...))
}

// inFloat32IfNeeded widens the inputs of a fused op that lacks their dtype.
func (g graph) inFloat32IfNeeded(in []compute.Value, op func([]compute.Value) (compute.Value, error)) (compute.Value, error) {
	if y, err := op(in); !compute.IsNotImplemented(err) {
		return y, err
	}
	for i := range g.inputs {
		in[i] = must(g.ConvertDType(in[i], dtypes.Float32))
	}
	return g.ConvertDType(must(op(in)), gomlxTypes[g.want.DType()])
}

func (g graph) window(x compute.Value) (compute.Value, error) {
	var starts, ends, steps, reversed []int
	for axis, r := range g.runs() {
		starts, ends, steps = append(starts, r.start), append(ends, r.end), append(steps, r.step)
		if r.reversed {
			reversed = append(reversed, axis)
		}
	}
	if g.want.Len() < g.inputs[0].Len() {
		x = must(g.Slice(x, starts, ends, steps))
	}
	if reversed == nil {
		return x, nil
	}
	return g.Reverse(x, reversed...)
}

func (g graph) padding() [][2]int {
	pads := g.list("pads", 0, 0, 0, 0)
	return [][2]int{{pads[0], pads[2]}, {pads[1], pads[3]}}
}

func (g graph) convolution(x, weight, bias compute.Value) (compute.Value, error) {
	axes := compute.ConvolveAxesConfig{InputChannels: 1, InputSpatial: []int{2, 3}, KernelInputChannels: 1, KernelSpatial: []int{2, 3}}
	if g.channelsLast {
		x, weight = must(g.Transpose(x, 0, 2, 3, 1)), must(g.Transpose(weight, 2, 3, 1, 0))
		axes = compute.ConvolveAxesConfig{InputChannels: 3, InputSpatial: []int{1, 2}, KernelInputChannels: 2, KernelOutputChannels: 3, KernelSpatial: []int{0, 1}}
	}
	axes.OutputChannels, axes.OutputSpatial = axes.InputChannels, axes.InputSpatial
	groups := g.inputs[0].Dim(1) / g.inputs[1].Dim(1)
	y := must(g.ConvGeneral(x, weight, axes, g.list("strides", 1, 1), g.padding(), nil, g.list("dilations"), groups, 1))
	if g.channelsLast {
		y = must(g.Transpose(y, 0, 3, 1, 2))
	}
	if bias != nil {
		y = must(g.Add(y, must(g.Reshape(bias, 1, g.want.Dim(1), 1, 1))))
	}
	if activation, ok := activations[g.Attrs["activation"]]; ok {
		return g.FusedActivation(y, compute.ActivationConfig{Type: activation})
	}
	return y, nil
}

func (g graph) pool(x compute.Value) (compute.Value, error) {
	fold := func(x compute.Value, kind compute.ReduceOpType) compute.Value {
		window, strides := append([]int{1, 1}, g.list("kernel")...), append([]int{1, 1}, g.list("strides", 1, 1)...)
		return must(g.ReduceWindow(x, kind, window, strides, nil, nil, append(make([][2]int, 2), g.padding()...)))
	}
	if g.Op == "MaxPool2D" {
		return fold(x, compute.ReduceOpMax), nil
	}
	height, width := g.inputs[0].Dim(2), g.inputs[0].Dim(3)
	ones := must(g.Constant(slices.Repeat([]float32{1}, height*width), 1, 1, height, width))
	return g.Div(fold(x, compute.ReduceOpSum), fold(ones, compute.ReduceOpSum))
}
