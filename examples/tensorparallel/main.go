// Tensorparallel runs a pair of Linear layers split across the ranks of a job, and checks the result against one process's.
//
//	go build ./examples/tensorparallel && mpirun -n 2 ./tensorparallel
//
// Each rank computes some of the hidden units, and what those add to the output. One AllReduce sums the ranks' shares.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/tenon/tenon/collective"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/tensor"
)

const batch, width, hidden = 8, 256, 1024

func main() {
	gpus := flag.Int("gpus", 0, "the CUDA GPUs of each machine, which its ranks take in turn; with 0 they run on the CPU")
	flag.Parse()
	if err := run(*gpus); err != nil {
		log.Fatal(err)
	}
}

func run(gpus int) (err error) {
	group, err := collective.Open(device.Host())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	if gpus == 0 {
		return compare(group, device.Host())
	}
	d, err := device.Open(fmt.Sprint("cuda:", group.Rank()%gpus))
	if err != nil {
		return err
	}
	onGPUs, err := collective.Open(d)
	if err != nil {
		return err
	}
	return errors.Join(compare(onGPUs, d), onGPUs.Close())
}

func compare(group *collective.Group, d *device.Device) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var s tensor.Scope
	defer s.Close()

	// Every rank draws the same numbers. Those of a real model would each read their part of one mapped file.
	random := func(seed uint64, shape ...int) *tensor.Tensor {
		normal := s.Track(ops.Normal(tensor.Vector([]uint64{seed, 0}), shape, tensor.F32))
		return s.Track(ops.Mul(normal, tensor.Scalar[float32](0.1)))
	}
	x := random(1, batch, width)
	up, upBias := random(2, hidden, width), random(3, hidden)
	down, downBias := random(4, width, hidden), random(5, width)

	// The first layer is split by its outputs and the second by its inputs, so nothing travels between them.
	first, end := hidden*group.Rank()/group.Size(), hidden*(group.Rank()+1)/group.Size()
	onDevice := func(t *tensor.Tensor) *tensor.Tensor { return s.Track(t.To(d)) }
	own := func(t *tensor.Tensor, axis int) *tensor.Tensor {
		return onDevice(s.Track(t.Narrow(axis, first, end-first)))
	}
	units := s.Track(ops.Linear(onDevice(x), own(up, 0), own(upBias, 0), ops.Activation("gelu")))
	share := s.Track(ops.Linear(units, own(down, 1), nil))
	sum := s.Track(group.AllReduce(ctx, share, collective.Sum))
	got := s.Track(s.Track(ops.Add(sum, onDevice(downBias))).To(device.Host()))

	want := s.Track(ops.Linear(s.Track(ops.Linear(x, up, upBias, ops.Activation("gelu"))), down, downBias))
	worst, err := tensor.Item[float32](s.Track(ops.Max(s.Track(ops.Abs(s.Track(ops.Sub(got, want)))))))
	switch {
	case s.Err() != nil:
		return s.Err()
	case err != nil:
		return err
	case !(worst < 1e-5):
		return fmt.Errorf("rank %d differs from one process by %.2g", group.Rank(), worst)
	}
	fmt.Printf("rank %d of %d, on %v with hidden units %d to %d, matches one process within %.1e\n", group.Rank(), group.Size(), d, first, end-1, worst)
	return nil
}
