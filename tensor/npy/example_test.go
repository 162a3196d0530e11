package npy_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

func Example() {
	folder, err := os.MkdirTemp("", "npy")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "primes.npy")

	fmt.Println(npy.Save(path, tensor.Vector([]int32{2, 3, 5}))) // for numpy.load
	fmt.Println(npy.Load(path))
	// Output:
	// <nil>
	// [2 3 5] <nil>
}

func ExampleWriteArchive() {
	var file bytes.Buffer
	err := npy.WriteArchive(&file, map[string]*tensor.Tensor{
		"scores": tensor.Vector([]float32{0.5, 1.5}),
		"labels": tensor.Vector([]int64{7, 9}),
	}, npy.Compressed())
	if err != nil {
		log.Fatal(err)
	}
	arrays, err := npy.ReadArchive(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(arrays["scores"], arrays["labels"])
	// Output: [0.5 1.5] [7 9]
}
