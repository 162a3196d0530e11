package numeric

import "math"

// A pair is the number high + low, where low is about the rounding error of high.
type pair struct{ high, low float64 }

// sum returns a + b exactly, given that a is 0 or the larger in magnitude.
func sum(a, b float64) pair {
	high := a + b
	return pair{high, a - high + b}
}

// plus returns p + q, given that p is 0 or the larger in magnitude.
func (p pair) plus(q pair) pair {
	s := sum(p.high, q.high)
	return sum(s.high, s.low+p.low+q.low)
}

func (p pair) times(q pair) pair {
	high := float64(p.high * q.high) // the conversion forbids fusing it with what follows
	return sum(high, math.FMA(p.high, q.high, -high)+(p.high*q.low+p.low*q.high))
}
