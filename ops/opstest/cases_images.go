package opstest

import (
	"math"
	"slices"
)

func init() {
	define(resize, tolerance{ulps: 4, eitherZero: true, slack: resizeSlack}, "Resize")
	define(convTranspose2D, tolerance{ulps: 8, eitherZero: true, slack: dotSlack}, "ConvTranspose2D")
}

func resize(g *generator) call {
	image, size := []int{g.length(16), g.length(128)}, make([]int, 2)
	for i, dim := range image {
		size[i] = pick(g, 1, dim, 2*dim, 3*dim, dim/2+1, dim/5+1, g.length(16), g.length(64))
	}
	a := attrs{"size": size, "mode": []string{"linear", "cubic", "nearest", "linear", "cubic"}[g.number%5]}
	if a["mode"] != "nearest" {
		a["align_corners"], a["antialias"] = g.oneIn(3), g.oneIn(2)
	}
	// A NaN must reach only the pixels that weigh it.
	spotted := withSpecials(standard, func(*generator, floatFormat) float64 { return math.NaN() })
	return callOf(a, g.data(append([]int{g.between(1, 2), pick(g, 0, 1, 1, 2, 3, 3)}, image...), standard, integers, constant, spotted))
}

// resizeSlack allows for a sum along each axis, and for the rounding of their weights.
func resizeSlack(t *trial) []float64 {
	magnitudes, _ := finiteMagnitudes(t.inputs[0])
	from, to, rounded := t.inputs[0].shape, t.want[0].shape, 0.0
	if t.attrs["mode"] != "nearest" {
		rounded = 16 + roundings(4*from[2]/to[2]+4) + roundings(4*from[3]/to[3]+4)
	}
	return slices.Repeat([]float64{rounded * slices.Max(magnitudes.floats())}, t.want[0].len())
}

func convTranspose2D(g *generator) call {
	strides, dilations := pick(g, []int{2, 2}, g.steps()), pick(g, []int{1, 1}, []int{1, 1}, g.steps())
	kernel, image := pick(g, []int{2, 2}, []int{3, 3}, []int{4, 4}, g.dims(2, 5)), []int{g.between(1, 9), g.length(16)}
	pads, extra := make([]int, 4), make([]int, 2)
	for i := range extra {
		extra[i] = pick(g, 0, g.IntN(max(strides[i], dilations[i])))
		spare := (image[i]-1)*strides[i] + (kernel[i]-1)*dilations[i] + extra[i]
		pads[i] = min(pick(g, 0, 1, g.IntN(7)), spare)
		pads[i+2] = min(pick(g, pads[i], g.IntN(7)), spare-pads[i])
	}
	groups, in, out := 1, pick(g, 3, 17, g.length(16)), g.length(16)
	switch g.number % kindsOfShape {
	case 1:
		groups, in, out = g.length(16), 1, pick(g, 1, 1, 2)
	case 2:
		groups, in, out = g.between(2, 3), g.between(1, 5), g.between(1, 9)
	case 4:
		in = pick(g, 0, 1)
	}
	a := attrs{"strides": strides, "pads": pads, "dilations": dilations, "groups": groups, "output_padding": extra, "activation": pick(g, activationNames...)}
	c := callOf(a, g.data(append([]int{g.between(1, 2), groups * in}, image...), multiplicands...), g.data(append([]int{groups * in, out}, kernel...), finite...))
	if !g.oneIn(3) {
		c.inputs = append(c.inputs, g.data([]int{groups * out}, standard))
	}
	return c
}
