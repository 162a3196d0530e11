package reference

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/ops/opdef"
)

func init() { register(opdef.Resize, resize) }

func resize(c *dispatch.Call, p *opdef.ResizeParams) {
	x, images := arrayOf[float64](c.Input(0)), c.Input(0).Shape()
	compute(c, func(index []int) float64 {
		down, across := resizeTaps(index[2], images[2], p.Size[0], p), resizeTaps(index[3], images[3], p.Size[1], p)
		return sum(mapped(down, func(row tap) float64 {
			start := ((index[0]*images[1]+index[1])*images[2] + row.at) * images[3]
			return row.weight * sum(mapped(across, func(column tap) float64 { return column.weight * x.get(start+column.at) }))
		}))
	})
}

// A tap is a pixel of the input along one axis, and its weight.
type tap struct {
	at     int
	weight float64
}

// resizeTaps returns the taps for pixel i, when an axis goes from one length to another.
func resizeTaps(i, from, to int, p *opdef.ResizeParams) []tap {
	if p.Mode == "nearest" {
		return []tap{{int(int64(2*i+1) * int64(from) / int64(2*to)), 1}}
	}
	// Positions are integers, in fractions of a pixel, so that they are exact at any size.
	step, pixel := 2*int64(from), 2*int64(to)
	if p.AlignCorners {
		step, pixel = 2*int64(min(to-1, 1)*(from-1)), 2*int64(max(to-1, 1))
	}
	centre, unit := step*int64(i), pixel
	if !p.AlignCorners || p.Antialias { // PyTorch takes only the scale from align_corners when it antialiases
		centre += (step - pixel) / 2
	}
	radius, filter := int64(1), func(x float64) float64 { return max(1-x, 0) }
	if p.Mode == "cubic" {
		radius, filter = 2, keysCubic(-0.75)
	}
	if p.Antialias {
		if unit = max(step, pixel); p.Mode == "cubic" {
			filter = keysCubic(-0.5)
		}
	}
	first, last := (centre-radius*unit)/pixel-1, (centre+radius*unit)/pixel+1
	if p.Antialias { // the filter is cut off at the edges, which are otherwise repeated
		first, last = max(first, 0), min(last, int64(from-1))
	}
	taps := hostmem.Scratch[tap](int(last - first + 1))[:0]
	for j := first; j <= last; j++ {
		distance := max(j*pixel-centre, centre-j*pixel)
		at, weight := int(min(max(j, 0), int64(from-1))), filter(float64(distance)/float64(unit))
		switch n := len(taps); {
		case distance >= radius*unit, distance == pixel && unit == pixel: // out of reach, or beside a pixel that is hit exactly
		case n > 0 && taps[n-1].at == at:
			taps[n-1].weight += weight
		default:
			taps = append(taps, tap{at, weight})
		}
	}
	total := sum(mapped(taps, func(t tap) float64 { return t.weight }))
	for k := range taps {
		taps[k].weight /= total
	}
	return taps
}

// keysCubic returns the cubic convolution filter whose slope at a distance of 1 is a.
func keysCubic(a float64) func(distance float64) float64 {
	return func(x float64) float64 {
		if x < 1 {
			return (x - 1) * (((a+2)*x-1)*x - 1)
		}
		return a * (x - 1) * min(x-2, 0) * (x - 2)
	}
}
