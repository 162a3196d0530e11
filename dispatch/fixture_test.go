package dispatch_test

import (
	"errors"
	"log/slog"
	"os"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

func TestMain(m *testing.M) {
	if os.Getenv("TENON_VERBOSE") == "" {
		slog.SetLogLoggerLevel(slog.LevelError) // these tests fall back on purpose
	}
	os.Exit(m.Run())
}

type shiftParams struct {
	By int `attr:"by,optional"`
}

// shift adds an amount to each element, and a second input's first element if there is one. It refuses -1 there.
var shift = dispatch.Define(dispatch.Definition[shiftParams]{
	Name:     "TestShift",
	Inputs:   []dispatch.Argument{{Name: "x", Type: "T"}, {Name: "extra", Type: "T", Optional: true}},
	Outputs:  []dispatch.Argument{{Name: "y", Type: "T"}},
	Types:    dispatch.Types{"T": tensor.SetOf(tensor.I8, tensor.U8)},
	Defaults: shiftParams{By: 1},
	Check: func(c *dispatch.Check, _ *shiftParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
	Guard: dispatch.Guard[shiftParams]{
		Input: "extra",
		Fault: "extra is bad",
		Check: func(_ *dispatch.Call, extra *dispatch.Operand, _ *shiftParams) error {
			if data, origin := dispatch.Span[int8](extra); data[origin] == -1 {
				return errors.New("extra starts with -1")
			}
			return nil
		},
	},
})

// A world is a private registry, and a record of the kernels that ran from it.
type world struct {
	*dispatch.Registry
	ran []string
}

func newWorld() *world { return &world{Registry: dispatch.NewRegistry()} }

// add registers k, with a Run that takes dense operands on the host or on a fake device.
func (w *world) add(k dispatch.Kernel[shiftParams]) *world {
	k.Run = func(c *dispatch.Call, p *shiftParams) error {
		w.ran = append(w.ran, k.Name)
		x, extra, y, by := bytesOf(c.Input(0)), bytesOf(c.Input(1)), bytesOf(c.Output(0)), byte(p.By)
		work := func() {
			for i := range y {
				y[i] = x[i] + by + append(extra[:len(extra):len(extra)], 0)[0]
			}
		}
		if c.Stream().Device() == device.Host() {
			work()
			return nil
		}
		fake.Run(c.Stream(), work)
		if len(k.HostMemory) > 0 || k.ScalarsByValue {
			return c.Stream().Sync()
		}
		return nil
	}
	dispatch.RegisterIn(w.Registry, shift, k)
	return w
}

func (w *world) on(platform, name string, priority int) *world {
	return w.add(dispatch.Kernel[shiftParams]{Name: name, Platform: platform, Priority: priority})
}

func bytesOf(o *dispatch.Operand) []byte {
	switch {
	case o == nil:
		return nil
	case o.OnHost():
		return dispatch.Data[byte](o)
	}
	return o.Buffer().Driver().(*fake.Memory).Bytes()[o.Offset():][:o.Len()]
}

func (w *world) shift(x, extra *tensor.Tensor, opts ...dispatch.Option) (*tensor.Tensor, error) {
	r := shift.NewRequest()
	r.Input(x, extra)
	return r.Run(append(opts, dispatch.Using(w.Registry)))
}

func (w *world) explain(x *tensor.Tensor, opts ...dispatch.Option) (*dispatch.Report, error) {
	return dispatch.Explain(shift.Name(), []*tensor.Tensor{x}, nil, append(opts, dispatch.Using(w.Registry))...)
}

func (w *world) last() string { return w.ran[len(w.ran)-1] }

func vectorOn(d *device.Device, values ...int8) *tensor.Tensor {
	return check.Must(tensor.Vector(values).To(d))
}
