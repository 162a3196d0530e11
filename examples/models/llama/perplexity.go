package llama

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// Perplexity says how badly the model predicts each of some tokens from those before it, which shows what quantizing has cost.
func (m *Model) Perplexity(tokens []int64) (float64, error) {
	n := len(tokens) - 1
	if n < 1 || n >= m.Context {
		return 0, fmt.Errorf("a text has %d tokens, want from 2 to the model's context of %d", len(tokens), m.Context)
	}
	var s tensor.Scope
	defer s.Close()
	hidden, total := s.Track(m.read(tokens[:n])), 0.0
	const rows = 8 // a few, as when generating, so that the same kernel gives the logits
	for first := 0; first < n && s.Err() == nil; first += rows {
		next := tokens[first+1 : min(first+rows, n)+1]
		likelihood, err := m.logLikelihood(s.Track(hidden.Narrow(0, first, len(next))), next)
		s.Track(nil, err)
		total += likelihood
	}
	return math.Exp(-total / float64(n)), s.Err()
}

// read returns the final hidden state of every token of one sequence.
func (m *Model) read(tokens []int64) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	n, pages := int32(len(tokens)), (len(tokens)+pageSize-1)/pageSize
	count := make([]int32, n)
	for i := range count {
		count[i] = int32(i)
	}
	b := batch{
		positions: tensor.Vector(count), slots: tensor.Vector(count),
		pages: s.Track(tensor.FromSlice(count[:pages], 1, pages)), starts: tensor.Vector([]int32{0, n}), lengths: tensor.Vector([]int32{n}),
	}
	// No later token needs the keys and values, so one cache for each serves every layer.
	args := []*tensor.Tensor{tensor.Vector(tokens)}
	for range 2 {
		args = append(args, s.Track(tensor.ZerosOn(m.device, m.dtype, pages, pageSize, m.KeyHeads, m.HeadSize)))
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	p, err := plan.New(func(a []*tensor.Tensor) ([]*tensor.Tensor, error) {
		b.tokens, b.caches = a[0], slices.Repeat(a[1:], m.Layers)
		hidden, err := m.forward(b)
		return []*tensor.Tensor{hidden}, err
	}, args...)
	if err != nil {
		return nil, err
	}
	results, err := p.Run(args)
	if err = errors.Join(err, p.Close()); err != nil {
		return nil, err
	}
	return results[0], nil
}

// logLikelihood returns the sum of the log probabilities that rows of a final hidden state give to the tokens that came next.
func (m *Model) logLikelihood(hidden *tensor.Tensor, next []int64) (float64, error) {
	var s tensor.Scope
	defer s.Close()
	all := s.Track(ops.LogSoftmax(s.Track(ops.Cast(s.Track(m.logits(hidden)), tensor.F32)), -1))
	sum := s.Track(ops.Sum(s.Track(ops.TakeAlong(all, s.Track(tensor.FromSlice(next, len(next), 1)), 1))))
	if err := s.Err(); err != nil {
		return 0, err
	}
	total, err := tensor.Item[float32](sum)
	return float64(total), err
}
