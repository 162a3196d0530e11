// Package minilm turns sentences into vectors with sentence-transformers/all-MiniLM-L6-v2, a BERT of six layers.
package minilm

import (
	"fmt"
	"math"

	"example.com/models/weights"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Repository is the model's name on Hugging Face.
const Repository = "sentence-transformers/all-MiniLM-L6-v2"

const (
	width   = 384
	heads   = 12
	epsilon = 1e-12
)

// A Model may be used by many goroutines at once.
type Model struct {
	words, positions *tensor.Tensor
	norm             weights.Affine
	layers           [6]layer
	unit             *tensor.Tensor // with this scale, RMSNorm gives vectors of length 1
	owned            tensor.Scope
}

type layer struct{ qkv, mix, mixNorm, up, down, downNorm weights.Affine }

// New copies the tensors of model.safetensors to a device.
func New(file map[string]*tensor.Tensor, d *device.Device, dt tensor.DType) (*Model, error) {
	m := new(Model)
	l := weights.Loader{File: file, Device: d, DType: dt, Owner: &m.owned}
	defer l.Close()

	// Every token is of type 0, so that embedding is added once, here.
	typeZero := l.Track(l.Get("embeddings.token_type_embeddings.weight").Select(0, 0))
	m.positions = l.Place(l.Track(ops.Add(l.Get("embeddings.position_embeddings.weight"), typeZero)))
	m.words = l.Place(l.Get("embeddings.word_embeddings.weight"))
	m.norm = l.Affine("embeddings.LayerNorm")
	m.unit = l.Place(l.Track(ops.Fill(tensor.Scalar(1/math.Sqrt(width)), []int{width})))
	for i := range m.layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		// One product gives the queries, the keys and the values.
		joined := func(part string) *tensor.Tensor {
			self := at + "attention.self."
			parts := []*tensor.Tensor{l.Get(self + "query." + part), l.Get(self + "key." + part), l.Get(self + "value." + part)}
			return l.Place(l.Track(ops.Concat(parts, 0)))
		}
		m.layers[i] = layer{
			qkv: weights.Affine{Weight: joined("weight"), Bias: joined("bias")},
			mix: l.Affine(at + "attention.output.dense"), mixNorm: l.Affine(at + "attention.output.LayerNorm"),
			up: l.Affine(at + "intermediate.dense"), down: l.Affine(at + "output.dense"), downNorm: l.Affine(at + "output.LayerNorm"),
		}
	}
	if err := l.Finish("pooler", "position_ids"); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close releases the weights.
func (m *Model) Close() { m.owned.Close() }

// Embed returns a vector of length 1 for each list of tokens, as a tensor [sentences, 384] on the model's device.
// It waits for nothing: reading the result does.
func (m *Model) Embed(sentences [][]int32) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	d, dt := m.words.Device(), m.words.DType()
	ids, isToken, length := pad(sentences)
	batch := len(sentences)

	// The indices stay on the host, where Gather checks them without a round trip to the device.
	h := s.Track(ops.Gather(m.words, s.Track(tensor.FromSlice(ids, batch, length)), 0))
	h = s.Track(ops.Add(h, s.Track(m.positions.Narrow(0, 0, length)), ops.Into(h)))
	h = s.Track(ops.LayerNorm(h, m.norm.Weight, m.norm.Bias, epsilon, ops.Into(h)))

	mask := s.Track(s.Track(tensor.FromSlice(isToken, batch, 1, 1, length)).To(d))
	attended := s.Track(tensor.ZerosOn(d, dt, batch, length, width))
	for i := range m.layers {
		h = s.Track(m.layers[i].update(h, mask, attended))
	}

	// The mean of a sentence's tokens, at length 1, is their sum at length 1.
	counted := s.Track(s.Track(ops.Cast(mask, dt)).Reshape(batch, 1, length))
	sum := s.Track(s.Track(ops.MatMul(counted, h)).Reshape(batch, width))
	return s.Keep(s.Track(ops.RMSNorm(sum, m.unit, epsilon))), s.Err()
}

// update runs the layer on h in place, and returns it. It uses attended, of h's shape, for scratch.
func (l *layer) update(h, mask, attended *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope // of its own, so that the next layer reuses this one's memory
	defer s.Close()
	// Attention takes any view, so splitting the heads and joining them again copies nothing.
	byHead := func(x *tensor.Tensor, part int) *tensor.Tensor {
		x = s.Track(x.Narrow(-1, part*width, width))
		return s.Track(s.Track(x.Reshape(h.Dim(0), h.Dim(1), heads, width/heads)).Permute(0, 2, 1, 3))
	}
	addAndNorm := func(x *tensor.Tensor, norm weights.Affine) {
		s.Track(ops.Add(x, h, ops.Into(x)))
		s.Track(ops.LayerNorm(x, norm.Weight, norm.Bias, epsilon, ops.Into(h)))
	}
	qkv := s.Track(ops.Linear(h, l.qkv.Weight, l.qkv.Bias))
	s.Track(ops.Attention(byHead(qkv, 0), byHead(qkv, 1), byHead(qkv, 2), mask, ops.Into(byHead(attended, 0))))
	addAndNorm(s.Track(ops.Linear(attended, l.mix.Weight, l.mix.Bias)), l.mixNorm)

	wide := s.Track(ops.Linear(h, l.up.Weight, l.up.Bias, ops.Activation("gelu")))
	addAndNorm(s.Track(ops.Linear(wide, l.down.Weight, l.down.Bias)), l.downNorm)
	return h, s.Err()
}

// pad lays sentences out in rows as long as the longest.
func pad(sentences [][]int32) (ids []int32, isToken []bool, length int) {
	for _, tokens := range sentences {
		length = max(length, len(tokens))
	}
	ids, isToken = make([]int32, len(sentences)*length), make([]bool, len(sentences)*length)
	for row, tokens := range sentences {
		for i, id := range tokens {
			ids[row*length+i], isToken[row*length+i] = id, true
		}
	}
	return ids, isToken, length
}
