package llama

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor/safetensors"
)

// hubConfig is config.json.
type hubConfig struct {
	Type       string `json:"model_type"`
	Activation string `json:"hidden_act"`
	Layers     int    `json:"num_hidden_layers"`
	Width      int    `json:"hidden_size"`
	Hidden     int    `json:"intermediate_size"`
	Heads      int    `json:"num_attention_heads"`
	KeyHeads   int    `json:"num_key_value_heads"`
	HeadSize   int    `json:"head_dim"`
	Vocabulary int    `json:"vocab_size"`
	Context    int    `json:"max_position_embeddings"`
	Tied       bool   `json:"tie_word_embeddings"`

	Epsilon float64   `json:"rms_norm_eps"`
	Stops   oneOrMany `json:"eos_token_id"`

	Base    float64  `json:"rope_theta"`
	Scaling *hubRoPE `json:"rope_scaling"`
	RoPE    *hubRoPE `json:"rope_parameters"` // from transformers 5 on, in place of both
}

type hubRoPE struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Base     float64 `json:"rope_theta"`
	Factor   float64 `json:"factor"`
	Low      float64 `json:"low_freq_factor"`
	High     float64 `json:"high_freq_factor"`
	Original float64 `json:"original_max_position_embeddings"`
}

type oneOrMany []int64

func (list *oneOrMany) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && text[0] != 'n' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]int64)(list))
}

var hubNames = strings.NewReplacer(
	"token_embd", "model.embed_tokens", "output_norm", "model.norm", "output", "lm_head", "blk", "model.layers",
	"attn_norm", "input_layernorm", "attn_q", "self_attn.q_proj", "attn_k", "self_attn.k_proj", "attn_v", "self_attn.v_proj",
	"attn_output", "self_attn.o_proj", "ffn_norm", "post_attention_layernorm",
	"ffn_gate", "mlp.gate_proj", "ffn_up", "mlp.up_proj", "ffn_down", "mlp.down_proj",
)

// OpenSafetensors maps a file of weights, or the shards of an index, and reads the config.json beside it.
func OpenSafetensors(path string) (*Checkpoint, error) {
	config, err := readConfig(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	spell := func(name string) string { return hubNames.Replace(name) + ".weight" }
	if config.Tied && !slices.Contains(file.Names(), spell("token_embd")) { // of two tied tensors, a file may keep either
		plain := spell
		spell = func(name string) string { return plain(strings.Replace(name, "token_embd", "output", 1)) }
	}
	return &Checkpoint{Config: config, path: path, file: file, spell: spell}, nil
}

func readConfig(folder string) (Config, error) {
	path := filepath.Join(folder, "config.json")
	h := hubConfig{Activation: "silu", Context: 2048, Epsilon: 1e-6, Base: 1e4} // the defaults of transformers
	var generation hubConfig
	if err := readJSON(path, &h); err != nil {
		return Config{}, err
	}
	if err := readJSON(filepath.Join(folder, "generation_config.json"), &generation); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{}, err
	}
	if h.Type != "llama" || h.Activation != "silu" {
		return Config{}, fmt.Errorf(`%s: the architecture is %q with the activation %q, and only "llama" with "silu" is supported`, path, h.Type, h.Activation)
	}
	c := Config{
		Layers: h.Layers, Width: h.Width, Hidden: h.Hidden, Vocabulary: h.Vocabulary, Context: h.Context,
		Heads: h.Heads, KeyHeads: cmp.Or(h.KeyHeads, h.Heads), HeadSize: cmp.Or(h.HeadSize, h.Width/max(h.Heads, 1)),
		Epsilon: h.Epsilon, Tied: h.Tied, Stops: append(h.Stops, generation.Stops...),
	}
	rope := cmp.Or(h.Scaling, h.RoPE, new(hubRoPE))
	err := c.finish(c.HeadSize, cmp.Or(rope.Base, h.Base))
	if err = cmp.Or(err, rope.scale(c.Frequencies)); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// scale lowers the frequencies of a model whose context was lengthened. Llama 3 spares those that turn many times in the old one.
func (r *hubRoPE) scale(frequencies []float32) error {
	for i, f := range frequencies {
		spared := 0.0
		switch kind := cmp.Or(r.Type, r.OldType, "default"); {
		case kind == "default":
			return nil
		case kind == "llama3" && r.Factor > 0 && r.High > r.Low && r.Original > 0:
			spared = min(max((r.Original*float64(f)/(2*math.Pi)-r.Low)/(r.High-r.Low), 0), 1)
		case kind != "linear" || r.Factor <= 0:
			return fmt.Errorf(`the RoPE scaling is %q, and only "linear" and "llama3", with their factors, are supported`, kind)
		}
		frequencies[i] = float32(float64(f) * (spared + (1-spared)/r.Factor))
	}
	return nil
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
