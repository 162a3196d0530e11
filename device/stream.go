package device

import (
	"time"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
)

var (
	errNilStream = errs.Argumentf("device: the stream is nil")
	errNilEvent  = errs.Argumentf("device: the event is nil")
)

// A Stream runs work in order on one device, while the caller carries on.
//
// Streams may share tensors freely. Tenon remembers which streams use each piece of memory and
// inserts the waits, so results are as if all work ran in the order in which it was queued.
type Stream machine.Stream

func (s *Stream) inner() *machine.Stream { return (*machine.Stream)(s) }

func (s *Stream) isNil() bool { return s == nil || s.inner().Device() == nil }

// Device returns the device that s runs on.
func (s *Stream) Device() *Device {
	if s.isNil() {
		return nil
	}
	return (*Device)(s.inner().Device())
}

// Sync waits until the work queued so far has finished.
// It reports, once, any failure in that work and any bad data that a deferred call met.
func (s *Stream) Sync() error {
	if s.isNil() {
		return errNilStream
	}
	return s.inner().Sync()
}

// Close syncs s and frees it. Tensors that it made stay valid.
// Closing it again does nothing; closing a default stream is an error.
func (s *Stream) Close() error {
	if s.isNil() {
		return errNilStream
	}
	return s.inner().Close()
}

// Record returns an event that happens when the work queued so far has finished.
func (s *Stream) Record() (*Event, error) {
	if s.isNil() {
		return nil, errNilStream
	}
	e, err := s.inner().Record()
	return (*Event)(e), err
}

// Wait holds back the work queued from now on until e has happened. Tensors never need it.
// If e is another device's, Wait itself blocks.
func (s *Stream) Wait(e *Event) error {
	switch {
	case s.isNil():
		return errNilStream
	case e.isNil():
		return errNilEvent
	}
	return s.inner().Wait(e.inner())
}

// Callback queues fn, which runs on the host after the work queued so far and before any queued later.
// The stream is blocked meanwhile, so fn must not wait for it: it must not run ops or read tensors,
// but can signal a goroutine that does. A panic or runtime.Goexit in fn becomes an error of the next Sync.
// On the host's default stream, Callback simply calls fn.
func (s *Stream) Callback(fn func()) error {
	switch {
	case s.isNil():
		return errNilStream
	case fn == nil:
		return errs.Argumentf("device: the callback is nil")
	}
	return s.inner().Callback(fn)
}

// An Event is a point in a stream's work. It needs no closing.
type Event machine.Event

func (e *Event) inner() *machine.Event { return (*machine.Event)(e) }

func (e *Event) isNil() bool { return e == nil || e.inner().Stream() == nil }

// Done reports whether e has happened, without waiting.
func (e *Event) Done() (bool, error) {
	if e.isNil() {
		return false, errNilEvent
	}
	return e.inner().Done()
}

// Sync waits until e has happened.
func (e *Event) Sync() error {
	if e.isNil() {
		return errNilEvent
	}
	return e.inner().Sync()
}

// Since waits for both events, which are of one device, and returns the time from start to e by its clock.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if e.isNil() || start.isNil() {
		return 0, errNilEvent
	}
	return e.inner().Since(start.inner())
}
