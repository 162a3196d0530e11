package main

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

// layer returns ReLU(x·weightᵀ) + x, which the caller releases.
func layer(x, weight *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	y := s.Track(ops.Linear(x, weight, nil, ops.Activation("relu")))
	s.Track(ops.Add(y, x, ops.Into(y)))
	if err := s.Err(); err != nil {
		return nil, err
	}
	return s.Keep(y), nil
}

func run(d *device.Device) error {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(tensor.FromSlice([]float32{1, 2, 3, 4}, 2, 2))
	weight := s.Track(tensor.FromSlice([]float32{1, 1, 1, -1}, 2, 2))
	y := s.Track(layer(s.Track(x.To(d)), s.Track(weight.To(d))))
	lastRow := s.Track(y.Select(0, -1))
	if err := s.Err(); err != nil {
		return err
	}
	values, err := tensor.Values[float32](lastRow)
	if err != nil {
		return err
	}
	fmt.Println(values) // [10 4]
	return npy.Save("y.npy", y)
}

func main() {
	if err := run(device.Best()); err != nil {
		log.Fatal(err)
	}
}
