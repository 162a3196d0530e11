package plan_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestBitcastsOfArgumentsTemporariesAndResults(t *testing.T) {
	body := func(s *tensor.Scope, args tensors) tensors {
		words, pairs := s.Track(args[0].Bitcast(tensor.I32)), s.Track(args[0].Bitcast(tensor.I16))
		first := s.Track(ops.Not(args[0])) // so that the next temporary is not at the start of the workspace
		bytes := s.Track(ops.And(args[0], tensor.Scalar[uint8](31)))
		weights := s.Track(ops.Cast(s.Track(bytes.Bitcast(tensor.Q8_0)), tensor.F32))
		s.Track(ops.ShiftRight(words, tensor.Scalar[int32](3), ops.Into(words)))
		sums := s.Track(ops.Add(s.Track(first.Bitcast(tensor.I16)), pairs))
		return tensors{s.Track(sums.Bitcast(tensor.U8)), weights}
	}
	gputest.On(t, []string{"cpu", "cuda"}, func(t *testing.T, d *device.Device) {
		p := newPlan(t, body, check.Must(check.Iota[uint8](2, 68).To(d)))
		for name, argument := range map[string]func() *tensor.Tensor{
			"dense": func() *tensor.Tensor { return check.Must(check.Iota[uint8](2, 68).To(d)) },
			"at an odd byte": func() *tensor.Tensor {
				return check.Must(check.Must(check.Must(check.Iota[uint8](137).To(d)).Narrow(0, 1, 136)).Reshape(2, 68))
			},
			"transposed": func() *tensor.Tensor { return check.Must(check.Must(check.Iota[uint8](68, 2).To(d)).Permute(1, 0)) },
		} {
			x, dense := argument(), check.Must(ops.Copy(argument()))
			got, want := append(check.Must(p.Run(tensors{x})), x), append(check.Must(scoped(body)(tensors{dense})), dense)
			for i := range got {
				check.Equal(t, fmt.Sprint(name, ": tensor ", i), string(check.Must(got[i].Bytes())), string(check.Must(want[i].Bytes())))
			}
		}
	})
}
