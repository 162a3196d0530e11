package gguf_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/gguf"
)

func ExampleOpen() {
	path, remove := smallModel()
	defer remove()

	file, err := gguf.Open(path)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer file.Close()
	fmt.Println(file.Names(), file.Metadata())

	var s tensor.Scope
	defer s.Close()
	weight := s.Track(file.Tensor("b"))
	x := s.Track(ops.Fill(tensor.Scalar[float32](1), []int{32}))
	y := s.Track(ops.Linear(x, weight, nil))
	fmt.Println(weight.DType(), weight.Shape(), y, s.Err())
	// Output:
	// [a b] map[general.name:small]
	// q4_0 [2 32] [-135. -135.] <nil>
}

func smallModel() (path string, remove func()) {
	folder, err := os.MkdirTemp("", "gguf")
	if path = filepath.Join(folder, "small.gguf"); err == nil {
		err = os.WriteFile(path, sampleFile(32, key("general.name", 8, "small")), 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
	return path, func() { os.RemoveAll(folder) }
}
