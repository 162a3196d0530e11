// Generate streams a Llama model's replies to its arguments, which it decodes as one batch.
//
//	go run ./generate "Why is the sky blue?"
//	go run ./generate -weights model.gguf -raw -temperature 0 "Once upon a time"
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	flags "github.com/urfave/cli/v3"

	"example.com/models/bpe"
	"example.com/models/internal/cli"
	"example.com/models/llama"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

type options struct {
	llama.Sampling
	count, sequences             int
	precision                    string
	raw, bench, perplexity, plan bool
}

func main() {
	o := new(options)
	cli.MainWith("generate [flags] prompt...", o.extras(), o.run)
}

func (o *options) extras() cli.Extras {
	return cli.Extras{NoArguments: &o.bench, DType: fastestDType, Flags: []flags.Flag{
		&flags.IntFlag{Name: "n", Usage: "generate at most this `count` of tokens", Destination: &o.count, DefaultText: "256, or 128 with -bench", Validator: atLeast(1)},
		&flags.Float32Flag{Name: "temperature", Usage: "divide the logits by this `number`; 0 is greedy", Destination: &o.Temperature, Value: 0.7, Validator: atLeast[float32](0)},
		&flags.IntFlag{Name: "top-k", Usage: "draw from this `count` of the likeliest tokens; 0 is all", Destination: &o.TopK, Value: 40, Validator: atLeast(0)},
		&flags.Float32Flag{Name: "top-p", Usage: "draw from the fewest tokens that make up this `probability`; 1 is all", Destination: &o.TopP, Value: 0.95, Validator: isProbability},
		&flags.Uint64Flag{Name: "seed", Usage: "draw with this `number`, to get the same text again", Destination: &o.Seed, Value: rand.Uint64(), DefaultText: "random"},
		&flags.StringFlag{Name: "precision", Usage: "multiply with this `precision`: exact or int8", Destination: &o.precision, DefaultText: "int8 for weights in blocks, or else exact", Validator: isPrecision},
		&flags.BoolFlag{Name: "raw", Usage: "continue the prompts as they are, with no chat template", Destination: &o.raw},
		&flags.BoolFlag{Name: "bench", Usage: "print the tokens a second for a prompt of 512, and for decoding from an empty cache", Destination: &o.bench},
		&flags.IntFlag{Name: "sequences", Usage: "with -bench, run this `count` of sequences at once", Destination: &o.sequences, Value: 1, Validator: isBatch},
		&flags.BoolFlag{Name: "perplexity", Usage: "print the perplexity of each argument, and generate nothing", Destination: &o.perplexity},
		&flags.BoolFlag{Name: "plan", Usage: "list the steps of one token on standard error", Destination: &o.plan},
	}}
}

func atLeast[T int | float32](least T) func(T) error {
	return func(v T) error { return want(v >= least && v*0 == 0, fmt.Sprint(least, " or more")) }
}

func isBatch(n int) error           { return want(n >= 1 && n <= 1024, "1 to 1024") }
func isProbability(p float32) error { return want(p > 0 && p <= 1, "more than 0 and at most 1") }
func isPrecision(p string) error    { return want(p == "exact" || p == "int8", "exact or int8") }

func want(ok bool, what string) error {
	if ok {
		return nil
	}
	return errors.New("want " + what)
}

// fastestDType is bfloat16 where there are tensor cores for it.
func fastestDType(d *device.Device) tensor.DType {
	if slices.Contains(d.Info().Features, "sm_80") {
		return tensor.BF16
	}
	return tensor.F32
}

func (o *options) run(out io.Writer, settings cli.Settings, texts []string) error {
	checkpoint, tokenizer, err := open(settings, !o.bench)
	if err != nil {
		return err
	}
	defer checkpoint.Close()
	if o.precision == "" && checkpoint.Quantized() {
		o.precision = "int8"
	}
	model, err := llama.New(checkpoint, settings.Device, settings.DType, cmp.Or(o.precision, "exact"))
	if err != nil {
		return err
	}
	defer model.Close()
	if o.bench {
		return o.measure(out, model)
	} else if o.perplexity {
		return score(out, model, tokenizer, texts)
	}

	prompts := make([][]int64, len(texts))
	for i, text := range texts {
		if o.raw {
			prompts[i] = tokenizer.Encode(text)
		} else if prompts[i], err = tokenizer.EncodeChat(text); err != nil {
			return fmt.Errorf("%w; -raw needs none", err)
		}
	}
	longest := len(slices.MaxFunc(prompts, func(a, b []int64) int { return len(a) - len(b) }))
	session, err := o.newSession(model, prompts, cmp.Or(o.count, max(min(256, model.Context-longest), 1)), o.Sampling)
	if err != nil {
		return err
	}
	defer session.Close()

	// An interrupt prints what there is and exits. It does not wait for a chunk of the prompts, which can take seconds.
	p := newPrinter(out, tokenizer, model.Stops, len(prompts))
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	exit := func() {
		stop() // so that a second interrupt kills, if the output is blocked
		_ = p.finish()
		os.Exit(130)
	}
	cancelExit := context.AfterFunc(interrupted, exit)
	if err = session.Generate(context.Background(), p.add); !cancelExit() {
		exit() // the replies were cut short, which must not look like success
	}
	return errors.Join(err, p.finish())
}

func (o *options) newSession(model *llama.Model, prompts [][]int64, count int, sampling llama.Sampling) (*llama.Session, error) {
	session, err := model.NewSession(prompts, count, sampling)
	if err == nil && o.plan && count > 1 {
		fmt.Fprintln(os.Stderr, session)
	}
	return session, err
}

// open finds the model that -weights names, or downloads the default one.
func open(settings cli.Settings, withTokenizer bool) (c *llama.Checkpoint, t *bpe.Tokenizer, err error) {
	path, err := settings.WeightsPath(llama.Repository)
	if err != nil {
		return nil, nil, err
	}
	if settings.Weights != "" && !slices.Contains([]string{".safetensors", ".json"}, strings.ToLower(filepath.Ext(path))) {
		var metadata map[string]any
		if c, metadata, err = llama.OpenGGUF(path); err == nil && withTokenizer {
			if t, err = bpe.FromGGUF(metadata); err != nil {
				return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), c.Close())
			}
		}
		return c, t, err
	}
	for _, name := range []string{"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"} {
		if _, err := settings.Path(llama.Repository, name); err != nil {
			return nil, nil, err
		}
	}
	if c, err = llama.OpenSafetensors(path); err == nil && withTokenizer {
		if t, err = bpe.FromFolder(filepath.Dir(path)); err != nil {
			return nil, nil, errors.Join(err, c.Close())
		}
	}
	return c, t, settings.Advise(err)
}
