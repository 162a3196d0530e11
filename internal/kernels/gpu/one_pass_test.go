package gpu_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// offsetArray returns a dense tensor of random bits that may start anywhere in its buffer.
func offsetArray(r *rand.Rand, d *device.Device, dt tensor.DType, shape []int) *tensor.Tensor {
	length, lead := numeric.Product(shape), r.IntN(2)*r.IntN(5)
	data := make([]byte, (lead+length)*dt.Size())
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	buffer := check.Must(check.Must(tensor.FromBytes(dt, data, lead+length)).To(d))
	return check.Must(check.Must(buffer.Narrow(0, lead, length)).Reshape(shape...))
}

func randomLengths(r *rand.Rand, rank int, choices ...int) []int {
	lengths := make([]int, rank)
	for i := range lengths {
		lengths[i] = choices[r.IntN(len(choices))]
	}
	return lengths
}

// checkOnePass compares the one-pass kernel with the reference on random calls.
func checkOnePass(t *testing.T, draw func(*rand.Rand, *device.Device, tensor.DType) func(...ops.Option) (*tensor.Tensor, error)) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		r := rand.New(rand.NewPCG(1, 2))
		for round := range 300 {
			call := draw(r, d, []tensor.DType{tensor.U8, tensor.I32}[round%2])
			want := check.Must(call(ops.On(device.Host().Stream()), ops.Kernel("reference")))
			got := check.Must(call(ops.Kernel(d.Info().Platform+"/one-pass"), ops.Into(offsetArray(r, d, want.DType(), want.Shape()))))
			if !bytes.Equal(check.Must(got.Bytes()), check.Must(want.Bytes())) {
				t.Fatalf("round %d: got %v, want %v", round, got, want)
			}
		}
	})
}

func TestPadInOnePass(t *testing.T) {
	checkOnePass(t, func(r *rand.Rand, d *device.Device, dt tensor.DType) func(...ops.Option) (*tensor.Tensor, error) {
		rank := r.IntN(5)
		x := offsetArray(r, d, dt, randomLengths(r, rank, 1, 2, 3, 4, 8))
		before, after := randomLengths(r, rank, 0, 0, 0, 1, 4, 9), randomLengths(r, rank, 0, 0, 0, 1, 4)
		mode := []string{"constant", "edge", "reflect"}[r.IntN(3)]
		return func(opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.Pad(x, before, after, append(opts, ops.Mode(mode), ops.Value(77))...)
		}
	})
}

func TestConcatInOnePass(t *testing.T) {
	checkOnePass(t, func(r *rand.Rand, d *device.Device, dt tensor.DType) func(...ops.Option) (*tensor.Tensor, error) {
		shape, axis := randomLengths(r, 3, 1, 2, 4, 15), r.IntN(3)
		xs := []*tensor.Tensor{offsetArray(r, d, dt, shape)}
		for _, length := range randomLengths(r, r.IntN(10), 0, 1, 4, 8) {
			shape[axis] = length
			xs = append(xs, offsetArray(r, d, dt, shape))
		}
		return func(opts ...ops.Option) (*tensor.Tensor, error) { return ops.Concat(xs, axis, opts...) }
	})
}
