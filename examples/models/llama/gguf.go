package llama

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/gguf"
)

// OpenGGUF maps a file, or all parts of a split model given the first. It also returns the metadata, which has the vocabulary.
func OpenGGUF(path string) (*Checkpoint, map[string]any, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, nil, err
	}
	c, metadata := &Checkpoint{path: path, file: file, spell: func(name string) string { return name + ".weight" }}, file.Metadata()
	if err := c.readMetadata(metadata); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return c, metadata, nil
}

func (c *Checkpoint) readMetadata(metadata map[string]any) error {
	// Files differ in the widths of their numbers.
	number := func(key string, fallback float64) float64 {
		if v := reflect.ValueOf(metadata[key]); v.IsValid() && v.CanConvert(reflect.TypeFor[float64]()) {
			return v.Convert(reflect.TypeFor[float64]()).Float()
		}
		return fallback
	}
	size := func(key string) int { return int(number("llama."+key, 0)) }
	architecture, _ := metadata["general.architecture"].(string)
	scaling, _ := metadata["llama.rope.scaling.type"].(string)
	switch {
	case architecture != "llama":
		return fmt.Errorf(`the architecture is %q, and only "llama" is supported`, architecture)
	case size("expert_count") > 0:
		return errors.New("the model is a mixture of experts, which is not supported")
	case scaling != "" && scaling != "none" && scaling != "linear":
		return fmt.Errorf(`the RoPE scaling is %q, and only "linear" and that of a tensor rope_freqs are supported`, scaling)
	}
	names, heads := c.names(), size("attention.head_count")
	if !names["token_embd.weight"] {
		return errors.New(`it has no tensor "token_embd.weight"`)
	}
	words, err := c.file.Tensor("token_embd.weight")
	if err != nil {
		return err
	}
	defer words.Release()
	c.Config = Config{
		Layers: size("block_count"), Width: size("embedding_length"), Hidden: size("feed_forward_length"),
		Heads: heads, KeyHeads: cmp.Or(size("attention.head_count_kv"), heads),
		HeadSize:   cmp.Or(size("attention.key_length"), size("embedding_length")/max(heads, 1)),
		Vocabulary: words.Dim(0), Context: size("context_length"), Epsilon: number("llama.attention.layer_norm_rms_epsilon", 1e-6),
		Interleaved: true, Tied: !names["output.weight"],
	}
	// Many files name only one of the tokens that end a reply.
	tokens, _ := metadata["tokenizer.ggml.tokens"].([]string)
	for _, end := range []string{"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"} {
		c.Stops = append(c.Stops, int64(slices.Index(tokens, end)))
	}
	for _, kind := range []string{"eos", "eot", "eom"} {
		c.Stops = append(c.Stops, int64(number("tokenizer.ggml."+kind+"_token_id", -1)))
	}

	if err := c.finish(cmp.Or(size("rope.dimension_count"), c.HeadSize), number("llama.rope.freq_base", 1e4)); err != nil {
		return err
	}
	factor, divisors := 1.0, slices.Repeat([]float32{1}, len(c.Frequencies))
	if scaling != "none" {
		factor = cmp.Or(number("llama.rope.scaling.factor", number("llama.rope.scale_linear", 0)), 1)
	}
	if names["rope_freqs.weight"] { // Llama 3's scaling
		var s tensor.Scope
		defer s.Close()
		divisors, err = tensor.Values[float32](s.Track(c.weight("rope_freqs", []int{len(divisors)})))
		if err = cmp.Or(s.Err(), err); err != nil {
			return err
		}
	}
	for i := range c.Frequencies {
		c.Frequencies[i] /= divisors[i] * float32(factor)
	}
	return nil
}
