package bench

import (
	"testing"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// generalSamplers narrow a part of each of these ops to a place between 0 and 1.
var generalSamplers = map[string]func(p *part, place float64){
	"Scatter": (*part).sampleScatter,
	"Sort":    (*part).sampleSort,
	"NonZero": (*part).sampleNonZero,
	"Uniform": (*part).sampleRandom,
	"Normal":  (*part).sampleRandom,
	"Resize": func(p *part, place float64) {
		p.narrow(0, 0, p.cut(0, 1, place))
		p.narrow(0, 1, p.cut(1, 1, place))
	},
	"ConvTranspose2D": func(p *part, place float64) {
		if p.narrow(0, 0, p.cut(0, 1, place)); p.inputs[1].Dim(1) == p.outputs[0].Dim(1) { // there is one group
			channel := p.cut(1, 1, place)
			p.narrow(1, 1, channel)
			p.narrow(2, 0, channel)
		}
	},
	"GroupNorm": func(p *part, place float64) { p.narrow(0, 0, p.cut(0, 1, place)) },
}

// sampleScatter keeps one entry of the axis, and the updates of that. The indices are a vector, and none is negative.
func (p *part) sampleScatter(place float64) {
	axis, indices := workload.Axis(p.attrs, p.inputs[0].Rank()), p.inputs[1]
	entry := p.cut(axis, 1, place)
	p.narrow(0, axis, entry)
	hits := p.Track(ops.NonZero(p.Track(ops.Equal(indices, tensor.ScalarOf(indices.DType(), float64(entry.start))))))
	hits = p.Track(hits.Select(1, 0))
	p.inputs[1], p.inputs[2] = p.Track(ops.Sub(hits, hits)), p.Track(ops.Gather(p.inputs[2], hits, axis))
}

// sampleSort keeps a few lines. Of a long one it keeps a run of the values, and the elements that their indices name.
func (p *part) sampleSort(place float64) {
	axis := workload.Axis(p.attrs, p.inputs[0].Rank())
	for other := range p.inputs[0].Rank() {
		if other != axis {
			lines := p.cut(other, sampleSide, place)
			p.narrow(0, other, lines)
			p.outputs[1] = p.Track(p.outputs[1].Narrow(other, lines.start, lines.length))
		}
	}
	if p.inputs[0].Dim(axis) > sampleSize {
		run := p.cut(axis, sampleSize, place)
		p.inputs[0] = p.Track(ops.TakeAlong(p.inputs[0], p.Track(p.outputs[1].Narrow(axis, run.start, run.length)), axis))
		p.outputs = p.outputs[:1]
	}
}

// sampleNonZero keeps a range of the first axis of some bools.
func (p *part) sampleNonZero(place float64) {
	x := p.inputs[0]
	length := min(max(sampleSize/(x.Len()/x.Dim(0)), 1), x.Dim(0))
	start := int(place * float64(x.Dim(0)-length))
	count := func(first, length int) int {
		n, _ := tensor.Item[int64](p.Track(ops.Sum(p.Track(x.Narrow(0, first, length))))) // a failure stays in the scope
		return int(n)
	}
	origin := make([]int64, x.Rank())
	origin[0] = int64(start)
	rows := p.Track(p.outputs[0].Narrow(0, count(0, start), count(start, length)))
	p.inputs[0], p.outputs[0] = p.Track(x.Narrow(0, start, length)), p.Track(ops.Sub(rows, p.Track(tensor.Vector(origin).To(x.Device()))))
}

// sampleRandom keeps the first numbers, which are the same in any shape.
func (p *part) sampleRandom(float64) {
	p.outputs[0] = p.Track(p.outputs[0].Reshape(-1))
	p.attrs["shape"] = []int{p.cut(0, sampleSize, 0).length}
}

func TestAWrongGeneralRowIsNotTimed(t *testing.T) {
	type attrs = map[string]any
	floats := func(shape ...int) workload.Input { return workload.Input{DType: "float32", Shape: shape} }
	for _, w := range []workload.Row{
		{Op: "Scatter", Inputs: []workload.Input{floats(9, 3), {DType: "int32", Shape: []int{50}, Below: 9}, floats(50, 3)}, Attrs: attrs{"axis": 0.0, "combine": "add"}},
		{Op: "Sort", Inputs: []workload.Input{floats(2 * sampleSize)}, Attrs: attrs{"axis": 0.0}},
		{Op: "Sort", Inputs: []workload.Input{floats(30, 20)}, Attrs: attrs{"axis": 0.0, "descending": true}},
		{Op: "NonZero", Inputs: []workload.Input{{DType: "bool", Shape: []int{300, 200}}}},
		{Op: "Uniform", Inputs: []workload.Input{{DType: "uint64", Shape: []int{2}}}, Attrs: attrs{"shape": []int{7, 9}, "to": "float32"}},
		{Op: "Resize", Inputs: []workload.Input{floats(2, 3, 5, 7)}, Attrs: attrs{"size": []int{9, 4}}},
		{Op: "ConvTranspose2D", Inputs: []workload.Input{floats(2, 3, 5, 7), floats(3, 4, 2, 2), floats(4)}},
		{Op: "GroupNorm", Inputs: []workload.Input{floats(2, 4, 9), floats(4), floats(4)}, Attrs: attrs{"groups": 2, "epsilon": 1e-5}},
	} {
		t.Run(w.Op, func(t *testing.T) { prepareAndSpoil(t, w) })
	}
}
