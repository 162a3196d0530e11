package main

import (
	"strings"
	"testing"

	"example.com/plugin/bytesum"
	"example.com/plugin/leaky"
	"example.com/plugin/toy"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// everything calls the new op, the overriding kernel and the toy's kernel, and updates its argument.
func everything(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(leaky.ReLU(s.Track(ops.Neg(args[0])), 0.5, ops.Into(args[0])))
	bytes := s.Track(s.Track(ops.Cast(s.Track(ops.Abs(x)), tensor.U8)).To(device.Host()))
	return []*tensor.Tensor{s.Keep(s.Track(ops.Sum(bytes)))}, s.Err()
}

func TestInAPlan(t *testing.T) {
	for _, platform := range []string{"cpu", "opencl", "cuda", toy.Platform} {
		t.Run(platform, func(t *testing.T) {
			var s tensor.Scope
			defer s.Close()
			args := []*tensor.Tensor{s.Track(tensor.Vector([]float32{-8, 16}).To(open(t, platform)))}
			p, err := plan.New(everything, args...)
			if err != nil {
				t.Fatal(err)
			}
			defer p.Close()
			if text := p.String(); !strings.Contains(text, "LeakyReLU") || !strings.Contains(text, bytesum.Kernel) {
				t.Errorf("the plan lacks the op or the kernel:\n%s", text)
			}
			for _, want := range []string{"16", "12", "8"} {
				if sums := s.TrackAll(p.Run(args)); s.Err() != nil || sums[0].String() != want {
					t.Fatalf("the sums are %v, want %s: %v", sums, want, s.Err())
				}
			}
		})
	}
}
