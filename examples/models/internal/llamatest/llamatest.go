// Package llamatest makes and finds the decoders that the tests run.
package llamatest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"example.com/models/internal/modeltest"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

// A Reference is what testdata/smollm.py got from transformers.
type Reference struct {
	Perplexity float64 // of the first text
	Texts      []struct {
		Text   string
		Tokens []int64
	}
	Replies []struct {
		Text, Reply    string
		Chat           bool
		Prompt, Tokens []int64
	}
}

// Real returns the folder of a repository's model, and the reference for it.
func Real(t *testing.T, repository string) (folder string, reference Reference) {
	t.Helper()
	for _, name := range []string{"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"} {
		folder = filepath.Dir(modeltest.File(t, repository, name))
	}
	readJSON("../testdata/smollm.json", &reference)
	return folder, reference
}

// Tiny writes a folder with a random model of two layers, whose config.json has some changes.
// Its tokens are the printable ASCII characters, "ab" and the space.
func Tiny(t *testing.T, changes map[string]any) string {
	const width, hidden, keys, words = 128, 160, 64, 96
	folder, weights := t.TempDir(), map[string]*tensor.Tensor{}
	add := func(name string, shape ...int) {
		random := modeltest.Must(ops.Normal(tensor.Vector([]uint64{uint64(len(weights)), 0}), shape, tensor.F32))
		weights[name+".weight"] = modeltest.Must(ops.Mul(random, tensor.Scalar([]float32{1, 0.12}[len(shape)-1])))
	}
	add("model.embed_tokens", words, width)
	add("model.norm", width)
	add("lm_head", words, width)
	for i := range 2 {
		at := fmt.Sprintf("model.layers.%d.", i)
		add(at+"input_layernorm", width)
		add(at+"post_attention_layernorm", width)
		add(at+"self_attn.q_proj", width, width)
		add(at+"self_attn.k_proj", keys, width)
		add(at+"self_attn.v_proj", keys, width)
		add(at+"self_attn.o_proj", width, width)
		add(at+"mlp.gate_proj", hidden, width)
		add(at+"mlp.up_proj", hidden, width)
		add(at+"mlp.down_proj", width, hidden)
	}
	modeltest.Must(0, safetensors.Save(filepath.Join(folder, "model.safetensors"), weights, nil))

	config := map[string]any{
		"model_type": "llama", "num_hidden_layers": 2, "hidden_size": width, "intermediate_size": hidden, "vocab_size": words,
		"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 1 << 16, "rms_norm_eps": 1e-5, "rope_theta": 1e4,
	}
	maps.Copy(config, changes)
	writeJSON(filepath.Join(folder, "config.json"), config)
	vocabulary := map[string]int{"ab": words - 2, "Ġ": words - 1}
	for id := range words - 2 {
		vocabulary[string(rune('!'+id))] = id
	}
	writeJSON(filepath.Join(folder, "tokenizer.json"), map[string]any{
		"pre_tokenizer": map[string]any{"type": "ByteLevel"}, "model": map[string]any{"vocab": vocabulary, "merges": []string{"a b"}},
	})
	return folder
}

func readJSON(path string, value any) {
	modeltest.Must(0, json.Unmarshal(modeltest.Must(os.ReadFile(path)), value))
}

func writeJSON(path string, value any) {
	modeltest.Must(0, os.WriteFile(path, modeltest.Must(json.Marshal(value)), 0o600))
}
