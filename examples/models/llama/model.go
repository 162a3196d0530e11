// Package llama generates tokens with a decoder of the Llama family, such as SmolLM2 or Llama 3.
//
// This file has the network, session.go the loop around it, and sample.go the choice of a token. The others read files.
package llama

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Repository is the name on Hugging Face of a small model for chat.
const Repository = "HuggingFaceTB/SmolLM2-135M-Instruct"

// A Model is a checkpoint's weights on a device. Many sessions may share it.
type Model struct {
	Config
	device    *device.Device
	dtype     tensor.DType // of the activations and the cache
	precision ops.Option

	words, norm, head, frequencies *tensor.Tensor
	layers                         []layer
	owned                          tensor.Scope
}

type layer struct{ attentionNorm, q, k, v, out, mlpNorm, gate, up, down *tensor.Tensor }

// New places a checkpoint on a device. Its matrices keep the file's dtype, and on the host are read from the mapped file.
// The precision is that of ops.Precision.
func New(c *Checkpoint, d *device.Device, dt tensor.DType, precision string) (*Model, error) {
	m := &Model{Config: c.Config, device: d, dtype: dt, precision: ops.Precision(precision)}
	var s tensor.Scope
	defer s.Close()
	place := func(t *tensor.Tensor) *tensor.Tensor { return m.owned.Track(s.Keep(s.Track(t.To(d))), nil) }
	unused := c.names()
	take := func(name string, shape ...int) *tensor.Tensor {
		delete(unused, c.spell(name))
		t := s.Track(c.weight(name, shape))
		if t.Rank() == 1 {
			t = s.Track(ops.Cast(t, dt))
		}
		return place(t)
	}

	m.frequencies = place(tensor.Vector(c.Frequencies))
	m.words, m.norm = take("token_embd", c.Vocabulary, c.Width), take("output_norm", c.Width)
	if m.head = m.words; !c.Tied {
		m.head = take("output", c.Vocabulary, c.Width)
	}
	queries, keys := c.Heads*c.HeadSize, c.KeyHeads*c.HeadSize
	for i := 0; i < c.Layers && s.Err() == nil; i++ {
		at := fmt.Sprintf("blk.%d.", i)
		m.layers = append(m.layers, layer{
			attentionNorm: take(at+"attn_norm", c.Width), mlpNorm: take(at+"ffn_norm", c.Width),
			q: take(at+"attn_q", queries, c.Width), k: take(at+"attn_k", keys, c.Width), v: take(at+"attn_v", keys, c.Width),
			out: take(at+"attn_output", c.Width, queries), down: take(at+"ffn_down", c.Width, c.Hidden),
			gate: take(at+"ffn_gate", c.Hidden, c.Width), up: take(at+"ffn_up", c.Hidden, c.Width),
		})
	}
	if s.Track(nil, c.refuseUnused(unused)); s.Err() != nil {
		m.Close()
		return nil, fmt.Errorf("%s: %w", c.path, errors.Unwrap(s.Err())) // the fault is the file's, so the line of source goes
	}
	return m, nil
}

// Close releases the weights.
func (m *Model) Close() { m.owned.Close() }

// A batch is some tokens of several sequences, one after another. All its values are tensors, so one plan serves any.
type batch struct {
	tokens, positions, slots *tensor.Tensor   // for each token; a slot is its row in the caches
	pages, starts, lengths   *tensor.Tensor   // for each sequence, as ops.PagedAttention takes them
	wanted                   *tensor.Tensor   // the tokens whose results are needed, or nil for all
	caches                   []*tensor.Tensor // the keys and then the values of each layer, [pages, pageSize, KeyHeads, HeadSize]
}

// forward adds a batch to the caches, and returns the final hidden state of its wanted tokens.
func (m *Model) forward(b batch) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(ops.Gather(m.words, b.tokens, 0))
	if x.DType() != m.dtype {
		x = s.Track(ops.Cast(x, m.dtype))
	}
	linear := func(x, weight *tensor.Tensor, opts ...ops.Option) *tensor.Tensor {
		return s.Track(ops.Linear(x, weight, nil, append(opts, m.precision)...))
	}
	for i, l := range m.layers {
		h := s.Track(ops.RMSNorm(x, l.attentionNorm, m.Epsilon))
		h = s.Track(m.attend(linear(h, l.q), linear(h, l.k), linear(h, l.v), b.caches[2*i], b.caches[2*i+1], b))
		if i == len(m.layers)-1 && b.wanted != nil { // nothing more depends on the other tokens
			x, h = s.Track(ops.Gather(x, b.wanted, 0)), s.Track(ops.Gather(h, b.wanted, 0))
		}
		x = s.Track(ops.Add(x, linear(h, l.out)))

		h = s.Track(ops.RMSNorm(x, l.mlpNorm, m.Epsilon))
		h = s.Track(ops.Mul(linear(h, l.gate, ops.Activation("silu")), linear(h, l.up)))
		x = s.Track(ops.Add(x, linear(h, l.down)))
	}
	return s.Keep(x), s.Err()
}

func (m *Model) attend(q, k, v, keys, values *tensor.Tensor, b batch) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	var pairing ops.Option
	if m.Interleaved {
		pairing = ops.Interleaved()
	}
	byHead := func(x *tensor.Tensor) *tensor.Tensor { return s.Track(x.Reshape(b.tokens.Len(), -1, m.HeadSize)) }
	store := func(cache, x *tensor.Tensor) {
		rows := s.Track(cache.Reshape(-1, m.KeyHeads, m.HeadSize))
		s.Track(ops.Scatter(rows, b.slots, x, 0, ops.Into(rows)))
	}
	q = s.Track(ops.RoPE(byHead(q), b.positions, m.frequencies, pairing))
	k = s.Track(ops.RoPE(byHead(k), b.positions, m.frequencies, pairing))
	store(keys, k)
	store(values, byHead(v))
	y := s.Track(ops.PagedAttention(q, keys, values, b.pages, b.starts, b.lengths, ops.Causal()))
	return s.Keep(s.Track(y.Reshape(b.tokens.Len(), -1))), s.Err()
}

// logits scores the vocabulary for each row of a final hidden state.
func (m *Model) logits(x *tensor.Tensor) (*tensor.Tensor, error) {
	h, err := ops.RMSNorm(x, m.norm, m.Epsilon)
	if err != nil {
		return nil, err
	}
	defer h.Release()
	return ops.Linear(h, m.head, nil, m.precision)
}
