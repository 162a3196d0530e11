package gpustream

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/device/driver"
)

// An event stands for the driver's, which behind a hold exists only once the backlog has reached it.
type event struct {
	recorded chan struct{} // closed when native and err are set; nil if they were from the start
	native   driver.Event  // nil if recording failed
	err      error         // of recording, or of earlier work in the backlog

	borrowers atomic.Int32 // steps in backlogs that need native; the last to finish after Free frees it
}

// Events are recycled, here and in the drivers, so that a staged upload allocates nothing.
var spareEvents = sync.Pool{New: func() any { return new(event) }}

// Record implements [driver.Stream].
func (s *Stream) Record() (driver.Event, error) {
	if !s.backlog.active.Load() {
		native, err := s.native.Record()
		if err != nil {
			return nil, err
		}
		e := spareEvents.Get().(*event)
		*e = event{native: native, err: s.backlog.peekError()}
		return e, nil
	}
	e := &event{recorded: make(chan struct{})}
	s.addBorrowing(e, func() error {
		defer close(e.recorded)
		e.native, e.err = s.native.Record()
		e.err = cmp.Or(e.err, s.backlog.peekError())
		return nil
	})
	return e, nil
}

// Wait implements [driver.Stream].
func (s *Stream) Wait(awaited driver.Event) error {
	e := awaited.(*event)
	if s.adopted || e.isRecorded() && !s.backlog.active.Load() {
		return s.waitNatively(e)
	}
	s.addBorrowing(e, func() error { return s.waitNatively(e) })
	return nil
}

func (s *Stream) waitNatively(e *event) error {
	if err := e.awaitNative(); err != nil {
		return err
	}
	return s.native.Wait(e.native)
}

// addBorrowing adds a step to the backlog, and keeps e from being freed until it has run.
func (s *Stream) addBorrowing(e *event, step func() error) {
	e.borrowers.Add(1)
	s.backlog.add(func() error { return errors.Join(step(), e.Free()) })
}

func (e *event) isRecorded() bool {
	select {
	case <-e.recorded:
		return true
	default:
		return e.recorded == nil
	}
}

// awaitNative waits until the driver's event exists, or returns why it never will.
func (e *event) awaitNative() error {
	if e.recorded != nil {
		<-e.recorded
	}
	if e.native == nil {
		return e.err
	}
	return nil
}

func (e *event) Done() (bool, error) {
	if !e.isRecorded() {
		return false, nil
	}
	if err := e.awaitNative(); err != nil {
		return false, err
	}
	return e.native.Done()
}

func (e *event) Sync() error {
	if err := e.awaitNative(); err != nil {
		return err
	}
	return cmp.Or(e.native.Sync(), e.err)
}

func (e *event) Since(start driver.Event) (time.Duration, error) {
	from := start.(*event)
	if err := cmp.Or(from.awaitNative(), e.awaitNative()); err != nil {
		return 0, err
	}
	return e.native.Since(from.native)
}

func (e *event) Free() error {
	if e.borrowers.Add(-1) >= 0 || e.native == nil {
		return nil
	}
	defer spareEvents.Put(e)
	return e.native.Free()
}
