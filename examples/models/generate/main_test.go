package main

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"example.com/models/bpe"
	"example.com/models/internal/llamatest"
	"example.com/models/internal/modeltest"
	"example.com/models/llama"

	"github.com/tenon/tenon/tensor"
)

// TestMain is the command itself in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_GENERATE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), modeltest.Must(os.Executable()), append([]string{"-device", "cpu"}, args...)...)
	cmd.Env = append(os.Environ(), "RUN_GENERATE=1")
	return cmd
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	out, err := command(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestRepliesAreThoseOfTransformers(t *testing.T) {
	folder, reference := llamatest.Real(t, llama.Repository)
	chat, raw := reference.Replies[0], reference.Replies[2]
	if got := output(t, "-temperature", "0", "-n", "32", chat.Text); got != chat.Reply+"\n" {
		t.Errorf("the reply is %q, want %q", got, chat.Reply)
	}
	if got := output(t, "-weights", llamatest.ToGGUF(t, folder, tensor.BF16, nil), "-temperature", "0", "-n", "32", "-raw", raw.Text); got != raw.Reply+"\n" {
		t.Errorf("from GGUF the continuation is %q, want %q", got, raw.Reply)
	}
}

func TestSamplingFlags(t *testing.T) {
	folder := llamatest.Tiny(t, nil)
	run := func(args ...string) string {
		return output(t, append([]string{"-weights", folder, "-raw", "-n", "30"}, args...)...)
	}
	greedy, seeded, unseeded := run("-temperature", "0", "one"), run("-seed", "1", "one"), run("one")
	for what, ok := range map[string]bool{
		"a seed repeats":          run("-seed", "1", "one") == seeded,
		"seeds differ":            run("-seed", "2", "one") != seeded,
		"the default seed varies": run("one") != unseeded,
		"-top-k 1 is greedy":      run("-top-k", "1", "one") == greedy,
		"a tiny -top-p is greedy": run("-top-k", "0", "-top-p", "1e-6", "one") == greedy,
		"replies come in order":   run("-temperature", "0", "the other", "one") == run("-temperature", "0", "the other")+greedy,
	} {
		if !ok {
			t.Errorf("it is not true that %s", what)
		}
	}
}

func TestBlockWeightsDefaultToInt8(t *testing.T) {
	file := llamatest.ToGGUF(t, llamatest.Tiny(t, nil), tensor.Q8_0, nil)
	run := func(args ...string) string {
		return output(t, append([]string{"-weights", file, "-perplexity", "any text will do"}, args...)...)
	}
	if got, want := run(), run("-precision", "int8"); got != want {
		t.Errorf("the perplexity is %s, and with int8 %s", got, want)
	}
}

func TestBenchNeedsNoVocabulary(t *testing.T) {
	file := llamatest.ToGGUF(t, llamatest.Tiny(t, nil), tensor.Q8_0, map[string]any{"tokenizer.ggml.model": "no_vocab"})
	var speeds map[string]float64
	out := output(t, "-weights", file, "-bench", "-dtype", "bfloat16", "-sequences", "2")
	if err := json.Unmarshal([]byte(out), &speeds); err != nil || len(speeds) != 2 || speeds["prompt"] <= 0 || speeds["decode"] <= 0 {
		t.Errorf("it prints %s", out)
	}
}

func TestMisuse(t *testing.T) {
	folder := llamatest.Tiny(t, map[string]any{"max_position_embeddings": 10})
	for phrase, args := range map[string][]string{
		"needs an argument": {},
		"1 or more":         {"-n", "0", "a"},
		"0 or more":         {"-temperature", "NaN", "a"},
		"at most 1":         {"-top-p", "2", "a"},
		"1 to 1024":         {"-bench", "-sequences", "1025"},
		"absent.gguf: ":     {"-weights", "absent.gguf", "a"},
		"exact or int8":     {"-precision", "int4", "a"},
		"-raw needs none":   {"a"},
		"has 0 tokens":      {"-raw", ""},
		"context of 10":     {"-raw", "-n", "8", "xyz"},
		"has 1 tokens":      {"-perplexity", "a"},
	} {
		if out, err := command(t, append([]string{"-weights", folder}, args...)...).CombinedOutput(); err == nil || !strings.Contains(string(out), phrase) {
			t.Errorf("%q gives %v and %q, want a failure with %q", args, err, out, phrase)
		}
	}
}

func TestAnInterruptEndsTheReply(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	const count = 60_000
	cmd := command(t, "-weights", llamatest.Tiny(t, nil), "-raw", "-n", "60000", "a")
	pipe := modeltest.Must(cmd.StdoutPipe())
	modeltest.Must(0, cmd.Start())
	modeltest.Must(pipe.Read(make([]byte, 1)))
	modeltest.Must(0, cmd.Process.Signal(os.Interrupt))
	rest := string(modeltest.Must(io.ReadAll(pipe)))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || len(rest) >= count || !strings.HasSuffix(rest, "\n") {
		t.Errorf("it ends with %v, after %d more bytes", err, len(rest))
	}
}

func TestThePrinterWritesWholeCharacters(t *testing.T) {
	const stop = 9
	tokenizer := modeltest.Must(bpe.FromGGUF(map[string]any{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gpt-2", "tokenizer.ggml.merges": []string{"a a"},
		"tokenizer.ggml.tokens": []string{"a", "aa", "Ã", "©"}, // the last two are the bytes of é
	}))
	var out strings.Builder
	p := newPrinter(&out, tokenizer, []int64{stop}, 2)
	for _, c := range []struct {
		tokens []int64
		want   string
	}{{[]int64{2, 0}, ""}, {[]int64{3, 1}, "é"}, {[]int64{stop, 2}, "é\naaa"}, {[]int64{0, stop}, "é\naaa\uFFFD\n"}} {
		if more := p.add(c.tokens); out.String() != c.want || more == (c.tokens[1] == stop) {
			t.Errorf("after %v it has written %q, want %q, and its wish for more is %t", c.tokens, &out, c.want, more)
		}
	}
}
