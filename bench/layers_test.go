package bench

import (
	"slices"

	"github.com/tenon/tenon/bench/internal/workload"
)

// layers lists the ops that combine many inputs into each output, so that a sample of them has to be much smaller.
var layers = []string{"MatMul", "Linear", "Conv2D", "MaxPool2D", "AvgPool2D", "Attention"}

// sampleSide is the length of a layer's sample along the axes of a matrix or an image.
const sampleSide = 8

// flops returns the multiplications and additions in a layer's products, or 0 for any other op.
// It counts taps that fall in the padding, but not the keys that causality hides.
func (j *job) flops() int64 {
	x, outputs := j.inputs[0], int64(j.outputs[0].Len())
	switch j.Op {
	case "MatMul", "Linear":
		return 2 * outputs * int64(x.Dim(-1))
	case "Conv2D":
		return 2 * outputs * int64(j.inputs[1].Len()/j.inputs[1].Dim(0))
	case "ConvTranspose2D":
		return 2 * int64(x.Len()) * int64(j.inputs[1].Len()/j.inputs[1].Dim(0))
	case "Attention":
		queries, keys := int64(x.Dim(2)), int64(j.inputs[1].Dim(2))
		pairs := queries * keys
		if seeing := min(queries, keys); j.Attrs["causal"] == true {
			pairs = seeing*keys - seeing*(seeing-1)/2
		}
		return 2 * pairs * int64(x.Dim(0)*x.Dim(1)*(x.Dim(3)+j.inputs[2].Dim(3)))
	}
	return 0
}

// sampleLayer narrows a layer to a small block of its output, at a place between 0 and 1 along every axis.
func (p *part) sampleLayer(place float64) {
	if p.attrs == nil {
		p.attrs = map[string]any{}
	}
	switch p.op {
	case "MatMul":
		p.sampleMatMul(place)
	case "Linear":
		for axis := range p.outputs[0].Rank() - 1 {
			p.narrow(0, axis, p.cut(axis, sampleSide, place))
		}
		channels := p.cut(-1, sampleSide, place)
		p.narrow(1, 0, channels)
		p.narrow(2, 0, channels)
	case "Attention":
		p.sampleAttention(place)
	case "Conv2D":
		p.sampleFilters(place)
		p.sampleWindows(p.inputs[1].Shape()[2:], place)
	default:
		p.narrow(0, 1, p.cut(1, sampleSide, place))
		p.sampleWindows(workload.List(p.attrs, "kernel"), place)
	}
}

type span struct{ start, length int }

// cut narrows the output along an axis, and returns what is left.
func (p *part) cut(axis, length int, place float64) span {
	y := p.outputs[0]
	length = min(length, y.Dim(axis))
	start := int(place * float64(y.Dim(axis)-length))
	p.outputs[0] = p.Track(y.Narrow(axis, start, length))
	return span{start, length}
}

// narrow narrows an input along an axis, unless it is absent or broadcasts there.
func (p *part) narrow(input, axis int, to span) {
	if input < len(p.inputs) && -axis <= p.inputs[input].Rank() && p.inputs[input].Dim(axis) > 1 {
		p.inputs[input] = p.Track(p.inputs[input].Narrow(axis, to.start, to.length))
	}
}

func (p *part) sampleMatMul(place float64) {
	left := p.outputs[0].Rank() // a vector operand has no axis in the output
	for input, x := range slices.Backward(p.inputs) {
		if x.Rank() > 1 {
			left--
			p.narrow(input, input-2, p.cut(left, sampleSide, place))
		}
	}
	for axis := range left {
		batch := p.cut(axis, 1, place)
		p.narrow(0, axis-left-2, batch)
		p.narrow(1, axis-left-2, batch)
	}
}

// sampleFilters keeps some of Conv2D's filters, all of one group.
func (p *part) sampleFilters(place float64) {
	weight := p.inputs[1]
	groups := p.inputs[0].Dim(1) / weight.Dim(1)
	group, perGroup := int(place*float64(groups-1)), weight.Dim(0)/groups
	p.outputs[0] = p.Track(p.outputs[0].Narrow(1, group*perGroup, perGroup))
	filters := p.cut(1, sampleSide, place)
	filters.start += group * perGroup
	p.narrow(0, 1, span{group * weight.Dim(1), weight.Dim(1)})
	p.narrow(1, 0, filters)
	p.narrow(2, 0, filters)
	delete(p.attrs, "groups")
}

// sampleWindows keeps a patch of one image, and the padding that its windows reach.
func (p *part) sampleWindows(kernel []int, place float64) {
	attr := func(name string, absent ...int) []int {
		return append(workload.List(p.attrs, name), absent...)[:len(absent)]
	}
	strides, dilations, pads := attr("strides", 1, 1), attr("dilations", 1, 1), attr("pads", 0, 0, 0, 0)
	p.narrow(0, 0, p.cut(0, 1, place))
	for i, taps := range kernel {
		patch, dim := p.cut(2+i, sampleSide, place), p.inputs[0].Dim(2+i)
		low := patch.start*strides[i] - pads[i]
		high := low + (patch.length-1)*strides[i] + (taps-1)*dilations[i] + 1
		pads[i], pads[2+i] = max(-low, 0), max(high-dim, 0)
		p.narrow(0, 2+i, span{max(low, 0), min(high, dim) - max(low, 0)})
	}
	p.attrs["pads"] = pads
}

func (p *part) sampleAttention(place float64) {
	const q, k, v, mask = 0, 1, 2, 3
	sharing, later := p.inputs[q].Dim(1)/p.inputs[k].Dim(1), p.inputs[q].Dim(2)
	batch, head, queries := p.cut(0, 1, place), p.cut(1, 1, place), p.cut(2, sampleSide, place)
	keys := span{0, p.inputs[k].Dim(2)}
	if later -= queries.start + queries.length; p.attrs["causal"] == true {
		keys.length = max(keys.length-later, 0) // the last query sees the last key
	}
	for input, spans := range [][]span{
		q:    {batch, head, queries},
		k:    {batch, {head.start / sharing, 1}, keys},
		v:    {batch, {head.start / sharing, 1}, keys},
		mask: {batch, head, queries, keys},
	} {
		for axis, to := range spans {
			p.narrow(input, axis-4, to)
		}
	}
}
