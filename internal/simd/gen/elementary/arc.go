package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Atan2 returns the angle of the point (x, y), with C's special cases.
func Atan2(f *vec.Func, y, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	across, up := f.Abs(x), f.Abs(y)
	steep := f.Less(across, up)
	slope := f.Div(f.Select(steep, across, up), f.Select(steep, up, across))
	slope = f.Select(f.Equal(across, up), f.Select(f.Equal(up, p.number(0)), up, p.number(1)), slope) // for 0/0 and Inf/Inf
	angle := p.firstQuadrant(slope, steep)
	left := f.Less(x.As(p.typ.Int()), f.Zero(p.typ.Int())) // which includes -0
	return f.Or(f.Select(left, f.Sub(p.number(math.Pi), angle), angle), f.SignBit(y))
}

// Atan returns the arctangent of x.
func Atan(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return f.Or(p.angleOf(p.number(1), f.Abs(x)), f.SignBit(x))
}

// Asin returns the arcsine of x.
func Asin(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return f.Or(p.angleOf(p.otherSide(x), f.Abs(x)), f.SignBit(x))
}

// Acos returns the arccosine of x.
func Acos(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	angle := p.angleOf(f.Abs(x), p.otherSide(x))
	return f.Select(p.negative(x), f.Sub(p.number(math.Pi), angle), angle)
}

// otherSide returns √(1 - x²).
func (p precision) otherSide(x vec.Vec) vec.Vec { return p.Sqrt(p.NegMulAdd(x, x, p.number(1))) }

// angleOf is Atan2 for coordinates that are not negative, and are not both 0 or both infinite.
func (p precision) angleOf(across, up vec.Vec) vec.Vec {
	steep := p.Less(across, up)
	return p.firstQuadrant(p.Div(p.Select(steep, across, up), p.Select(steep, up, across)), steep)
}

// firstQuadrant returns the angle of a slope in [0, 1], or of its reciprocal in the lanes that are steep.
func (p precision) firstQuadrant(slope vec.Vec, steep vec.Mask) vec.Vec {
	angle := p.oddSeries(atanFit, slope)
	return p.Select(steep, p.Sub(p.number(math.Pi/2), angle), angle)
}
