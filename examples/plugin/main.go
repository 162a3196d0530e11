// Command plugin extends Tenon from another module in three ways: package leaky adds an op,
// package bytesum overrides a kernel, and package toy adds a platform.
//
//	go run .
package main

import (
	"errors"
	"fmt"
	"log"

	_ "example.com/plugin/bytesum"
	"example.com/plugin/leaky"
	"example.com/plugin/toy"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

func main() {
	if err := errors.Join(newOp("cpu"), newOp("opencl"), newOp("cuda"), override(), newPlatform()); err != nil {
		log.Fatal(err)
	}
}

func newOp(name string) error {
	d, err := device.Open(name)
	if err != nil {
		fmt.Printf("LeakyReLU: there is no %s device\n", name)
		return nil
	}
	var s tensor.Scope
	defer s.Close()
	x := s.Track(tensor.Vector([]float32{-2, -1, 0, 3}).To(d))
	y := s.Track(leaky.ReLU(x, 0.5))
	if s.Err() == nil {
		fmt.Printf("LeakyReLU on %v: %v\n", y.Device(), y)
	}
	return s.Err()
}

func override() error {
	x, err := tensor.FromSlice([]uint8{200, 100, 3, 4}, 2, 2)
	if err != nil {
		return err
	}
	return show("Sum", x)
}

func newPlatform() error {
	d, err := device.Open(toy.Platform)
	if err != nil {
		return err
	}
	x, err := tensor.Vector([]float32{1, 4, 9}).To(d)
	if err != nil {
		return err
	}
	defer x.Release()
	return errors.Join(show("Neg", x), show("Sqrt", x))
}

// show runs an op and says which kernel it went to.
func show(op string, inputs ...*tensor.Tensor) error {
	report, err := ops.Explain(op, inputs, nil)
	if err != nil {
		return err
	}
	results, err := ops.Call(op, inputs, nil)
	if err != nil {
		return err
	}
	defer results[0].Release()
	how := "by " + report.Kernel
	if report.Fallback {
		how = "by way of the host"
	}
	fmt.Printf("%s on %v, %s: %v\n", op, results[0].Device(), how, results[0])
	return nil
}
