package movement

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
)

// A Convolution is an ordinary one, with strides of 1, that is a part of a transposed one.
type Convolution struct {
	Dst, Weights, Bias *dispatch.Operand // the bias may be nil
	Dilations, Pads    [2]int
}

// A phaseClass is some phases of a transposed convolution along one axis.
//
// Pixel i and tap k meet at output i·stride + k·dilation - pad. The taps k, k + period, k + 2·period and so on reach
// the same outputs, a stride apart. They form phase k, which is an ordinary convolution. The phases of a class have
// the same number of taps, so one convolution computes them all, as further channels.
type phaseClass struct {
	first, phases, taps int
	low, high           int // place m, in this range, of phase k is output m·stride + k·dilation - pad
}

func (c *phaseClass) isEmpty() bool { return c.phases == 0 || c.low == c.high }

// A transposedAxis is the height or the width of a transposed convolution.
type transposedAxis struct {
	outputs, stride, dilation, pad int
	period, spacing                int // between the taps of a phase: in the filter, and in the input
	classes                        [2]phaseClass
}

func newTransposedAxis(c *dispatch.Call, p *opdef.ConvTranspose2DParams, i int) transposedAxis {
	inputs, taps := c.Input(0).Shape()[2+i], c.Input(1).Shape()[2+i]
	a := transposedAxis{outputs: c.Output(0).Shape()[2+i], stride: p.Strides[i], dilation: p.Dilations[i], pad: p.Pads[i]}
	common := a.stride
	for rest := a.dilation; rest != 0; {
		common, rest = rest, common%rest
	}
	a.period, a.spacing = a.stride/common, a.dilation/common
	each, longer := taps/a.period, taps%a.period
	a.classes = [2]phaseClass{{first: 0, phases: longer, taps: each + 1}, {first: longer, phases: (a.period - longer) * min(each, 1), taps: each}}
	for k := range a.classes {
		// The range includes enough places that the convolution's padding is not negative.
		class := &a.classes[k]
		class.low = min(a.firstPlace(0, class.first+class.phases-1), (class.taps-1)*a.spacing)
		class.high = max(a.firstPlace(a.outputs, class.first), inputs)
	}
	return a
}

// ceilDiv rounds up for any sign of n.
func ceilDiv(n, d int) int {
	if n < 0 {
		return n / d
	}
	return numeric.CeilDiv(n, d)
}

// firstPlace returns the first place at which a phase reaches an output.
func (a *transposedAxis) firstPlace(output, phase int) int {
	return ceilDiv(output+a.pad-phase*a.dilation, a.stride)
}

// firstPhase returns the first of a class's phases that reaches an output at a place, or the end of the class.
func (a *transposedAxis) firstPhase(class *phaseClass, output, place int) int {
	return min(max(ceilDiv(output+a.pad-place*a.stride, a.dilation), class.first), class.first+class.phases)
}

// leavesGaps reports whether some outputs belong to no phase.
func (a *transposedAxis) leavesGaps() bool { return a.classes[0].phases+a.classes[1].phases < a.stride }

// A phaseBlock is a range of places at each of which the same phases fall within the output.
type phaseBlock struct {
	place, places, phase, phases int
	skewed                       bool // its second phase is the class's first, at the next place
	next                         int  // the place to go on from
}

// nextBlock returns the first block from a place on. It has no places if there is none.
func (a *transposedAxis) nextBlock(class *phaseClass, place int) phaseBlock {
	for place < class.high {
		first, end := a.firstPhase(class, 0, place), a.firstPhase(class, a.outputs, place)
		if a.dilation == 1 && a.stride == 2 && class.phases == 2 && first == 1 && end == 2 && a.outputs > 1 {
			// The usual padding of 1 would otherwise leave a border on each side, whose copies cost as much as the rest.
			return phaseBlock{place: place, places: a.outputs / 2, phase: 1, phases: 2, skewed: true, next: place + a.outputs/2 + 1 - a.outputs%2}
		}
		next := class.high // where a further phase comes in, or one drops out
		if first > class.first {
			next = min(next, a.firstPlace(0, first-1))
		}
		if end > class.first {
			next = min(next, a.firstPlace(a.outputs, end-1))
		}
		if first < end {
			return phaseBlock{place: place, places: next - place, phase: first, phases: end - first, next: next}
		}
		place = next
	}
	return phaseBlock{}
}

