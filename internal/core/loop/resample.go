package loop

// A Filter is a way to weigh the pixels near a point. GPU kernels know these values.
type Filter uint32

// The filters. The value of each is how far it reaches on either side.
const (
	Nearest Filter = iota
	Linear
	Cubic
)

// A Resampling says which pixels of an axis, and with what weights, make each pixel of a resized one.
// Its positions are integers, in fractions of a pixel of the input, so that they are exact at any size.
type Resampling struct {
	From, To  int // the lengths, each under 2²⁹
	Filter    Filter
	Antialias bool

	Origin, Step int64 // pixel i of the output lies at Origin + i·Step
	Pixel        int64 // the distance between pixels of the input, whose first lies at 0
	Unit         int64 // the distance that the filter takes for 1
}

// NewResampling follows PyTorch, which takes only the scale from alignCorners when it antialiases.
func NewResampling(from, to int, filter Filter, alignCorners, antialias bool) Resampling {
	r := Resampling{From: from, To: to, Filter: filter, Antialias: antialias, Step: 2 * int64(from), Pixel: 2 * int64(to)}
	if alignCorners {
		r.Step, r.Pixel = 2*int64(min(to-1, 1)*(from-1)), 2*int64(max(to-1, 1))
	}
	if r.Unit = r.Pixel; antialias {
		r.Unit = max(r.Step, r.Pixel)
	}
	if !alignCorners || antialias {
		r.Origin = (r.Step - r.Pixel) / 2
	}
	return r
}

// Taps returns the most pixels that a window has.
func (r *Resampling) Taps() int {
	if r.Filter == Nearest {
		return 1
	}
	return int(min((2*int64(r.Filter)*r.Unit+r.Pixel-1)/r.Pixel, int64(r.From)))
}

// Window returns the first pixel that pixel i of the output is made of, and their weights, which it appends to room.
func (r *Resampling) Window(i int, room []float64) (first int, weights []float64) {
	centre := r.Origin + int64(i)*r.Step
	if r.Filter == Nearest || r.Unit == r.Pixel && centre%r.Pixel == 0 {
		return int((centre + r.Pixel/2) / r.Pixel), append(room, 1)
	}
	reach, last := int64(r.Filter)*r.Unit, int64(r.From-1)
	low, high := (centre-reach)/r.Pixel, (centre+reach-1)/r.Pixel
	if low*r.Pixel <= centre-reach {
		low++
	}
	if r.Antialias { // the filter is cut off at the edges, which are otherwise repeated
		low, high = max(low, 0), min(high, last)
	}
	weights, total := room, 0.0
	for j := low; j <= high; j++ {
		weight := r.weigh(float64(max(j*r.Pixel-centre, centre-j*r.Pixel)) / float64(r.Unit))
		if total += weight; j > low && (j <= 0 || j > last) {
			weights[len(weights)-1] += weight
		} else {
			weights = append(weights, weight)
		}
	}
	for j := len(room); j < len(weights); j++ {
		weights[j] /= total
	}
	return int(max(low, 0)), weights
}

// weigh takes a distance within the filter's reach.
func (r *Resampling) weigh(x float64) float64 {
	slope := -0.75 // of the cubic at 1
	if r.Antialias {
		slope = -0.5
	}
	switch {
	case r.Filter == Linear:
		return 1 - x
	case x < 1:
		return (x - 1) * (((slope+2)*x-1)*x - 1)
	}
	return slope * (x - 1) * (x - 2) * (x - 2)
}
