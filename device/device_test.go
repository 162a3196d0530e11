package device_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A stub is a platform that cannot be counted, or whose only device is of some kind and may not open.
type stub struct {
	countErr, openErr error
	kind              driver.Kind
}

func (s stub) Count() (int, error)               { return 1, s.countErr }
func (s stub) Describe(int) (driver.Info, error) { return driver.Info{Kind: s.kind}, nil }
func (s stub) Open(int) (driver.Device, error)   { return new(fake.Device), s.openErr }

func init() {
	device.Register("absent", stub{countErr: errors.New("no driver is installed")})
	device.Register("acpu", stub{kind: driver.CPU})
	device.Register("brokengpu", stub{kind: driver.GPU, openErr: errors.New("the driver is too old")})
	device.Register("gpu", stub{kind: driver.GPU})
}

func TestOpenGivesOneDeviceForEachName(t *testing.T) {
	check.Equal(t, "cpu", check.Must(device.Open("cpu")), device.Host())
	first := check.Must(device.Open("fake:0"))
	check.Equal(t, "a platform alone", check.Must(device.Open("fake")), first)
	check.Equal(t, "the second", check.Must(device.Open("fake:1")).Info().Name, "fake:1")
	check.Equal(t, "the default stream's device", first.Stream().Device(), first)
}

func TestOpenErrorsListWhatExists(t *testing.T) {
	for name, cause := range map[string]string{
		"fake:2":    "has 2 device(s)",
		"fake:-1":   "want a name such as",
		"fake:x":    "want a name such as",
		"":          "want a name such as",
		"cpu:1":     "only cpu device",
		"tpu":       "not linked",
		"cuda:0":    `import _ "github.com/tenon/tenon/ops/cuda"`,
		"absent":    "no driver is installed",
		"brokengpu": "too old",
	} {
		check.Fails(t, check.ErrOf(device.Open(name)), device.ErrUnavailable, cause, "cpu, ", "fake:0, fake:1")
	}
}

func TestListSaysWhyAPlatformHasNoDevice(t *testing.T) {
	infos, err := device.List()
	check.Fails(t, err, device.ErrUnavailable, "absent: no driver is installed")
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	check.Equal(t, "the names", fmt.Sprint(names), "[cpu acpu:0 bare:0 bare:1 brokengpu:0 fake:0 fake:1 gpu:0]")
	check.Equal(t, "the host's kind", infos[0].Kind, driver.CPU)
}

func TestBestIsTheFirstGPUThatOpens(t *testing.T) {
	check.Equal(t, "the best device", device.Best().Name(), "gpu:0")
}

func TestRegisterPanicsOnABadName(t *testing.T) {
	for _, name := range []string{"", "cpu", "a:b", "fake"} {
		func() {
			defer func() { check.Contains(t, fmt.Sprint(recover()), fmt.Sprintf("%q", name)) }()
			device.Register(name, stub{})
		}()
	}
}

func TestClosingAnAdoptedDevice(t *testing.T) {
	d, drv := fake.New(t, fake.Full)
	check.Equal(t, "the device by name", check.Must(device.Open(d.Name())), d)
	s := check.Must(d.NewStream())
	x := check.Must(check.Iota[int8](4).ToStream(s))
	check.Must(d.AllocPinned(100))
	check.OK(t, d.Close())
	check.Equal(t, "the memory held", drv.Held(), 0)
	for _, err := range []error{s.Sync(), check.ErrOf(x.Bytes()), check.ErrOf(d.NewStream()), check.ErrOf(tensor.ZerosOn(d, tensor.I8, 4))} {
		check.Fails(t, err, device.ErrClosed)
	}
	x.Release()
	check.Fails(t, check.ErrOf(device.Open(d.Name())), device.ErrUnavailable)
	check.Fails(t, device.Host().Close(), tensor.ErrArgument, "only adopted")
}

func TestNilAndZeroValues(t *testing.T) {
	refused(t, nil, nil, nil, nil)
	refused(t, new(device.Device), new(device.Stream), new(device.Event), new(device.Pinned))
}

func refused(t *testing.T, d *device.Device, s *device.Stream, e *device.Event, p *device.Pinned) {
	host, x := device.Host().Stream(), tensor.Scalar[int8](0)
	all := []error{
		check.ErrOf(d.NewStream()), d.Trim(), d.SetMemoryLimit(1), d.Close(), check.ErrOf(d.AllocPinned(1)),
		s.Sync(), s.Close(), check.ErrOf(s.Record()), s.Wait(e), s.Callback(func() {}), host.Wait(e), host.Callback(nil),
		e.Sync(), check.ErrOf(e.Done()), check.ErrOf(check.Must(host.Record()).Since(e)),
		check.ErrOf(tensor.ZerosOn(d, tensor.I8)), check.ErrOf(tensor.Spec(d, tensor.I8)),
		check.ErrOf(x.To(d)), check.ErrOf(x.ToStream(s)), check.ErrOf(x.Storage(s)), check.ErrOf(ops.Copy(x, ops.On(s))),
	}
	for _, err := range all {
		check.Fails(t, err, tensor.ErrArgument, "nil")
	}
	check.Equal(t, "the name", d.Info().Name, "")
	check.Equal(t, "the accounts", d.Stats(), device.Stats{})
	check.Equal(t, "the pinned bytes", len(p.Bytes()), 0)
	check.OK(t, p.Close())
}