// ConvTranspose2D has convolve compute each class of phases from the call's input, and interleaves the results.
// No product is spent on the zeros between the input's pixels.
func (e Engine) ConvTranspose2D(c *dispatch.Call, p *opdef.ConvTranspose2DParams, convolve func(*dispatch.Call, *opdef.ConvTranspose2DParams, Convolution) error) error {
	y, x, dst := newTransposedAxis(c, p, 0), newTransposedAxis(c, p, 1), c.Output(0)
	if y.leavesGaps() || x.leavesGaps() { // those outputs are the sums of no terms
		none, err := c.Scratch(dst.DType(), dst.Shape()[1], 0, 1, 1)
		if err == nil {
			err = convolve(c, p, Convolution{Dst: dst, Weights: none, Bias: c.Input(2), Dilations: [2]int{1, 1}})
		}
		if err != nil {
			return err
		}
	}
	for i := range 4 {
		down, across := &y.classes[i/2], &x.classes[i%2]
		if down.isEmpty() || across.isEmpty() {
			continue
		}
		part, err := e.phaseFilters(c, p.Groups, &y, &x, down, across)
		if err != nil {
			return err
		}
		direct := y.stride == 1 && x.stride == 1 && down.high-down.low == y.outputs && across.high-across.low == x.outputs
		if part.Dst = dst; !direct {
			if part.Dst, err = c.Scratch(dst.DType(), dst.Shape()[0], part.Weights.Shape()[0], down.high-down.low, across.high-across.low); err != nil {
				return err
			}
		}
		if err = convolve(c, p, part); err == nil && !direct {
			err = e.interleave(c, part.Dst, &y, &x, down, across)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// phaseFilters returns a class's convolution, but for its destination. Its channels go by the call's, and then by the phases.
func (e Engine) phaseFilters(c *dispatch.Call, groups int, y, x *transposedAxis, down, across *phaseClass) (part Convolution, err error) {
	part.Dilations = [2]int{y.spacing, x.spacing}
	part.Pads = [2]int{(down.taps-1)*y.spacing - down.low, (across.taps-1)*x.spacing - across.low}
	weights := c.Input(1)
	inputs, outputs, phases := weights.Shape()[0]/groups, weights.Shape()[1], down.phases*across.phases
	if part.Weights, err = c.Scratch(weights.DType(), groups*outputs*phases, inputs, down.taps, across.taps); err != nil {
		return part, err
	}
	s := weights.Strides()
	from := window{
		of:      weights,
		offset:  (down.first+(down.taps-1)*y.period)*s[2] + (across.first+(across.taps-1)*x.period)*s[3],
		strides: dims{inputs * s[0], s[1], s[2], s[3], s[0], -y.period * s[2], -x.period * s[3]},
	}
	err = e.pack(c, part.Weights, []int{groups, outputs, down.phases, across.phases, inputs, down.taps, across.taps}, &from)
	if part.Bias = c.Input(2); err != nil || part.Bias == nil || phases == 1 {
		return part, err
	}
	from = whole(part.Bias)
	if part.Bias, err = c.Scratch(weights.DType(), groups*outputs*phases); err != nil {
		return part, err
	}
	return part, e.pack(c, part.Bias, []int{groups * outputs, phases}, &from)
}

// pack copies a window of a shape to a dense operand with as many elements.
func (e Engine) pack(c *dispatch.Call, dense *dispatch.Operand, shape []int, from *window) error {
	to := window{of: dense}
	for axis := range shape {
		to.strides[axis] = numeric.Product(shape[axis+1:])
	}
	return e.copy(c, shape, &to, from)
}

func (e Engine) interleave(c *dispatch.Call, results *dispatch.Operand, y, x *transposedAxis, down, across *phaseClass) error {
	dst := c.Output(0)
	d, r := dst.Strides(), results.Strides()
	to := window{of: dst, strides: dims{d[0], d[1], y.stride * d[2], y.dilation * d[2], x.stride * d[3], x.dilation * d[3]}}
	for rows := y.nextBlock(down, down.low); rows.places > 0; rows = y.nextBlock(down, rows.next) {
		for columns := x.nextBlock(across, across.low); columns.places > 0; columns = x.nextBlock(across, columns.next) {
			from := window{of: results, strides: dims{r[0], down.phases * across.phases * r[1], r[2], across.phases * r[1], 1, r[1]}}
			to.offset = -y.pad*d[2] - x.pad*d[3]
			for i, step := range [...][2]int{{rows.place, down.low}, {rows.phase, down.first}, {columns.place, across.low}, {columns.phase, across.first}} {
				to.advance(2+i, step[0])
				from.advance(2+i, step[0]-step[1])
			}
			for i, block := range [...]*phaseBlock{&rows, &columns} {
				if block.skewed {
					from.strides[3+2*i] = from.strides[2+2*i] - from.strides[3+2*i]
				}
			}
			if err := e.copy(c, []int{dst.Shape()[0], dst.Shape()[1], rows.places, rows.phases, columns.places, columns.phases}, &to, &from); err != nil {
				return err
			}
		}
	}
	return nil
}
