package machine

import (
	"runtime"
	"sync/atomic"
	"time"
)

// This file has what a profiler needs beyond what users get.

var afterWait atomic.Pointer[func()]

// AfterWait has f, unless it is nil, called whenever a caller has waited for a stream or an event.
func AfterWait(f func()) {
	if f == nil {
		afterWait.Store(nil)
	} else {
		afterWait.Store(&f)
	}
}

func waited() {
	if f := afterWait.Load(); f != nil {
		(*f)()
	}
}

// Serial returns a number that is unique to s.
func (s *Stream) Serial() uint64 { return s.serial }

// Closed reports whether s will never be given more work.
func (s *Stream) Closed() bool { return s.callers.Load()&closedBit != 0 }

// Elapsed is Since for two events of one device that have happened.
func (e *Event) Elapsed(start *Event) (elapsed time.Duration, err error) {
	defer runtime.KeepAlive([2]*Event{e, start})
	err = e.stream.device.whileOpen("time two events", func() (err error) {
		elapsed, err = e.driver.Since(start.driver)
		return err
	})
	return elapsed, err
}

// Await is Sync without the call of AfterWait's function.
func (e *Event) Await() error {
	defer runtime.KeepAlive(e)
	return e.stream.device.whileOpen("wait for an event", e.driver.Sync)
}

// Hold adds an owner to e, and reports whether it still had one. If so, e needs one more Free.
func (e *Event) Hold() bool {
	for {
		others := e.otherOwners.Load()
		if others < 0 || e.otherOwners.CompareAndSwap(others, others+1) {
			return others >= 0
		}
	}
}

// Free gives up e, which may be nil. The last owner returns it to the driver without waiting for the collector.
func (e *Event) Free() {
	if e != nil && e.otherOwners.Add(-1) < 0 && e.tracked != nil {
		e.cleanup.Stop()
		e.stream.device.freeEvent(e.tracked)
	}
}
