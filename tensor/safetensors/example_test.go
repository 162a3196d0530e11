package safetensors_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

func Example() {
	path := filepath.Join(os.TempDir(), fmt.Sprint("model-", os.Getpid(), ".safetensors"))
	defer os.Remove(path)
	err := safetensors.Save(path, map[string]*tensor.Tensor{
		"norm.weight": tensor.Vector([]float32{0.5, 1.5}),
		"steps":       tensor.Scalar[int64](1000),
	}, map[string]string{"format": "pt"})
	if err != nil {
		fmt.Println(err)
		return
	}

	file, err := safetensors.Open(path) // or Load, to read it all at once
	if err != nil {
		fmt.Println(err)
		return
	}
	defer file.Close()
	fmt.Println(file.Names(), file.Metadata())
	fmt.Println(file.Tensor("norm.weight"))
	// Output:
	// [norm.weight steps] map[format:pt]
	// [0.5 1.5] <nil>
}

// An error says what a wrong file is.
func ExampleRead() {
	_, _, err := safetensors.Read(strings.NewReader("version https://git-lfs.github.com/spec/v1\n"))
	fmt.Println(err)
	// Output: safetensors: it is not a .safetensors file: it is a Git LFS pointer, not the weights; fetch them with git lfs pull
}
