package llama

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Sampling says how a token is chosen. Its zero value always takes the likeliest.
type Sampling struct {
	Temperature float32 // divides the logits
	TopK        int     // if it is not 0, only so many of the likeliest tokens are drawn from
	TopP        float32 // if it is not 0, only the fewest of those whose probabilities add up to this
	Seed        uint64
}

// choose writes to tokens one for each row of logits. It advances the key, so the next draw differs.
func (c Sampling) choose(tokens, logits, key *tensor.Tensor) error {
	var s tensor.Scope
	defer s.Close()
	if c.Temperature == 0 {
		s.Track(ops.ArgMax(logits, -1, ops.Into(tokens)))
		return s.Err()
	}
	s.Track(ops.Add(key, tensor.Vector([]uint64{0, 1}), ops.Into(key)))
	// With the greatest logit at 0, no temperature is so low that it overflows.
	scaled := func(x *tensor.Tensor) *tensor.Tensor {
		x = s.Track(ops.Cast(x, tensor.F32))
		x = s.Track(ops.Sub(x, s.Track(ops.Max(x, ops.Axes(-1), ops.KeepDims()))))
		return s.Track(ops.Div(x, tensor.Scalar(c.Temperature)))
	}
	nucleus := c.TopP > 0 && c.TopP < 1
	if c.TopK == 0 && !nucleus {
		s.Track(ops.Categorical(scaled(logits), key, ops.Into(tokens)))
		return s.Err()
	}
	best, ids := s.Track2(ops.TopK(logits, -1, min(cmp.Or(c.TopK, math.MaxInt), logits.Dim(-1))))
	if best = scaled(best); nucleus {
		p := s.Track(ops.Softmax(best, -1))
		before := s.Track(ops.Sub(s.Track(ops.CumSum(p, -1)), p))
		best = s.Track(ops.Where(s.Track(ops.Less(before, tensor.Scalar(c.TopP))), best, tensor.ScalarOf(tensor.F32, math.Inf(-1))))
	}
	rank := s.Track(s.Track(ops.Categorical(best, key)).Reshape(-1, 1))
	s.Track(ops.TakeAlong(ids, rank, 1, ops.Into(s.Track(tokens.Reshape(-1, 1)))))
	return s.Err()
}
