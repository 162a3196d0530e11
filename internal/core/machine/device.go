// Package machine implements package device: the platform registry, the pooling
// allocator, and the ordering of work between streams. It is written once, above the drivers.
// Package device publishes the part that users need; tensor and dispatch use the rest.
package machine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// A Device is the host or an open device.
type Device struct {
	id       int
	name     string
	platform string
	adopted  bool
	driver   driver.Device // nil for the host
	info     func() driver.Info
	stream   *Stream

	pool     pool
	aliases  aliasTable
	staging  staging
	programs programs
	events   sync.Map // a set of the *driver.Event behind users' events

	uploaded, downloaded atomic.Int64

	mu      sync.Mutex
	streams map[*Stream]struct{} // open ones; nil once the device is closed
	flags   []*Buffer            // spare fault flags, all clear
}

var lastDeviceID atomic.Int64

func newDevice(platform, name string, drv driver.Device) (*Device, error) {
	d := &Device{
		id:       int(lastDeviceID.Add(1)),
		name:     name,
		platform: platform,
		driver:   drv,
		info:     sync.OnceValue(drv.Info),
		streams:  map[*Stream]struct{}{},
	}
	d.pool.device = d
	d.staging.init(drv)
	var err error
	if d.stream, err = d.NewStream(); err != nil {
		return nil, errors.Join(err, drv.Close())
	}
	return d, nil
}

// ID returns a small number that is unique to d. The host's is 0.
func (d *Device) ID() int { return d.id }

// Name returns a name such as "cuda:0".
func (d *Device) Name() string { return d.name }

func (d *Device) String() string { return d.name }

// Platform returns a name such as "cuda".
func (d *Device) Platform() string { return d.platform }

// IsHost reports whether d is the host.
func (d *Device) IsHost() bool { return d.id == 0 }

// Info returns facts about d. Callers must not change its Features.
func (d *Device) Info() driver.Info { return d.info() }

// Driver returns the driver's device, or nil for the host.
func (d *Device) Driver() driver.Device { return d.driver }

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return d.stream }

// NewStream returns a stream that runs beside the others.
func (d *Device) NewStream() (*Stream, error) {
	if d.IsHost() {
		queue := new(hostQueue)
		return &Stream{device: d, work: queue, queue: queue, serial: lastStreamSerial.Add(1)}, nil
	}
	return d.addStream(d.driver.NewStream)
}

// AdoptStream makes a Stream of one that the driver made elsewhere.
func (d *Device) AdoptStream(drv driver.Stream) (*Stream, error) {
	if d.IsHost() || drv == nil {
		return nil, errs.Argumentf("device: %s cannot adopt the stream %v", d, drv)
	}
	return d.addStream(func() (driver.Stream, error) { return drv, nil })
}

func (d *Device) addStream(open func() (driver.Stream, error)) (*Stream, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.streams == nil {
		return nil, d.errClosed()
	}
	drv, err := open()
	if err != nil {
		return nil, d.wrap("new stream", err)
	}
	s := &Stream{device: d, work: drv, driver: drv, serial: lastStreamSerial.Add(1)}
	d.streams[s] = struct{}{}
	return s, nil
}

// Drain waits for the work that has been queued on all of d's streams.
func (d *Device) Drain() (err error) {
	d.mu.Lock()
	streams := slices.Collect(maps.Keys(d.streams))
	d.mu.Unlock()
	for _, s := range streams {
		err = errors.Join(err, s.drain())
	}
	return err
}

// Spoil declares that work on d is about to be cut short, which leaves wrong values that any stream may go on to use.
// Every read from d then fails with err, until the stream that does the reading has reported it by Sync.
func (d *Device) Spoil(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for s := range d.streams {
		s.mu.Lock()
		s.spoiled = err
		s.mu.Unlock()
	}
}

// Close frees an adopted device and everything on it.
func (d *Device) Close() error {
	if !d.adopted {
		return errs.Argumentf("device: %s is shared by the whole process, and only adopted devices close", d)
	}
	d.mu.Lock()
	streams := d.streams
	d.streams, d.flags = nil, nil
	d.mu.Unlock()
	if streams == nil {
		return nil
	}
	forget(d)
	var err error
	for s := range streams {
		err = errors.Join(err, s.shut())
	}
	return errors.Join(err, d.freeEvents(), d.pool.close(), d.staging.close(), d.wrap("close", d.driver.Close()))
}

func (d *Device) errClosed() error {
	return errs.Newf(errs.ErrClosed, "%s: the device is closed", d)
}

// wrap says on which device, and in what, a driver's error arose.
func (d *Device) wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", d, action, err)
}
