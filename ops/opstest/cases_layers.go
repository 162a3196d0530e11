package opstest

import (
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var (
	multiplicands   = []distribution{standard, standard, standard, integers, constant, normal(0, 1e-2), withSpecials(standard, zeroOrNonFinite)}
	finite          = []distribution{standard, standard, integers, normal(0, 3)}
	activationNames = []string{"none", "none", "none", "relu", "gelu", "gelu_tanh", "silu"}
)

func init() {
	product := tolerance{ulps: 8, eitherZero: true, slack: dotSlack}
	define(matMul, product, "MatMul")
	define(linear, product, "Linear")
	define(conv2D, product, "Conv2D")
	define(pool2D(anyFloats), tolerance{eitherZero: true}, "MaxPool2D")
	define(pool2D(multiplicands), product, "AvgPool2D")
	define(attention, tolerance{ulps: 8, eitherZero: true, slack: attentionSlack}, "Attention")
}

// productSizes returns M, N and K, of each kind that has a path of its own.
func (g *generator) productSizes() (m, n, k int) {
	var sizes []int
	switch g.number % kindsOfShape {
	case 0:
		sizes = g.dims(3, 7)
	case 1:
		sizes = g.shuffled(1, g.length(256), g.length(256))
	case 2:
		sizes = g.shuffled(g.shortAxis(), g.length(64), g.length(128))
	case 4:
		sizes = g.shuffled(pick(g, 0, 0, 1), g.between(1, 5), g.length(16))
	case 7:
		sizes = g.shuffled(g.between(17, 40), g.between(33, 70), g.between(257, 600))
	default:
		sizes = []int{g.length(64), g.length(64), g.length(64)}
	}
	return sizes[0], sizes[1], sizes[2]
}

// stretched returns a shape that broadcasts to the one given.
func (g *generator) stretched(shape []int) []int {
	shape = slices.Clone(shape[pick(g, 0, 0, g.IntN(len(shape)+1)):])
	for axis := range shape {
		shape[axis] = pick(g, shape[axis], shape[axis], 1)
	}
	return shape
}

func matMul(g *generator) call {
	m, n, k := g.productSizes()
	batch := g.dims(pick(g, 0, 0, 1, 2), 3)
	a, b := append(g.stretched(batch), m, k), append(g.stretched(batch), k, n)
	if m == 1 && g.oneIn(2) {
		a = []int{k}
	}
	if n == 1 && g.oneIn(2) {
		b = []int{k}
	}
	floats := multiplicands
	if tensor.ComplexTypes.Has(g.dtype) {
		floats = finite // where an infinite part lands depends on the order of the sums
	}
	return callOf(nil, g.data(a, floats...), g.data(b, finite...))
}

// weighted finishes a call of Linear or Conv2D.
func (g *generator) weighted(a attrs, input, weight []int) call {
	a["activation"] = pick(g, activationNames...)
	c := callOf(a, g.data(input, multiplicands...), g.data(weight, finite...))
	if !g.oneIn(3) {
		c.inputs = append(c.inputs, g.data(weight[:1], standard))
	}
	return c
}

func linear(g *generator) call {
	m, n, k := g.productSizes()
	input := append(g.dims(pick(g, 0, 0, 1, 2), 2), m, k)
	if m == 1 && g.oneIn(2) {
		input = []int{k}
	}
	return g.weighted(attrs{}, input, []int{n, k})
}

// slidingWindow returns a kernel, pads that are smaller than it, and an image that it fits.
func (g *generator) slidingWindow(dilations []int) (kernel, pads, image []int) {
	side := pick(g, 1, 2, 3, 3, 3, 5, 7)
	kernel = pick(g, []int{side, side}, []int{side, side}, g.dims(2, 4))
	pads = pick(g, []int{0, 0, 0, 0}, []int{kernel[0] / 2, kernel[1] / 2, kernel[0] / 2, kernel[1] / 2},
		[]int{g.IntN(kernel[0]), g.IntN(kernel[1]), g.IntN(kernel[0]), g.IntN(kernel[1])})
	image = []int{g.between(1, 9), g.length(32)}
	for i := range image {
		image[i] = max(image[i], (kernel[i]-1)*dilations[i]+1-pads[i]-pads[i+2])
	}
	return kernel, pads, image
}

func (g *generator) steps() []int {
	return pick(g, []int{1, 1}, []int{1, 1}, []int{2, 2}, g.dims(2, 3))
}

func conv2D(g *generator) call {
	dilations := pick(g, []int{1, 1}, g.steps())
	kernel, pads, image := g.slidingWindow(dilations)
	pads[g.IntN(4)] += pick(g, 0, 0, 0, 4)
	groups, in, out := 1, pick(g, 3, g.length(64/numeric.Product(kernel)+4)), g.length(32)
	switch g.number % kindsOfShape {
	case 1, 5:
		groups, in, out = g.length(16), 1, pick(g, 1, 1, 2)
	case 2:
		groups, in, out = g.between(2, 3), g.between(1, 5), g.between(1, 9)
	case 4:
		in = pick(g, 0, 1)
	}
	last := g.wantsChannelsLast()
	switch {
	case last && in == 1:
		groups = g.inVectors(groups)
	case last:
		groups, in, out = pick(g, 1, 1, 2), g.inVectors(in), g.inVectors(out)
	}
	c := g.weighted(attrs{"strides": g.steps(), "pads": pads, "dilations": dilations, "groups": groups},
		append([]int{g.between(1, 2), groups * in}, image...), append([]int{groups * out, in}, kernel...))
	c.mostlyLast = last
	return c
}

// wantsChannelsLast is true for a depthwise case and two others of each eight.
func (g *generator) wantsChannelsLast() bool {
	return slices.Contains([]int{3, 5, 6}, g.number%kindsOfShape)
}

// inVectors mostly rounds a number of channels up to whole vectors, which kernels for that layout need.
func (g *generator) inVectors(channels int) int {
	return numeric.RoundUp(channels, pick(g, 1, 8, 8, 8))
}

func pool2D(floats []distribution) func(*generator) call {
	return func(g *generator) call {
		kernel, pads, image := g.slidingWindow([]int{1, 1})
		if g.oneIn(6) {
			kernel, pads = image, []int{0, 0, 0, 0}
		}
		shape := append([]int{g.between(1, 3), pick(g, 0, 1, 3, 3, 8, 17)}, image...)
		last := g.wantsChannelsLast()
		if last {
			shape[1] = g.inVectors(shape[1])
		}
		c := callOf(attrs{"kernel": kernel, "strides": g.steps(), "pads": pads}, g.data(shape, floats...))
		c.mostlyLast = last
		return c
	}
}

// magnitudes returns the absolute values of an array, as float64.
func (a *array) magnitudes() *tensor.Tensor {
	parts, values := a.parts().floats(), make([]float64, a.len())
	for i, part := range parts {
		values[i*len(values)/len(parts)] += math.Abs(part)
	}
	t, _ := tensor.FromSlice(values, a.shape...) // the sizes agree
	return t
}

// halfRounding is one rounding to a dtype, in roundings of the dtype that it is computed in. It is 0 if those are one.
func halfRounding(dt tensor.DType) float64 {
	if dt != tensor.F16 && dt != tensor.BF16 {
		return 0
	}
	return floatFormats[dt].ulp(1) / floatFormats[tensor.F32].ulp(1)
}

// dotSlack is the usual bound on a sum of products: the same sum of their magnitudes, once for each rounding.
func dotSlack(t *trial) []float64 {
	inputs, plain := make([]*tensor.Tensor, len(t.inputs)), maps.Clone(t.attrs)
	for i, a := range t.inputs {
		inputs[i] = a.magnitudes()
	}
	var terms int
	switch shape := t.inputs[0].shape; t.op {
	case "AvgPool2D":
		terms = numeric.Product(t.attrs["kernel"].([]int))
	case "ConvTranspose2D":
		terms = t.inputs[1].len() / t.inputs[1].shape[1]
	case "Conv2D":
		terms = numeric.Product(t.inputs[1].shape[1:])
	default:
		terms = shape[len(shape)-1]
	}
	rounded := min(float64(terms), roundings(terms))
	if activation, ok := plain["activation"]; ok && activation != "none" {
		rounded += halfRounding(t.dtype)
		delete(plain, "activation")
	}
	slack := make([]float64, t.want[0].parts().len())
	if bounds, err := ops.Call(t.op, inputs, plain, ops.Kernel(reference)); err == nil {
		values, _ := tensor.Values[float64](bounds[0]) // the op keeps the dtype
		for i := range slack {
			slack[i] = 1.25 * (rounded + 4) * values[i*len(values)/len(slack)] // no activation is steeper than that
		}
	}
	return slack
}

func attention(g *generator) call {
	batch, keyHeads := g.between(1, 2), g.between(1, 2)
	heads, queries, keys := keyHeads*pick(g, 1, 1, 2, 3), g.length(32), g.length(64)
	depth := pick(g, 8, 16, 32, 64, g.between(1, 40))
	switch g.number % kindsOfShape {
	case 1, 5:
		queries, keys, depth = 1, g.length(512), pick(g, depth, 80, 128)
	case 4:
		keys = pick(g, 0, 1)
	case 7:
		batch, heads, keyHeads, queries, keys = 1, 1, 1, g.between(65, 140), g.between(129, 300)
	}
	if g.number%kindsOfShape >= 6 { // the sizes of head for which GPUs have kernels of their own
		depth = pick(g, depth, 64, 72, 128, 256)
	}
	a := attrs{"causal": g.oneIn(2)}
	if g.oneIn(3) {
		a["scale"] = pick(g, 0.5, 0.03, 0, -0.25)
	}
	c := callOf(a, g.data([]int{batch, heads, queries, depth}, finite...), g.data([]int{batch, keyHeads, keys, depth}, standard),
		g.data([]int{batch, keyHeads, keys, pick(g, depth, depth, g.between(1, 40))}, finite...))
	if g.oneIn(2) {
		c.inputs = append(c.inputs, g.dataOf(pick(g, tensor.Bool, g.dtype), g.stretched([]int{batch, heads, queries, keys}), standard, masked))
	}
	return c
}

// attentionSlack allows for the error of a score, which scales its weight, for the sums over the keys,
// and for a 16-bit float's weights being rounded before they meet the values.
func attentionSlack(t *trial) []float64 {
	return slackOverKeys(t, t.inputs[1].shape[2], halfRounding(t.dtype))
}

func slackOverKeys(t *trial, keys int, weightRounding float64) []float64 {
	largest := func(a *array) (most float64) {
		for _, v := range a.floats() {
			if numeric.IsFinite(v) {
				most = max(most, math.Abs(v))
			}
		}
		return most
	}
	depth := float64(t.inputs[1].shape[3])
	scale := 1 / math.Sqrt(depth)
	if given, ok := t.attrs["scale"].(float64); ok {
		scale = math.Abs(given)
	}
	score := scale * depth * largest(t.inputs[0]) * largest(t.inputs[1])
	return slices.Repeat([]float64{(32 + min(float64(keys), roundings(keys)) + 4*score + weightRounding) * largest(t.inputs[2])}, t.want[0].len())
}
