package llama

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/llamatest"
	"example.com/models/internal/modeltest"

	"github.com/tenon/tenon/device"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

// load takes a GGUF file or a folder.
func load(path string, d *device.Device, dt tensor.DType, precision string) (m *Model, err error) {
	var c *Checkpoint
	if filepath.Ext(path) == ".gguf" {
		c, _, err = OpenGGUF(path)
	} else {
		c, err = OpenSafetensors(filepath.Join(path, "model.safetensors"))
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return New(c, d, dt, precision)
}

func exact(t *testing.T, path string, d *device.Device) *Model {
	m := modeltest.Must(load(path, d, tensor.F32, "exact"))
	t.Cleanup(m.Close)
	return m
}

func generate(t *testing.T, m *Model, count int, prompts ...[]int64) [][]int64 {
	session, replies := modeltest.Must(m.NewSession(prompts, count, Sampling{})), make([][]int64, len(prompts))
	defer session.Close()
	modeltest.Must(0, session.Generate(t.Context(), func(tokens []int64) bool {
		for b, token := range tokens {
			replies[b] = append(replies[b], token)
		}
		return true
	}))
	return replies
}

func wantTokens(t *testing.T, what string, got, want [][]int64) {
	t.Helper()
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%s gives\n%v, want\n%v", what, got, want)
	}
}

func randomPrompts(lengths ...int) [][]int64 {
	prompts, random := make([][]int64, len(lengths)), rand.New(rand.NewPCG(1, 2))
	for b, length := range lengths {
		for range length {
			prompts[b] = append(prompts[b], random.Int64N(90))
		}
	}
	return prompts
}

func TestGreedyTokensAreThoseOfTransformers(t *testing.T) {
	folder, reference := llamatest.Real(t, Repository)
	var prompts, want [][]int64
	for _, r := range reference.Replies {
		prompts, want = append(prompts, r.Prompt), append(want, r.Tokens)
	}
	modeltest.On(t, []string{"cpu", "cuda"}, func(t *testing.T, d *device.Device) {
		wantTokens(t, "the model", generate(t, exact(t, folder, d), 32, prompts...), want)
	})
}

func TestPerplexityIsThatOfTransformers(t *testing.T) {
	folder, reference := llamatest.Real(t, Repository)
	quantized := llamatest.ToGGUF(t, folder, tensor.Q8_0, nil)
	modeltest.On(t, []string{"cpu", "cuda"}, func(t *testing.T, d *device.Device) {
		for _, c := range []struct {
			path, precision string
			limit           float64
		}{{folder, "exact", 1e-4}, {quantized, "int8", 0.02}} {
			m := modeltest.Must(load(c.path, d, tensor.F32, c.precision))
			if got := modeltest.Must(m.Perplexity(reference.Texts[0].Tokens)); !(math.Abs(got/reference.Perplexity-1) <= c.limit) {
				t.Errorf("with the precision %s it is %v, want %v", c.precision, got, reference.Perplexity)
			}
			m.Close()
		}
	})
}

// The prompts end inside pages and chunks and at their ends, and one spans a whole chunk.
func TestABatchGivesWhatEachPromptDoesAlone(t *testing.T) {
	m, prompts := exact(t, llamatest.Tiny(t, nil), device.Host()), randomPrompts(1, pageSize-1, chunkSize-pageSize, 5, 2*chunkSize+3, pageSize)
	for b, reply := range generate(t, m, 9, prompts...) {
		wantTokens(t, "a batch", [][]int64{reply}, generate(t, m, 9, prompts[b]))
		// What the steps have left in the cache is what a prompt puts there.
		wantTokens(t, "a longer prompt", generate(t, m, 2, slices.Concat(prompts[b], reply[:7])), [][]int64{reply[7:]})
	}
}

func TestGGUFGivesTheSameTokens(t *testing.T) {
	folder := llamatest.Tiny(t, map[string]any{"rope_scaling": map[string]any{"type": "linear", "factor": 4}})
	file := llamatest.ToGGUF(t, folder, tensor.F32, map[string]any{"llama.rope.scaling.type": "linear", "llama.rope.scaling.factor": float32(4)})
	prompts := randomPrompts(70, 3)
	want := generate(t, exact(t, folder, device.Host()), 20, prompts...)
	modeltest.On(t, []string{"cpu", "opencl", "cuda"}, func(t *testing.T, d *device.Device) {
		wantTokens(t, "GGUF", generate(t, exact(t, file, d), 20, prompts...), want)
	})
}

