package llamatest

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/modeltest"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

var ggufNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "lm_head", "output", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm", "self_attn.o", "attn_output", "self_attn.", "attn_", "mlp.", "ffn_", "_proj", "",
)

// ToGGUF converts a folder's model as llama.cpp does, with its matrices in a dtype and some changes to its metadata.
func ToGGUF(t *testing.T, folder string, dt tensor.DType, changes map[string]any) string {
	metadata := Metadata(folder)
	maps.Copy(metadata, changes)
	weights := modeltest.Must(safetensors.Load(filepath.Join(folder, "model.safetensors")))
	header := encode(uint32(0x46554747), uint32(3), len(weights), len(metadata))
	for key, value := range metadata {
		header = append(header, encode(key, tagged(value))...)
	}
	const alignment = 32
	parts, offset := [][]byte{nil}, 0
	headSize := int(metadata["llama.embedding_length"].(float32) / metadata["llama.attention.head_count"].(float32))
	for name, w := range weights {
		shape, to := slices.Clone(w.Shape()), dt
		if strings.Contains(name, "q_proj") || strings.Contains(name, "k_proj") { // RoPE's pairs become neighbours
			halves := modeltest.Must(w.Reshape(-1, 2, headSize/2, shape[1]))
			w = modeltest.Must(ops.Copy(modeltest.Must(halves.Permute(0, 2, 1, 3))))
		} else if len(shape) == 1 {
			to = tensor.F32
		}
		header = append(header, encode(ggufNames.Replace(name), uint32(len(shape)))...)
		for _, dim := range slices.Backward(shape) {
			header = append(header, encode(dim)...)
		}
		header = append(header, encode(map[tensor.DType]uint32{tensor.F32: 0, tensor.Q8_0: 8, tensor.BF16: 30}[to], offset)...)
		data := modeltest.Must(modeltest.Must(ops.Cast(w, to)).Bytes())
		padding := make([]byte, -len(data)&(alignment-1))
		parts, offset = append(parts, data, padding), offset+len(data)+len(padding)
	}
	parts[0] = append(header, make([]byte, -len(header)&(alignment-1))...)
	path := filepath.Join(t.TempDir(), "model.gguf")
	modeltest.Must(0, os.WriteFile(path, slices.Concat(parts...), 0o600))
	return path
}

// Metadata returns the settings and the vocabulary in a folder, as GGUF has them.
func Metadata(folder string) map[string]any {
	var config map[string]any
	var tokenizer struct {
		Added []struct{ ID int } `json:"added_tokens"`
		Model struct {
			Vocab  map[string]int
			Merges []string
		}
	}
	readJSON(filepath.Join(folder, "config.json"), &config)
	readJSON(filepath.Join(folder, "tokenizer.json"), &tokenizer)
	const normal, control = 1, 3
	tokens, kinds := make([]string, len(tokenizer.Model.Vocab)), slices.Repeat([]int32{normal}, len(tokenizer.Model.Vocab))
	for spelling, id := range tokenizer.Model.Vocab {
		tokens[id] = spelling
	}
	for _, token := range tokenizer.Added {
		kinds[token.ID] = control
	}
	metadata := map[string]any{
		"general.architecture": "llama", "tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "smollm",
		"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.merges": tokenizer.Model.Merges,
	}
	for key, name := range map[string]string{
		"block_count": "num_hidden_layers", "embedding_length": "hidden_size", "feed_forward_length": "intermediate_size",
		"context_length": "max_position_embeddings", "rope.freq_base": "rope_theta", "attention.layer_norm_rms_epsilon": "rms_norm_eps",
		"attention.head_count": "num_attention_heads", "attention.head_count_kv": "num_key_value_heads",
	} {
		metadata["llama."+key] = float32(config[name].(float64))
	}
	return metadata
}

// tagged encodes a metadata value after its type.
func tagged(value any) []byte {
	const int32Type, float32Type, stringType, arrayType uint32 = 5, 6, 8, 9
	switch value := value.(type) {
	case string:
		return encode(stringType, value)
	case []int32:
		return encode(arrayType, int32Type, len(value), value)
	case []string:
		data := encode(arrayType, stringType, len(value))
		for _, text := range value {
			data = append(data, encode(text)...)
		}
		return data
	}
	return encode(float32Type, value.(float32))
}

// encode gives an int 64 bits, and a string its length first.
func encode(values ...any) (data []byte) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			data = append(binary.LittleEndian.AppendUint64(data, uint64(len(value))), value...)
		case int:
			data = binary.LittleEndian.AppendUint64(data, uint64(value))
		default:
			data = modeltest.Must(binary.Append(data, binary.LittleEndian, value))
		}
	}
	return data
}
