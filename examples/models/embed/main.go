// Embed prints how alike some sentences are, as the cosines between their embeddings by all-MiniLM-L6-v2.
//
//	go run ./embed "A cat sleeps." "The kitten is napping." "Rates rose again."
package main

import (
	"fmt"
	"io"

	"example.com/models/internal/cli"
	"example.com/models/minilm"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func main() { cli.Main("embed [flags] sentence...", run) }

func run(out io.Writer, settings cli.Settings, texts []string) error {
	path, err := settings.Path(minilm.Repository, "tokenizer.json")
	if err != nil {
		return err
	}
	tokenizer, err := minilm.LoadTokenizer(path)
	if err != nil {
		return err
	}
	model, err := cli.Load(settings, minilm.Repository, minilm.New)
	if err != nil {
		return err
	}
	defer model.Close()

	sentences := make([][]int32, len(texts))
	for i, text := range texts {
		sentences[i] = tokenizer.Encode(text)
	}
	var s tensor.Scope
	defer s.Close()
	vectors := s.Track(ops.Cast(s.Track(model.Embed(sentences)), tensor.F32))
	products := s.Track(ops.MatMul(vectors, s.Track(vectors.Permute(1, 0))))
	if err := s.Err(); err != nil {
		return err
	}
	cosines, err := tensor.Values[float32](products)
	if err != nil {
		return err
	}
	for i, text := range texts {
		for _, cosine := range cosines[i*len(texts):][:len(texts)] {
			fmt.Fprintf(out, "%6.3f ", cosine)
		}
		fmt.Fprintf(out, " %.60q\n", text)
	}
	return nil
}
