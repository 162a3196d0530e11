package machine

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// An Event is a point in a stream's work. The collector frees it.
type Event struct {
	_ [0]func() // not comparable, so that the public type may gain any field

	stream *Stream
	epoch  uint64
	driver driver.Event

	tracked     *driver.Event // its key in the device's events; nil on the host
	cleanup     runtime.Cleanup
	otherOwners atomic.Int32
}

// Stream returns the stream that e was recorded on.
func (e *Event) Stream() *Stream { return e.stream }

// Record returns an event that happens when the work queued so far has finished.
func (s *Stream) Record() (*Event, error) {
	if err := s.Enter(); err != nil {
		return nil, err
	}
	defer s.Leave()
	epoch := s.epoch.Add(1)
	drv, err := s.work.Record()
	if err != nil {
		return nil, s.device.wrap("record an event", err)
	}
	e := &Event{stream: s, epoch: epoch, driver: drv}
	if d := s.device; !d.IsHost() {
		d.events.Store(&drv, nil)
		e.tracked, e.cleanup = &drv, runtime.AddCleanup(e, d.freeEvent, &drv)
	}
	return e, nil
}

func (d *Device) freeEvent(drv *driver.Event) {
	_ = d.whileOpen("free an event", func() error {
		d.events.Delete(drv)
		return (*drv).Free()
	})
}

// freeEvents frees, as d closes, the events that the collector has not. Each would keep the driver's context alive.
func (d *Device) freeEvents() (err error) {
	for drv := range d.events.Range {
		err = errors.Join(err, (*drv.(*driver.Event)).Free())
	}
	d.events.Clear()
	return d.wrap("free an event", err)
}

// whileOpen calls into the driver, unless the device has been closed.
func (d *Device) whileOpen(action string, call func() error) error {
	if d.stream.Enter() != nil {
		return d.errClosed()
	}
	defer d.stream.Leave()
	return d.wrap(action, call())
}

// Wait holds back later work on s until e has happened. For another device's event, the caller waits.
func (s *Stream) Wait(e *Event) error {
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	if e.stream.device != s.device {
		return e.Sync()
	}
	defer runtime.KeepAlive(e)
	if err := s.work.Wait(e.driver); err != nil {
		return s.device.wrap("wait for an event", err)
	}
	if !s.inline && !e.stream.inline {
		s.noteWaited(e.stream, e.epoch)
	}
	return nil
}

// Sync waits until e has happened.
func (e *Event) Sync() error {
	if err := e.Await(); err != nil {
		return err
	}
	waited()
	_ = e.stream.finishUnlessFailed(e.epoch) // a failure is for the stream's Sync to report
	return nil
}

// Done reports whether e has happened.
func (e *Event) Done() (done bool, err error) {
	defer runtime.KeepAlive(e)
	err = e.stream.device.whileOpen("query an event", func() (err error) {
		done, err = e.driver.Done()
		return err
	})
	return done, err
}

// Since waits for both events and returns the time between them.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if e.stream.device != start.stream.device {
		return 0, errs.Argumentf("device: events of %s and %s share no clock", start.stream.device, e.stream.device)
	}
	if err := start.Sync(); err != nil {
		return 0, err
	}
	if err := e.Sync(); err != nil {
		return 0, err
	}
	return e.Elapsed(start)
}
