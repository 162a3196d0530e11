package conv

import (
	"iter"

	"github.com/tenon/tenon/internal/core/numeric"
)

// A span is a range of indices.
type span struct{ first, count int }

// A cut divides a range into parts of one size, of which the last may be short.
type cut struct{ total, size, parts int }

// cutEvenly returns the cut with the fewest parts of at most limit, and those as small as can be.
func cutEvenly(total, limit int) cut {
	parts := max(numeric.CeilDiv(total, max(limit, 1)), 1)
	return cut{total, numeric.CeilDiv(total, parts), parts}
}

func cutInto(total, size int) cut { return cut{total, min(size, total), numeric.CeilDiv(total, size)} }

func (c cut) part(i int) span { return span{i * c.size, min(c.size, c.total-i*c.size)} }

// next treats *index as a mixed-radix number. It returns the part that the lowest digit selects, and removes that digit.
func (c cut) next(index *int) span {
	part := c.part(*index % c.parts)
	*index /= c.parts
	return part
}

// An axis is the height or the width of a problem, and how it is staged.
//
// Staging makes some phases, each of which holds every stride'th pixel: entry i of phase p is what tap p sees at
// output i. Later taps see the same pixels some outputs on, so tap t reads phase t%phases, t/phases*shift entries further.
// With a stride of 1, one phase is enough. With a phase for every tap, none needs entries past the last output.
type axis struct {
	pixels, outputs             int
	taps, stride, dilation, pad int
	phases, shift               int
	bands                       cut // of the outputs, into tiles
	window                      cut // of all the taps, into pieces that are staged apart; taps counts those of one
}

// axis returns the height, for 0, or the width, with as few phases as it can have, and at most some taps to a piece.
func (s *Problem) axis(i, taps int) axis {
	a := axis{
		pixels: s.Src.Shape[2+i], outputs: s.Dst.Shape[2+i],
		window: cutEvenly(s.Kernel[i], taps), stride: s.Strides[i], dilation: s.Dilations[i], pad: s.Pads[i],
	}
	a.taps = a.window.size
	common := a.stride
	for rest := a.dilation; rest != 0; {
		common, rest = rest, common%rest
	}
	a.phases, a.shift = min(a.taps, a.stride/common), a.dilation/common
	return a
}

// halo returns how many more entries a phase has than there are outputs.
func (a *axis) halo() int { return (a.taps - 1) / a.phases * a.shift }

// inside returns the entries of a phase that are not padding, for a band of outputs and a piece of the window,
// and the pixel of the first.
func (a *axis) inside(phase int, band, piece span) (entries span, pixel int) {
	origin := band.first*a.stride + (piece.first+phase)*a.dilation - a.pad
	entries = a.within(origin, a.stride, band.count+a.halo())
	return entries, origin + entries.first*a.stride
}

// within returns which of some evenly spaced places are pixels, and not padding.
func (a *axis) within(origin, step, count int) span {
	first, end := numeric.CeilDiv(max(-origin, 0), step), min(numeric.CeilDiv(max(a.pixels-origin, 0), step), count)
	return span{first, max(end-first, 0)}
}

// extent returns the distance from one staged row to the next. Where every row both begins and ends with padding,
// neighbours share it.
func (a *axis) extent() int {
	length := a.bands.size + a.halo()
	if a.bands.parts > 1 || a.window.parts > 1 {
		return length
	}
	shared := a.halo()
	for phase := 0; phase < a.phases && shared > 0; phase++ {
		if entries, _ := a.inside(phase, a.bands.part(0), a.window.part(0)); entries.count > 0 {
			shared = min(shared, entries.first, length-entries.first-entries.count)
		}
	}
	return length - shared
}

// reach returns the distance that a window spans.
func (a *axis) reach() int { return (a.window.total-1)*a.dilation + 1 }

// covered returns the pixels under the windows of count outputs, from the given one on.
func (a *axis) covered(output, count int) span {
	origin := output*a.stride - a.pad
	first := max(origin, 0)
	return span{first, max(min(origin+(count-1)*a.stride+a.reach(), a.pixels)-first, 0)}
}

// tapsInside returns the taps that see no padding at an output.
func (a *axis) tapsInside(output int) span {
	if taps := a.within(output*a.stride-a.pad, a.dilation, a.window.total); taps.count > 0 {
		return taps
	}
	return span{}
}

// products counts the taps that see no padding, over all outputs.
func (a *axis) products() (n float64) {
	for tap := range a.window.total {
		n += float64(a.within(tap*a.dilation-a.pad, a.stride, a.outputs).count)
	}
	return n
}

// zones cuts some outputs into spans that have the same taps inside the image, and yields each with those taps.
func (a *axis) zones(outputs span) iter.Seq2[span, span] {
	return func(yield func(outputs, taps span) bool) {
		for first, end := outputs.first, outputs.first+outputs.count; first < end; {
			zone, taps := span{first, 1}, a.tapsInside(first)
			if taps.count == a.window.total { // it goes on to the last window that fits
				zone.count = min((a.pixels+a.pad-a.reach())/a.stride+1, end) - first
			}
			for first += zone.count; first < end && a.tapsInside(first) == taps; first++ {
				zone.count++
			}
			if !yield(zone, taps) {
				return
			}
		}
	}
}
