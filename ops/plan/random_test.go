package plan_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

var programs = flag.Int("programs", 150, "the random programs to run on the host; a device runs a tenth as many")

const side = 6 // of the arguments of a random program

// window returns a random n×n view of a square matrix.
func window(r *rand.Rand, s *tensor.Scope, x *tensor.Tensor, n int) *tensor.Tensor {
	if x.Dim(0) == n && r.IntN(3) > 0 {
		return x
	}
	for axis := range 2 {
		step := 1 + r.IntN(min(x.Dim(axis)/n, 2))
		span := (n-1)*step + 1
		if x = s.Track(s.Track(x.Narrow(axis, r.IntN(x.Dim(axis)-span+1), span)).Step(axis, step)); r.IntN(4) == 0 {
			x = s.Track(x.Flip(axis))
		}
	}
	first := r.IntN(2)
	return s.Track(x.Permute(first, 1-first))
}

// randomProgram returns a function of three matrices, which takes the same steps each time that it is called.
// It reads and writes views of its arguments and of its own results, and returns two.
func randomProgram(seed uint64, constant *tensor.Tensor) func(*tensor.Scope, tensors) tensors {
	return func(s *tensor.Scope, args tensors) tensors {
		r, pool := rand.New(rand.NewPCG(seed, 1)), append(tensors{}, args...)
		pick := func(n int) *tensor.Tensor {
			for {
				if x := pool[len(pool)-1-r.IntN(1+r.IntN(len(pool)))]; x.Dim(0) >= n { // mostly the latest, to make chains
					return window(r, s, x, n)
				}
			}
		}
		for n, steps := side, 2+r.IntN(20); steps > 0 && s.Err() == nil; steps-- {
			if r.IntN(6) == 0 {
				n = 1 + r.IntN(side)
			}
			a, b := pick(n), pick(n)
			switch r.IntN(8) {
			case 0:
				b = s.Track(b.Select(r.IntN(2), r.IntN(n)))
			case 1:
				b = window(r, s, constant, n)
			case 2:
				b = tensor.ScalarOf(a.DType(), 3)
			}
			var into ops.Option
			if r.IntN(3) == 0 {
				into = ops.Into(pick(n))
			}
			var y *tensor.Tensor
			switch r.IntN(12) {
			case 0, 1:
				y = s.Track(ops.Add(a, b, into))
			case 2, 3:
				y = s.Track(ops.Sub(a, b, into))
			case 4:
				y = s.Track(ops.Mul(a, b, into))
			case 5:
				y = s.Track(ops.Neg(a, into))
			case 6:
				y = s.Track(ops.Where(s.Track(ops.Less(a, b)), b, pick(n), into))
			case 7:
				y = s.Track(ops.Cast(s.Track(ops.Cast(a, tensor.I8)), a.DType(), into))
			case 8:
				y = s.Track(ops.Transpose(a, into))
			case 9:
				y = s.Track(ops.Maximum(a, s.Track(ops.Min(pick(n), ops.Axes(1), ops.KeepDims())), into))
			case 10:
				y = s.Track(plan.Zeros(a, a.DType(), n, n))
			case 11:
				y = s.Track(s.Track(a.To(device.Host())).To(a.Device()))
				y = s.Track(ops.Copy(y, into))
			}
			pool = append(pool, y)
		}
		return tensors{pool[len(pool)-1], pick(1)}
	}
}

// randomArguments returns views of three matrices, which for most seeds are dense and apart, and the matrices.
func randomArguments(seed uint64, s *tensor.Scope, d *device.Device) (args, wholes tensors) {
	r := rand.New(rand.NewPCG(seed, 2))
	size := side * (1 + r.IntN(2))
	for i := range 3 {
		wholes = append(wholes, s.Track(s.Track(ops.Add(check.Iota[int32](size, size), tensor.Scalar(int32(100*i)))).To(d)))
	}
	for _, whole := range wholes {
		if r.IntN(4) == 0 {
			whole = wholes[0]
		}
		args = append(args, window(r, s, whole, side))
	}
	return args, wholes
}

func TestRandomProgramsGiveTheEagerResults(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		stream, count := check.Must(d.NewStream()), *programs
		defer func() { check.OK(t, stream.Close()) }()
		if d != device.Host() {
			count /= 10
		}
		spec := check.Must(tensor.Spec(d, tensor.I32, side, side))
		for seed := range uint64(count) {
			constant := check.Must(check.Iota[int32](side, side).To([]*device.Device{d, device.Host()}[seed%2]))
			fn := scoped(randomProgram(seed, constant))
			p := check.Must(plan.New(fn, spec, spec, spec))
			for trial := range uint64(6) {
				compareWithEager(t, d, fn, p, seed*6+trial/2, []ops.Option{{}, {}, ops.On(stream)}[trial%3])
			}
			check.OK(t, p.Close())
		}
	})
}

func compareWithEager(t *testing.T, d *device.Device, fn plan.Func, p *plan.Plan, seed uint64, option ops.Option) {
	t.Helper()
	var s tensor.Scope
	defer s.Close()
	args, got := randomArguments(seed, &s, d)
	eagerArgs, want := randomArguments(seed, &s, d)
	var eager tensors
	for _, result := range check.Must(fn(eagerArgs)) {
		eager = append(eager, s.Track(ops.Copy(result)))
	}
	var into ops.Option
	if seed%2 == 1 { // the first result goes to a view of memory that an argument has
		dst := window(rand.New(rand.NewPCG(seed, 3)), &s, got[1], eager[0].Dim(0))
		s.Track(ops.Copy(eager[0], ops.Into(window(rand.New(rand.NewPCG(seed, 3)), &s, want[1], eager[0].Dim(0)))))
		into = ops.Into(dst, s.Track(tensor.ZerosOn(d, tensor.I32, 1, 1)))
	}
	got, want = append(got, s.TrackAll(p.Run(args, into, option))...), append(want, eager...)
	check.OK(t, s.Err())
	for i := range want {
		if !bytes.Equal(check.Must(got[i].Bytes()), check.Must(want[i].Bytes())) {
			t.Fatalf("with arguments %d, tensor %d is\n%v\nwant\n%v\nfrom %v", seed, i, got[i], want[i], p)
		}
	}
}