// The settings are Llama 3.2's. The first of these frequencies is kept, the next three are blended, and the last is divided by 32.
func TestLlama3Frequencies(t *testing.T) {
	c := modeltest.Must(readConfig(llamatest.Tiny(t, map[string]any{"head_dim": 64, "rope_theta": 5e5, "rope_scaling": map[string]any{
		"rope_type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8192,
	}})))
	for i, want := range []float64{3.2114e-3, 1.2905e-3, 4.2956e-4, 9.7083e-5, 1.9462e-5} {
		if got := float64(c.Frequencies[14+i]); math.Abs(got/want-1) > 1e-4 {
			t.Errorf("frequency %d is %v, want %v", 14+i, got, want)
		}
	}
}

// llama.cpp stores Llama 3's scaling as a divisor for each frequency.
func TestGGUFDividesTheFrequencies(t *testing.T) {
	folder := llamatest.Tiny(t, nil)
	want, path := modeltest.Must(readConfig(folder)).Frequencies, filepath.Join(folder, "model.safetensors")
	weights, divisors := modeltest.Must(safetensors.Load(path)), make([]float32, len(want))
	for i := range want {
		divisors[i] = float32(1 + i)
		want[i] /= divisors[i]
	}
	weights["rope_freqs.weight"] = tensor.Vector(divisors)
	modeltest.Must(0, safetensors.Save(path, weights, nil))
	c, _, err := OpenGGUF(llamatest.ToGGUF(t, folder, tensor.F32, nil))
	if modeltest.Must(0, err); !slices.Equal(c.Frequencies, want) {
		t.Errorf("the frequencies are %v, want %v", c.Frequencies, want)
	}
	modeltest.Must(0, c.Close())
}

func TestSampling(t *testing.T) {
	const rows = 4000
	var row []float32
	for _, p := range []float64{0.1, 0.4, 0.2, 0.3} {
		row = append(row, float32(math.Log(p)))
	}
	logits := modeltest.Must(tensor.FromSlice(slices.Repeat(row, rows), rows, len(row)))
	for sampling, weights := range map[Sampling][4]float64{
		{}:                                   {0, 1, 0, 0},
		{Temperature: 1e-40}:                 {0, 1, 0, 0},
		{Temperature: 1}:                     {1, 4, 2, 3},
		{Temperature: 0.5, TopK: 9, TopP: 1}: {1, 16, 4, 9},
		{Temperature: 1, TopK: 3}:            {0, 4, 2, 3},
		{Temperature: 1, TopP: 0.6}:          {0, 4, 0, 3},
		{Temperature: 1, TopP: 1e-9}:         {0, 1, 0, 0},
		{Temperature: 1, TopK: 2, TopP: 0.5}: {0, 1, 0, 0},
	} {
		tokens := make([]int64, rows)
		modeltest.Must(0, sampling.choose(tensor.Vector(tokens), logits, tensor.Vector([]uint64{1, 0})))
		var shares [4]float64
		for _, token := range tokens {
			shares[token] += 1.0 / rows
		}
		for token, weight := range weights {
			if want := weight / (weights[0] + weights[1] + weights[2] + weights[3]); math.Abs(shares[token]-want) > 0.03*min(weight, 1) {
				t.Errorf("%+v draws token %d at a rate of %.3f, want %.3f", sampling, token, shares[token], want)
			}
		}
	}
}

func TestGenerateStopsWithinAToken(t *testing.T) {
	session := modeltest.Must(exact(t, llamatest.Tiny(t, nil), device.Host()).NewSession(randomPrompts(4), 50, Sampling{}))
	defer session.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	err := session.Generate(ctx, func([]int64) bool {
		if calls++; calls == 3 {
			cancel()
		}
		return true
	})
	if !errors.Is(err, context.Canceled) || calls != 3 {
		t.Errorf("after a cancellation at token 3 there were %d, and the error is %v", calls, err)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	folder := func(key string, value any) string { return llamatest.Tiny(t, map[string]any{key: value}) }
	file := func(key string, value any) string {
		return llamatest.ToGGUF(t, llamatest.Tiny(t, nil), tensor.F32, map[string]any{key: value})
	}
	for phrase, path := range map[string]string{
		`"gemma2"`:             folder("model_type", "gemma2"),
		`"gelu"`:               folder("hidden_act", "gelu"),
		`scaling is "dynamic"`: folder("rope_scaling", map[string]any{"type": "dynamic"}),
		"no use for":           folder("num_hidden_layers", 1),
		"model.layers.2.":      folder("num_hidden_layers", 1<<30),
		"settings want":        folder("intermediate_size", 64),
		"do not fit together":  folder("num_key_value_heads", 3),
		`"qwen3"`:              file("general.architecture", "qwen3"),
		"mixture of experts":   file("llama.expert_count", float32(8)),
		`scaling is "yarn"`:    file("llama.rope.scaling.type", "yarn"),
	} {
		if _, err := load(path, device.Host(), tensor.F32, "exact"); err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), ".go:") {
			t.Errorf("the error is %v, want one with %s and no line of source", err, phrase)
		}
	}
}
