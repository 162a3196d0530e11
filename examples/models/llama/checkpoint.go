package llama

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// A Config is the shape of a model.
type Config struct {
	Layers, Width, Hidden     int
	Heads, KeyHeads, HeadSize int
	Vocabulary, Context       int
	Epsilon                   float64
	Frequencies               []float32 // of RoPE
	Interleaved               bool      // RoPE pairs neighbours: GGUF files reorder the rows of q and k for that
	Tied                      bool      // the embeddings give the logits too
	Stops                     []int64   // the tokens that end a reply
}

// A Checkpoint is the mapped files of a model, in either format.
type Checkpoint struct {
	Config
	path string
	file interface {
		Names() []string
		Tensor(name string) (*tensor.Tensor, error)
		Close() error
	}
	spell func(name string) string // gives the file's name for what GGUF calls name.weight
}

// Close closes the files. Models that were made from them stay valid.
func (c *Checkpoint) Close() error { return c.file.Close() }

// Quantized reports whether any weight is in blocks.
func (c *Checkpoint) Quantized() bool {
	return slices.ContainsFunc(c.file.Names(), func(name string) bool {
		t, _ := c.file.Tensor(name) // New reports the error
		defer t.Release()
		return tensor.BlockTypes.Has(t.DType())
	})
}

func (c *Checkpoint) names() map[string]bool {
	names := map[string]bool{}
	for _, name := range c.file.Names() {
		names[name] = true
	}
	return names
}

func (c *Checkpoint) weight(name string, shape []int) (*tensor.Tensor, error) {
	t, err := c.file.Tensor(c.spell(name))
	if err == nil && !slices.Equal(t.Shape(), shape) {
		defer t.Release()
		return nil, fmt.Errorf("the tensor %q has shape %v, and the model's settings want %v", c.spell(name), t.Shape(), shape)
	}
	return t, err
}

// refuseUnused catches biases, experts and the like. A model would run without them, and give nonsense.
func (c *Checkpoint) refuseUnused(unused map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if name != c.spell("output") && name != "rope_freqs.weight" && !strings.HasSuffix(name, "rotary_emb.inv_freq") {
			return fmt.Errorf("a plain Llama has no use for the tensor %q", name)
		}
	}
	return nil
}

// finish checks the sizes, and gives RoPE its frequencies over some elements of a head.
func (c *Config) finish(rotated int, base float64) error {
	const limit = 1 << 16
	if min(c.Layers, c.Width, c.Hidden, c.Heads, c.KeyHeads, c.HeadSize, c.Context, rotated) < 1 ||
		max(c.Heads, c.HeadSize) > limit || c.Heads%c.KeyHeads != 0 || rotated > c.HeadSize || base <= 0 {
		return fmt.Errorf("the model's sizes are missing or do not fit together: %+v, with RoPE of base %v over %d", *c, base, rotated)
	}
	for i := range rotated / 2 {
		c.Frequencies = append(c.Frequencies, float32(math.Pow(base, -2*float64(i)/float64(rotated))))
	}
	return nil
}
