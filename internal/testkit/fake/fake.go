// Package fake is a device for tests, in host memory. Its streams really run in the background, and its memory
// starts and ends poisoned, so a missing wait or an early free gives wrong values. It can be told to fail.
//
// Importing it adds two platforms of two devices each. "fake" has every optional interface, and the GPU
// platforms' movement kernels. "bare" has neither, and so falls back for everything.
package fake

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/kernels/gpu"
)

// The platforms' names.
const (
	Full = "fake"
	Bare = "bare"
)

func init() {
	device.Register(Full, platform(Full))
	device.Register(Bare, platform(Bare))
	gpu.RegisterMovement(Full)
}

type platform string

func (platform) Count() (int, error)               { return 2, nil }
func (platform) Describe(int) (driver.Info, error) { return Info(), nil }

func (p platform) Open(int) (driver.Device, error) {
	return (&Device{info: Info()}).as(string(p)), nil
}

// Info returns the facts of a fake device. It is no GPU, so that device.Best ignores it.
func Info() driver.Info {
	return driver.Info{Model: "fake", Kind: driver.Accelerator, Features: []string{"fp64"}, Memory: 1 << 30}
}

// New returns a device of a platform for one test, and its driver. The test fails if closing it leaves anything behind.
func New(t testing.TB, platform string) (*device.Device, *Device) {
	return NewWith(t, platform, Info())
}

// NewWith is New for a device with other facts.
func NewWith(t testing.TB, platform string, info driver.Info) (*device.Device, *Device) {
	t.Helper()
	drv := &Device{info: info}
	return drv.adopt(t, platform, drv.as(platform)), drv
}

func (d *Device) adopt(t testing.TB, platform string, as driver.Device) *device.Device {
	t.Helper()
	adopted, err := device.Adopt(platform, as)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.FailAfter(-1)
		if err := adopted.Close(); err != nil {
			t.Errorf("closing %v: %v", adopted, err)
		}
		if held, handles := d.Held(), d.handles.Load(); held != 0 || handles != 0 {
			t.Errorf("%v still holds %d bytes and %d streams or events after Close", adopted, held, handles)
		}
	})
	return adopted
}

// ErrInjected is the error that FailAfter causes.
var ErrInjected = errors.New("injected failure")

// A Device is the driver's side of a fake device.
type Device struct {
	info    driver.Info
	handles atomic.Int64 // open streams and events

	mu        sync.Mutex
	held      int64
	countdown int // to the request that fails; 0 for none
}

type fullDevice struct{ *Device }

func (d *Device) as(platform string) driver.Device {
	if platform == Bare {
		return d
	}
	return fullDevice{d}
}

// FailAfter lets n requests succeed, and fails the next. A negative n fails none. A request is an allocation,
// a copy, a build, a launch, a new stream, or the recording of an event or a wait for one.
// It reports whether the failure that was set before has happened.
func (d *Device) FailAfter(n int) (happened bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	happened, d.countdown = d.countdown == 0, max(n+1, 0)
	return happened
}

func (d *Device) request() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.countdown > 0 {
		if d.countdown--; d.countdown == 0 {
			return ErrInjected
		}
	}
	return nil
}

// Held returns the bytes allocated and not freed, pinned ones included.
func (d *Device) Held() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held
}

// Info implements driver.Device.
func (d *Device) Info() driver.Info { return d.info }

// Alloc implements driver.Device.
func (d *Device) Alloc(size int) (driver.Memory, error) {
	if err := d.request(); err != nil {
		return nil, err
	}
	if d.Held()+int64(size) > d.info.Memory || d.info.MaxAllocation > 0 && int64(size) > d.info.MaxAllocation {
		return nil, fmt.Errorf("%d bytes: %w", size, driver.ErrOutOfMemory)
	}
	return d.newMemory(size), nil
}

// NewStream implements driver.Device.
func (d *Device) NewStream() (driver.Stream, error) {
	if err := d.request(); err != nil {
		return nil, err
	}
	d.handles.Add(1)
	return &stream{device: d}, nil
}

// Close implements driver.Device.
func (d *Device) Close() error { return nil }

func (d fullDevice) NewStream() (driver.Stream, error) {
	s, err := d.Device.NewStream()
	if err != nil {
		return nil, err
	}
	return fullStream{s.(*stream)}, nil
}

func (d fullDevice) AllocPinned(size int) (driver.Pinned, error) {
	if err := d.request(); err != nil {
		return nil, err
	}
	return d.newMemory(size), nil
}

func (d fullDevice) RegisterHost(data []byte) (func() error, error) {
	if err := d.request(); err != nil {
		return nil, err
	}
	d.hold(len(data))
	return func() error {
		d.hold(-len(data))
		return nil
	}, nil
}

func (d *Device) hold(size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held += int64(size)
}

// Memory is an allocation of a fake device.
type Memory struct {
	device *Device
	data   []byte
	alias  bool
}

const poison = 0xa5

func (d *Device) newMemory(size int) *Memory {
	d.hold(size)
	return &Memory{device: d, data: bytes.Repeat([]byte{poison}, size)}
}

// Bytes returns the content, which only work queued by Run may use.
func (m *Memory) Bytes() []byte { return m.data }

// Alias returns another Memory over the same bytes, whose Free does nothing.
func (m *Memory) Alias() *Memory { return &Memory{m.device, m.data, true} }

// Address implements driver.Addressed.
func (m *Memory) Address() (space, address uint64) {
	return uint64(uintptr(unsafe.Pointer(&m.data[0]))), 0
}

// Free implements driver.Memory.
func (m *Memory) Free() error {
	if m.alias {
		return nil
	}
	m.device.hold(-len(m.data))
	copy(m.data, bytes.Repeat([]byte{poison}, min(len(m.data), 1<<16)))
	return nil
}
