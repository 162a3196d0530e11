// Package minilm turns sentences into vectors with sentence-transformers/all-MiniLM-L6-v2, a BERT of six layers.
package minilm

import (
	"fmt"
	"math"

	"example.com/models/plans"
	"example.com/models/weights"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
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
	plans            plans.Cache
}

type layer struct{ qkv, mix, mixNorm, up, down, downNorm weights.Affine }

// New copies the tensors of model.safetensors to a device.
func New(file map[string]*tensor.Tensor, d *device.Device, dt tensor.DType) (*Model, error) {
	m := new(Model)
	m.plans.Forward = m.forward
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

// Close releases the plans and the weights.
func (m *Model) Close() {
	_ = m.plans.Close() // only a device that has failed can refuse
	m.owned.Close()
}

// String lists the steps of the latest call.
func (m *Model) String() string { return m.plans.String() }

// Embed returns a vector of length 1 for each list of tokens, as a tensor [sentences, 384] on the model's device.
// It waits for nothing: reading the result does.
func (m *Model) Embed(sentences [][]int32) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	longest := 0
	for _, tokens := range sentences {
		longest = max(longest, len(tokens))
	}
	// Sentences are padded to one of a few lengths, so that a few plans serve them all. The mask hides the padding.
	batch, length := len(sentences), max(min(plans.Bucket(longest), m.positions.Dim(0)), longest)
	ids, isToken := make([]int32, batch*length), make([]bool, batch*length)
	for row, tokens := range sentences {
		for i, id := range tokens {
			ids[row*length+i], isToken[row*length+i] = id, true
		}
	}
	return m.plans.Run(s.Track(tensor.FromSlice(ids, batch, length)), s.Track(tensor.FromSlice(isToken, batch, 1, 1, length)))
}

// forward takes tokens and their mask on the host. It is ordinary eager code, which a plan records once for each shape.
func (m *Model) forward(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	// The indices stay on the host, where Gather checks them without a round trip to the device.
	ids, mask := args[0], s.Track(args[1].To(m.words.Device()))
	batch, length := ids.Dim(0), ids.Dim(1)

	h := s.Track(ops.Add(s.Track(ops.Gather(m.words, ids, 0)), s.Track(m.positions.Narrow(0, 0, length))))
	h = s.Track(ops.LayerNorm(h, m.norm.Weight, m.norm.Bias, epsilon))
	for i := range m.layers {
		h = s.Track(m.layers[i].apply(h, mask))
	}

	// The mean of a sentence's tokens, at length 1, is their sum at length 1.
	counted := s.Track(s.Track(ops.Cast(mask, m.words.DType())).Reshape(batch, 1, length))
	sum := s.Track(s.Track(ops.MatMul(counted, h)).Reshape(batch, width))
	return []*tensor.Tensor{s.Keep(s.Track(ops.RMSNorm(sum, m.unit, epsilon)))}, s.Err()
}

func (l *layer) apply(h, mask *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	// Attention takes any view, so splitting the heads and joining them again copies nothing.
	byHead := func(x *tensor.Tensor, part int) *tensor.Tensor {
		x = s.Track(x.Narrow(-1, part*width, width))
		return s.Track(s.Track(x.Reshape(h.Dim(0), h.Dim(1), heads, width/heads)).Permute(0, 2, 1, 3))
	}
	addAndNorm := func(x *tensor.Tensor, norm weights.Affine) *tensor.Tensor {
		return s.Track(ops.LayerNorm(s.Track(ops.Add(x, h)), norm.Weight, norm.Bias, epsilon))
	}
	qkv := s.Track(ops.Linear(h, l.qkv.Weight, l.qkv.Bias))
	attended := s.Track(plan.Zeros(h, h.DType(), h.Shape()...))
	s.Track(ops.Attention(byHead(qkv, 0), byHead(qkv, 1), byHead(qkv, 2), mask, ops.Into(byHead(attended, 0))))
	h = addAndNorm(s.Track(ops.Linear(attended, l.mix.Weight, l.mix.Bias)), l.mixNorm)

	wide := s.Track(ops.Linear(h, l.up.Weight, l.up.Bias, ops.Activation("gelu")))
	return s.Keep(addAndNorm(s.Track(ops.Linear(wide, l.down.Weight, l.down.Bias)), l.downNorm)), s.Err()
}
