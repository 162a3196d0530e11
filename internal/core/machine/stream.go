package machine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// orderedWork is the part of driver.Stream that the host's streams have too.
type orderedWork interface {
	Record() (driver.Event, error)
	Wait(driver.Event) error
	Sync() error
	Close() error
}

// A Stream runs work in order on one device.
type Stream struct {
	device *Device
	work   orderedWork
	driver driver.Stream // nil on the host
	queue  *hostQueue    // set for a host stream from NewStream
	inline bool          // the host's default stream
	serial uint64

	callers atomic.Int64 // those between Enter and Leave, plus closingBit and closedBit

	// Work is stamped with the current epoch once it has been queued. A sync or an event ends the
	// epoch first, so it covers all the work that bears that stamp or an earlier one.
	epoch    atomic.Uint64 // the current epoch, less 1
	finished atomic.Uint64 // the last epoch that is known to have run

	mu       sync.Mutex
	waited   map[*Stream]uint64 // the last epoch of another stream that this one has waited for
	deferred map[error]*Buffer  // fault flags to read at Sync, and what each means
	fault    error              // bad data found by a deferred call
	failure  error              // queued host work that failed
	spoiled  error              // see Device.Spoil
}

var lastStreamSerial atomic.Uint64

const (
	closingBit = 1 << 61        // no new call may start
	closedBit  = 1 << 62        // and those under way have ended
	forever    = math.MaxUint64 // an epoch that ends only when the stream closes
)

// Device returns the device that s runs on.
func (s *Stream) Device() *Device { return s.device }

// Driver returns the driver's stream, or nil on the host. Use it between Enter and Leave.
func (s *Stream) Driver() driver.Stream { return s.driver }

// Inline reports whether s runs its work in the caller's goroutine.
func (s *Stream) Inline() bool { return s.inline }

// Enter keeps s open until Leave.
func (s *Stream) Enter() error {
	if !s.inline && s.callers.Add(1)&closingBit != 0 {
		s.callers.Add(-1)
		return errs.Newf(errs.ErrClosed, "%s: the stream is closed", s.device)
	}
	return nil
}

// join is Enter for waiting on s. It succeeds while s is closing, since Close may be waiting for the very call
// that waits. If it reports false, all of s's work has finished.
func (s *Stream) join() bool {
	if s.callers.Add(1)&closedBit == 0 {
		return true
	}
	s.callers.Add(-1)
	s.awaitClose()
	return false
}

// Leave follows a successful Enter or join.
func (s *Stream) Leave() {
	if !s.inline {
		s.callers.Add(-1)
	}
}

// Sync waits for the work queued so far. It reports, once, the first fault in that work.
func (s *Stream) Sync() error {
	if s.inline {
		return nil
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	return s.syncAndReport()
}

func (s *Stream) syncAndReport() error {
	epoch := s.epoch.Add(1)
	if err := s.work.Sync(); err != nil {
		return s.device.wrap("sync", err)
	}
	s.finish(epoch)
	waited()
	err := s.readDeferredFlags()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		s.device.aliases.unfinished(nil, 0, math.MaxUint64) // failed work leaves its ranges behind
	}
	err = errors.Join(s.failure, s.spoiled, s.fault, err)
	s.failure, s.spoiled, s.fault = nil, nil, nil
	return err
}

// drain waits for the work queued so far, leaving its faults for Sync to report.
func (s *Stream) drain() error {
	if !s.join() {
		return nil
	}
	defer s.Leave()
	epoch := s.epoch.Add(1)
	if err := s.work.Sync(); err != nil {
		return s.device.wrap("sync", err)
	}
	return s.finishUnlessFailed(epoch)
}

// finishUnlessFailed returns the error of failed work, whose results must not be read, or else finishes an epoch.
func (s *Stream) finishUnlessFailed(epoch uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := cmp.Or(s.failure, s.spoiled)
	if err == nil {
		s.finish(epoch)
	}
	return err
}

func (s *Stream) finish(epoch uint64) {
	for {
		known := s.finished.Load()
		if known >= epoch || s.finished.CompareAndSwap(known, epoch) {
			return
		}
	}
}

// Close syncs s and frees it. Closing it again does nothing.
func (s *Stream) Close() error {
	if s == s.device.stream {
		return errs.Argumentf("%s: the default stream cannot be closed", s.device)
	}
	err := s.shut()
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	delete(s.device.streams, s)
	return err
}

func (s *Stream) shut() error {
	if s.callers.Or(closingBit)&closingBit != 0 {
		s.awaitClose()
		return nil
	}
	pollUntil(func() bool { return s.callers.CompareAndSwap(closingBit, closingBit|closedBit) })
	err := errors.Join(s.syncAndReport(), s.device.wrap("close a stream", s.work.Close()))
	s.finish(forever)
	s.mu.Lock()
	flags := s.deferred
	s.deferred, s.waited = nil, nil
	s.mu.Unlock()
	for _, flag := range flags {
		flag.Release()
	}
	return err
}

func (s *Stream) awaitClose() { pollUntil(func() bool { return s.finished.Load() == forever }) }

// pollUntil serves only calls that race with Close, which spares every other call a lock.
func pollUntil(done func() bool) {
	for !done() {
		time.Sleep(50 * time.Microsecond)
	}
}

// Callback queues fn. Later work waits until it returns.
func (s *Stream) Callback(fn func()) error {
	if s.inline {
		fn()
		return nil
	}
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	task := func() error { fn(); return nil } //nolint:unparam // Queue takes tasks that can fail
	if s.queue != nil {
		pendingCallbacks.Add(1)
		s.Queue(func() error { defer pendingCallbacks.Add(-1); return task() })
		return nil
	}
	holder, ok := s.driver.(driver.Holder)
	if !ok {
		if err := s.work.Sync(); err != nil {
			return s.device.wrap("sync", err)
		}
		var ran sync.WaitGroup
		ran.Go(func() { s.runTask(task) }) // so that runtime.Goexit spares the caller
		ran.Wait()
		return nil
	}
	reached, err := s.work.Record()
	if err != nil {
		return s.device.wrap("record an event", err)
	}
	resume, err := holder.Hold()
	if err != nil {
		return s.device.wrap("queue a callback", errors.Join(err, reached.Free()))
	}
	pendingCallbacks.Add(1)
	go func() {
		defer pendingCallbacks.Add(-1)
		defer func() { s.fail(s.device.wrap("resume after a callback", resume())) }()
		if err := errors.Join(reached.Sync(), reached.Free()); err != nil {
			s.fail(s.device.wrap("run a callback", err))
			return
		}
		s.runTask(task)
	}()
	return nil
}

// Queue adds a task to a host stream from NewStream. Its error or panic is reported by Sync.
func (s *Stream) Queue(task func() error) { s.queue.push(func() { s.runTask(task) }) }

func (s *Stream) runTask(task func() error) {
	returned := false
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(fmt.Errorf("%s: queued work panicked: %v", s.device, cause))
		} else if !returned {
			s.fail(fmt.Errorf("%s: queued work called runtime.Goexit", s.device))
		}
	}()
	s.fail(task())
	returned = true
}

func (s *Stream) fail(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = err
	}
}
