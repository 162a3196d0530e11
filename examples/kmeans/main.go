// Kmeans clusters random points on the best device, by Lloyd's algorithm with the seeding of k-means++.
//
//	go run ./examples/kmeans
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

const count, clusters = 40_000, 4

func main() {
	if err := run(os.Stdout, device.Best()); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, d *device.Device) error {
	var s tensor.Scope
	defer s.Close()
	do := s.Track
	sources := do(do(tensor.FromSlice([]float32{-9, 2, -3, -7, 1, 8, 7, -1}, clusters, 2)).To(d))
	noise := do(ops.Normal(key(0), []int{count / clusters, clusters, 2}, tensor.F32, ops.On(d.Stream())))
	points := do(do(ops.Add(noise, sources)).Reshape(count, 2))
	centres := do(seed(points))
	labels := do(tensor.ZerosOn(d, tensor.I64, count))

	for moved, round := true, 0; moved && round < 100; round++ {
		var err error
		if moved, err = improve(points, centres, labels); s.Err() == nil && err != nil {
			return err
		}
	}
	_, order := s.Track2(ops.Sort(do(centres.Select(1, 0)), 0))
	centres = do(ops.Gather(centres, order, 0))
	if err := s.Err(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "the centres of %d points, on %s:\n%.1f\n", count, d, centres)
	return err
}

func key(step int) *tensor.Tensor { return tensor.Vector([]uint64{1, uint64(step)}) }

// distances returns the squared distance of each point from each centre, as [points, centres].
func distances(s *tensor.Scope, points, centres *tensor.Tensor) *tensor.Tensor {
	offsets := s.Track(ops.Sub(s.Track(points.Reshape(count, 1, -1)), centres))
	return s.Track(ops.Sum(s.Track(ops.Mul(offsets, offsets)), ops.Axes(2)))
}

// seed draws the first centres from the points. The chance of each is as its squared distance from those drawn before.
func seed(points *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	do := s.Track
	centres := do(points.Narrow(0, 0, 1))
	for i := 1; i < clusters; i++ {
		nearest := do(ops.Min(distances(&s, points, centres), ops.Axes(1)))
		drawn := do(ops.Categorical(do(do(ops.Log(nearest)).Reshape(1, count)), key(i)))
		centres = do(ops.Concat([]*tensor.Tensor{centres, do(ops.Gather(points, drawn, 0))}, 0))
	}
	return s.Keep(centres), s.Err()
}

// improve gives each point the label of its nearest centre, and moves each centre to the mean of its points.
// It reports whether a label changed.
func improve(points, centres, labels *tensor.Tensor) (bool, error) {
	var s tensor.Scope
	defer s.Close()
	do, zero, add := s.Track, tensor.Scalar[float32](0), ops.Combine("add")
	nearest := do(ops.ArgMin(distances(&s, points, centres), 1))
	changed := do(ops.Any(do(ops.NotEqual(nearest, labels))))
	do(ops.Copy(nearest, ops.Into(labels)))

	zeros := do(tensor.ZerosOn(centres.Device(), tensor.F32, centres.Shape()...))
	sums := do(ops.Scatter(zeros, labels, points, 0, add))
	ones := do(do(tensor.Scalar[float32](1).To(centres.Device())).BroadcastTo(count, 1))
	sizes := do(ops.Scatter(do(zeros.Narrow(1, 0, 1)), labels, ones, 0, add))
	// A centre with no points stays where it is.
	do(ops.Where(do(ops.Greater(sizes, zero)), do(ops.Div(sums, sizes)), centres, ops.Into(centres)))
	if err := s.Err(); err != nil {
		return false, err
	}
	return tensor.Item[bool](changed)
}
