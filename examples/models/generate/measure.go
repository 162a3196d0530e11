package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/models/bpe"
	"example.com/models/llama"
)

// score prints a line with each text's perplexity.
func score(out io.Writer, model *llama.Model, tokenizer *bpe.Tokenizer, texts []string) error {
	for _, text := range texts {
		perplexity, err := model.Perplexity(tokenizer.Encode(text))
		if err == nil {
			_, err = fmt.Fprintf(out, "%.4f\n", perplexity)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// measure prints the two speeds that llama-bench does, in tokens a second over all sequences.
func (o *options) measure(out io.Writer, model *llama.Model) error {
	prompt, err := o.speed(model, min(512, model.Context-1), 1)
	if err != nil {
		return err
	}
	decode, err := o.speed(model, 1, cmp.Or(o.count, 128))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "{\"prompt\": %.1f, \"decode\": %.1f}\n", prompt, decode)
	return err
}

// speed is the median of up to five runs, which start within three seconds. Each includes reading every token on the host.
func (o *options) speed(model *llama.Model, length, count int) (float64, error) {
	prompts, random := make([][]int64, o.sequences), rand.New(rand.NewPCG(0, 0))
	for b := range prompts {
		for range length {
			prompts[b] = append(prompts[b], random.Int64N(int64(model.Vocabulary)))
		}
	}
	session, err := o.newSession(model, prompts, count, llama.Sampling{})
	if err != nil {
		return 0, err
	}
	defer session.Close()
	// A first run loads the weights and the kernels.
	steps := 0
	err = session.Generate(context.Background(), func([]int64) bool { steps++; return steps < 4 })
	var speeds []float64
	for began := time.Now(); err == nil && len(speeds) < 5 && time.Since(began) < 3*time.Second; {
		start := time.Now()
		err = session.Generate(context.Background(), func([]int64) bool { return true })
		speeds = append(speeds, float64(len(prompts)*(length+count-1))/time.Since(start).Seconds())
	}
	if err != nil {
		return 0, err
	}
	slices.Sort(speeds)
	return speeds[len(speeds)/2], nil
}
