package profile_test

import (
	"io"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/profile"
)

// BenchmarkCall shows what profiling adds to a call.
func BenchmarkCall(b *testing.B) {
	x, y := check.Iota[float32](16), check.Iota[float32](16)
	add := func(b *testing.B) {
		for b.Loop() {
			check.Must(ops.Add(x, x, ops.Into(y)))
		}
	}
	profiled := func(trace io.Writer) func(*testing.B) {
		return func(b *testing.B) {
			p := profile.Start(trace)
			add(b)
			check.Must(p.Stop())
		}
	}
	b.Run("off", add)
	b.Run("summary", profiled(nil))
	b.Run("trace", profiled(io.Discard))
}
