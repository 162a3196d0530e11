package dispatch_test

import (
	"reflect"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

func TestAKernelWithNoRunIsPreparedForEachCall(t *testing.T) {
	w, prepared := newWorld(), 0
	dispatch.RegisterIn(w.Registry, shift, kernel{
		Name: "prepared", Platform: "cpu",
		Prepare: func(_ *dispatch.Call, p *shiftParams) (func(*dispatch.Call) error, error) {
			prepared++
			return func(c *dispatch.Call) error {
				bytesOf(c.Output(0))[0] = bytesOf(c.Input(0))[0] + byte(p.By)
				return nil
			}, nil
		},
	})
	for by := range 3 {
		check.Values(t, check.Must(w.shift(tensor.Scalar[int8](5), nil, dispatch.Attribute("by", by))), int8(5+by))
	}
	check.Equal(t, "the preparations", prepared, 3)
}

func TestDeclaredScratchIsAllocatedFirst(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	w, started := newWorld(), 0
	dispatch.RegisterIn(w.Registry, shift, kernel{
		Name: "scratch", Platform: "fake",
		Scratch: func(c *dispatch.Call, _ *shiftParams) int { return 256 + c.Input(0).Len() },
		Run: func(c *dispatch.Call, _ *shiftParams) error {
			started++
			a, b := check.Must(c.Scratch(tensor.I8, 3)), check.Must(c.Scratch(tensor.F32, c.Input(0).Len()/4))
			check.Equal(t, "the second buffer", b.Buffer(), a.Buffer())
			check.Equal(t, "the second offset", b.Offset(), 64)
			if more := check.Must(c.Scratch(tensor.I8, 1)); more.Buffer() == a.Buffer() {
				t.Error("scratch past the declared size overlaps the rest")
			}
			return nil
		},
	})
	x := check.Must(tensor.ZerosOn(d, tensor.I8, 4096))
	check.Contains(t, check.Must(w.explain(x)).String(), "scratch: 4352 bytes")
	y := check.Must(w.shift(x, nil))
	check.OK(t, d.Trim())
	check.OK(t, d.SetMemoryLimit(d.Stats().InUse))
	check.Fails(t, check.ErrOf(w.shift(x, nil, dispatch.Into(y))), device.ErrOutOfMemory)
	check.Equal(t, "the times that the kernel started", started, 1)
}

func TestAKernelsTypesDoNotConvertToACallers(t *testing.T) {
	for _, pair := range [][2]any{{(*dispatch.Operand)(nil), (*tensor.Tensor)(nil)}, {(*dispatch.Check)(nil), (*dispatch.Call)(nil)}} {
		if a, b := reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1]); a.ConvertibleTo(b) {
			t.Errorf("%v converts to %v", a, b)
		}
	}
}
