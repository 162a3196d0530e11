package dispatch_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

type kernel = dispatch.Kernel[shiftParams]

func TestPriorityThenNameWhateverTheOrder(t *testing.T) {
	x := tensor.Vector([]int8{1})
	for _, w := range []*world{
		newWorld().on("cpu", "low", 1).on("cpu", "b", 2).on("cpu", "a", 2),
		newWorld().on("cpu", "a", 2).on("cpu", "b", 2).on("cpu", "low", 1),
	} {
		check.Values[int8](t, check.Must(w.shift(x, nil)), 2)
		check.Must(w.shift(x, nil, dispatch.UseKernel("b"), dispatch.UseKernel("low")))
		check.Must(w.on("cpu", "late", 3).shift(x, nil))
		check.Equal(t, "the kernels", fmt.Sprint(w.ran), "[a low late]")
	}
}

func TestExplainSaysWhyEachKernelLost(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	w := newWorld().on("fake", "winner", 5).on("fake", "younger", 5).on("fake", "weaker", 4).on("cpu", "host", 9).
		add(kernel{Name: "fancy", Platform: "fake", Priority: 9, Features: []string{"fp64", "warp"}}).
		add(kernel{Name: "unsigned", Platform: "fake", Priority: 8, Types: dispatch.Types{"T": tensor.SetOf(tensor.U8)}}).
		add(kernel{Name: "picky", Platform: "fake", Priority: 7, Accepts: func(c *dispatch.Call, p *shiftParams) error {
			return fmt.Errorf("%d elements by %d", c.Output(0).Len(), p.By)
		}}).
		add(kernel{Name: "mover", Platform: "fake", Priority: 6, HostMemory: []string{"y"}})
	spec := check.Must(check.Must(tensor.Spec(d, tensor.I8, 2, 3)).Permute(1, 0))
	check.Equal(t, "the report", check.Must(w.explain(spec)).String(), fmt.Sprintf(`TestShift on %[1]v: kernel winner
  output int8[3 2]
  fancy (fake, priority 9): needs warp, which %[1]v lacks
  unsigned (fake, priority 8): takes T in uint8, not int8
  picky (fake, priority 7): declines: 6 elements by 1
  mover (fake, priority 6): would move 6 bytes, against 0
  winner (fake, priority 5): wins, moving 0 bytes
  younger (fake, priority 5): ties with winner, which is first by name
  weaker (fake, priority 4): has a lower priority than winner
  copy: x is a strided view, and the kernel takes only dense operands (6 bytes)`, d))
	check.Equal(t, "the counts", w.Counts(), dispatch.Counters{})
	check.Equal(t, "the kernels run", len(w.ran), 0)

	check.Must(w.shift(vectorOn(d, 1), nil))
	check.Equal(t, "the kernel", w.last(), "winner")
	check.Fails(t, check.ErrOf(w.shift(spec, nil)), tensor.ErrArgument, "x is from tensor.Spec")
}

func TestAMissingKernelListsTheCandidates(t *testing.T) {
	w := newWorld().add(kernel{Name: "never", Platform: "cpu", Accepts: func(*dispatch.Call, *shiftParams) error { return errors.New("no") }})
	x := tensor.Vector([]int8{1})
	check.Fails(t, check.ErrOf(w.shift(x, nil)), dispatch.ErrNoKernel, "TestShift", "T=int8", "never (cpu, priority 0): declines: no")
	check.Fails(t, check.ErrOf(w.shift(x, nil, dispatch.UseKernel("typo"))), dispatch.ErrNoKernel, `"typo"`, "never")
	report, err := w.explain(x)
	check.Fails(t, err, dispatch.ErrNoKernel)
	check.Contains(t, report.String(), "no kernel", "declines: no")
	empty := tensor.Vector([]int8{})
	check.Shape(t, check.Must(w.shift(empty, nil, dispatch.UseKernel("never"))), 0)
	check.Fails(t, check.ErrOf(w.shift(empty, nil, dispatch.UseKernel("typo"))), dispatch.ErrNoKernel, `"typo"`)
}

func TestWhereACallRuns(t *testing.T) {
	a, _ := fake.New(t, fake.Full)
	b, _ := fake.New(t, fake.Full)
	host, first := device.Host(), check.Must(device.Open("fake"))
	w := newWorld().on("cpu", "host", 0).on("fake", "device", 0)
	for name, c := range map[string]struct {
		x, extra *device.Device
		opts     []dispatch.Option
		want     *device.Device
	}{
		"with its inputs":          {a, a, nil, a},
		"with the device input":    {host, a, nil, a},
		"On":                       {a, b, []dispatch.Option{dispatch.On(host.Stream())}, host},
		"the last On":              {a, b, []dispatch.Option{dispatch.On(nil), dispatch.On(b.Stream())}, b},
		"Into before Prefer":       {a, a, []dispatch.Option{dispatch.Prefer("cpu"), dispatch.Into(vectorOn(b, 0))}, b},
		"the first that is there":  {host, host, []dispatch.Option{dispatch.Prefer("cuda", "fake:7", "fake", "cpu")}, first},
		"the first with a kernel":  {a, a, []dispatch.Option{dispatch.Prefer("bare", "cpu")}, host},
		"the inputs' own device":   {b, b, []dispatch.Option{dispatch.Prefer("fake")}, b},
		"present, with no kernels": {host, host, []dispatch.Option{dispatch.Prefer("cuda", "bare")}, check.Must(device.Open("bare"))},
	} {
		y := check.Must(w.shift(vectorOn(c.x, 1), vectorOn(c.extra, 10), c.opts...))
		check.Equal(t, name, y.Device(), c.want)
		check.Values[int8](t, y, 12)
	}
	x := vectorOn(a, 1)
	check.Fails(t, check.ErrOf(w.shift(x, vectorOn(b, 1))), tensor.ErrArgument, "x on "+a.Name(), "extra on "+b.Name(), "On or Into")
	check.Fails(t, check.ErrOf(w.shift(x, nil, dispatch.On(b.Stream()), dispatch.Into(x))), tensor.ErrArgument, a.Name(), b.Name())
	check.Fails(t, check.ErrOf(w.shift(x, nil, dispatch.Prefer("fake:one", "cpu"))), tensor.ErrArgument, "fake:0, fake:1")
	err := check.ErrOf(w.shift(x, nil, dispatch.Prefer("cuda")))
	check.Fails(t, err, dispatch.ErrNoKernel, "tenon/ops/cuda")
	check.Fails(t, err, device.ErrUnavailable)
}

func TestKernelsCanBeRegisteredDuringCalls(t *testing.T) {
	r := dispatch.NewRegistry()
	register := func(priority int) {
		dispatch.RegisterIn(r, shift, kernel{
			Name: fmt.Sprint(priority), Platform: "cpu", Priority: priority,
			Run: func(c *dispatch.Call, _ *shiftParams) error {
				dispatch.Data[int8](c.Output(0))[0] = int8(priority)
				return nil
			},
		})
	}
	var all sync.WaitGroup
	for priority := range 50 {
		all.Go(func() {
			register(priority)
			y := check.Must(dispatch.Run(shift.Name(), []*tensor.Tensor{tensor.Scalar[int8](0)}, nil, dispatch.Using(r)))
			if got := check.Must(tensor.Item[int8](y[0])); int(got) < priority {
				t.Errorf("kernel %d ran after %d was registered", got, priority)
			}
		})
	}
	all.Wait()
}
