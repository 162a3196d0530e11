package dispatch_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

// A launchLog is a device whose functions are their own source and name, and whose streams describe the latest launch.
type launchLog struct {
	driver.Device
	loads int
	quiet bool
	last  string
}

type text string

func (p text) Function(name string) (driver.Function, error) { return p + text(" "+name), nil }
func (text) MaxGroupSize() int                               { return 1 }

func (l *launchLog) Close() error { return nil }

func (l *launchLog) Load(src driver.Source) (driver.Program, error) {
	l.loads++
	return text(src.OpenCL + src.Options), nil
}

func (l *launchLog) NewStream() (driver.Stream, error) {
	s, err := l.Device.NewStream()
	return loggedStream{s, l}, err
}

type loggedStream struct {
	driver.Stream
	log *launchLog
}

func (s loggedStream) Launch(f driver.Function, _ driver.Grid, args []driver.Arg) error {
	if s.log.quiet {
		return nil
	}
	s.log.last = fmt.Sprint(f)
	for _, arg := range args {
		s.log.last += fmt.Sprintf(" %t:%x", arg.Memory != nil, arg.Value)
	}
	return nil
}

type launchParams struct{ kernel func(*dispatch.Call) }

var launchOp = dispatch.Define(dispatch.Definition[launchParams]{
	Name: "Launch", Types: dispatch.Types{"T": tensor.AllTypes},
	Inputs: []dispatch.Argument{{Name: "x", Type: "T"}, {Name: "scalar", Type: "T"}}, Outputs: []dispatch.Argument{{Name: "y", Type: "T"}},
	Check: func(c *dispatch.Check, _ *launchParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func init() {
	dispatch.Register(launchOp, dispatch.Kernel[launchParams]{
		Name: "launch", Platform: "logged", HostMemory: []string{"scalar"},
		Run: func(c *dispatch.Call, p *launchParams) error {
			p.kernel(c)
			return nil
		},
	})
}

// inKernel calls f within a kernel whose inputs are a vector on the device and the int32 7 on the host.
func inKernel(t testing.TB, f func(*dispatch.Call, *launchLog)) {
	inner, _ := fake.New(t, "fake")
	log := &launchLog{Device: inner.Driver()}
	d := check.Must(device.Adopt("logged", log))
	r := launchOp.NewRequest()
	r.Params.kernel = func(c *dispatch.Call) { f(c, log) }
	r.Input(check.Must(tensor.Vector([]int32{1, 2}).To(d)))
	r.Input(tensor.Scalar[int32](7))
	check.OK(t, errors.Join(check.ErrOf(r.Run(nil)), d.Close()))
}

var program = driver.Source{OpenCL: "source"}

type pair struct{ a, b uint16 }

func TestLaunchPassesEachKindOfArgument(t *testing.T) {
	type mode int16
	inKernel(t, func(c *dispatch.Call, log *launchLog) {
		check.OK(t, c.Launch(program, "f", driver.Grid{}, c.Input(0), (*dispatch.Operand)(nil), c.FaultFlag(), c.Input(1),
			true, int8(-1), uint16(2), float32(1), int64(3), complex64(1i), mode(4), pair{5, 6}, [3]uint8{7, 8, 9}, [600]uint8{}))
		want := "source f true: false: false: false:07000000 false:01 false:ff false:0200 false:0000803f false:0300000000000000 " +
			"false:000000000000803f false:0400 false:05000600 false:070809 false:" + strings.Repeat("00", 600)
		if log.last != want {
			t.Errorf("launched %s, want %s", log.last, want)
		}
		for _, bad := range []any{nil, 1, "a", []int32{1}, new(int32), struct{}{}, struct{ p *int32 }{}, [1]uintptr{}} {
			if err := c.Launch(program, "f", driver.Grid{}, bad); !errors.Is(err, tensor.ErrArgument) {
				t.Errorf("a %T gives %v, want ErrArgument", bad, err)
			}
		}
	})
}

func TestLaunchLoadsEachSourceOnce(t *testing.T) {
	inKernel(t, func(c *dispatch.Call, log *launchLog) {
		sources := []driver.Source{program, {OpenCL: program.OpenCL[:3]}, {OpenCL: "SOURCE"}, {OpenCL: program.OpenCL, Options: "-DX"}}
		for round := range 20 {
			for _, source := range sources {
				if round%2 == 1 {
					source.OpenCL = strings.Clone(source.OpenCL)
				}
				for _, name := range []string{"f", "g"} {
					check.OK(t, c.Launch(source, name, driver.Grid{}))
					check.Contains(t, log.last, source.OpenCL+source.Options+" "+name)
				}
			}
		}
		if log.loads != len(sources) {
			t.Errorf("%d sources took %d loads", len(sources), log.loads)
		}
	})
}

func TestLaunchAllocatesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which runs the short tests, makes sync.Pool drop things")
	}
	inKernel(t, func(c *dispatch.Call, log *launchLog) {
		log.quiet = true
		n := int64(1000)
		if count := testing.AllocsPerRun(100, func() {
			n++
			check.OK(t, c.Launch(program, "f", driver.Grid{}, c.Input(0), c.Input(1), n, float32(n), pair{uint16(n), 1}, [2]int64{n}))
		}); count > 0 {
			t.Errorf("%v allocations", count)
		}
	})
}

func BenchmarkLaunch(b *testing.B) {
	inKernel(b, func(c *dispatch.Call, log *launchLog) {
		log.quiet = true
		source, x := driver.Source{OpenCL: strings.Repeat("x", 16<<10)}, c.Input(0)
		for n := int64(0); b.Loop(); n++ {
			_ = c.Launch(source, "f", driver.Grid{}, x, n, x, n, n, float32(n))
		}
	})
}
