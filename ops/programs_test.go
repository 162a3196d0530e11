package ops_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var programs = flag.Int("programs", 20, "the random programs to run on each device")

// eachPlace runs a subtest on the host and on each device, with the default stream and three others.
func eachPlace(t *testing.T, test func(*testing.T, target, []*device.Stream)) {
	withStreams := func(t *testing.T, g target) {
		streams := []*device.Stream{g.device.Stream()}
		for range 3 {
			s := check.Must(g.device.NewStream())
			defer func() { check.OK(t, s.Close()) }()
			streams = append(streams, s)
		}
		test(t, g, streams)
	}
	t.Run("host", func(t *testing.T) { withStreams(t, target{name: "host", device: device.Host()}) })
	eachDevice(t, withStreams)
}

const side = 12 // of the matrices in a random program

// randomWindow returns a way to take an n×n view of a matrix.
func randomWindow(r *rand.Rand, n int) func(*tensor.Scope, *tensor.Tensor) *tensor.Tensor {
	var starts, steps [2]int
	for axis := range starts {
		steps[axis] = 1 + r.IntN(min(side/n, 2))
		starts[axis] = r.IntN(side - (n-1)*steps[axis])
	}
	flipped, first := r.IntN(4), r.IntN(2)
	return func(s *tensor.Scope, x *tensor.Tensor) *tensor.Tensor {
		for axis, step := range steps {
			if x = s.Track(s.Track(x.Narrow(axis, starts[axis], (n-1)*step+1)).Step(axis, step)); axis == flipped {
				x = s.Track(x.Flip(axis))
			}
		}
		return s.Track(x.Permute(first, 1-first))
	}
}

// Each step reads and writes windows of a few matrices, which often overlap, on any stream and with no wait.
// The same steps run one by one on the reference kernels, each into new memory.
func TestRandomProgramsMatchTheReference(t *testing.T) {
	steps := []func(a, b *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error){
		ops.Add, ops.Mul,
		func(a, _ *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.Transpose(a, opts...)
		},
		func(a, _ *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
			return ops.CumSum(a, 1, opts...)
		},
	}
	eachPlace(t, func(t *testing.T, g target, streams []*device.Stream) {
		for seed := range uint64(*programs) {
			r := rand.New(rand.NewPCG(seed, 1))
			var got, want [3]*tensor.Tensor
			for i := range got {
				got[i], want[i] = g.put(check.Iota[int64](side, side)), check.Iota[int64](side, side)
			}
			for range 30 {
				var s tensor.Scope
				n, on := 1+r.IntN(side), ops.On(streams[r.IntN(len(streams))])
				var actual, model [3]*tensor.Tensor
				for i := range actual {
					window, of := randomWindow(r, n), r.IntN(len(got))
					actual[i], model[i] = window(&s, got[of]), window(&s, want[of])
				}
				step, reference := steps[r.IntN(len(steps))], ops.Kernel("reference")
				s.Track(step(actual[0], actual[1], ops.Into(actual[2]), on))
				s.Track(ops.Copy(s.Track(step(model[0], model[1], reference)), ops.Into(model[2]), reference))
				if i := r.IntN(3 * len(got)); i < len(got) {
					// Its memory goes back to the pool while queued work may still need it.
					old := got[i]
					got[i] = check.Must(ops.Copy(old, on))
					old.Release()
				}
				s.Close()
				check.OK(t, s.Err())
			}
			for i := range got {
				if !slices.Equal(check.Must(got[i].Bytes()), check.Must(want[i].Bytes())) {
					t.Fatalf("program %d gives\n%v\nwant\n%v", seed, got[i], want[i])
				}
				got[i].Release()
			}
		}
	})
}
