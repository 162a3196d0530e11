// Package timeline implements package profile. It times kernels and copies while any sink listens,
// and hands each to the sinks once its device has run it. It is linked into every program, so that
// TENON_PROFILE needs no import; until a sink is added it does nothing.
package timeline

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/core/machine"
)

// The kinds of span. Package profile documents them.
const (
	Kernel   = "kernel"
	Fallback = "fallback"
	Upload   = "upload"
	Download = "download"
	PeerCopy = "peer copy"
	Copy     = "layout copy"
)

// A Span is one run of a kernel, or one copy.
type Span struct {
	Kind, Op, Kernel, Device string
	Operands                 string
	Bytes                    int64 // of a copy

	Called, Returned time.Time // on the host
	Lane             int       // the lowest number that no other span had between those times

	// Stream is nil for work that the caller did itself. Otherwise the work was queued there, and ran from
	// Started to Finished. Those are zero if it could not be timed.
	Stream            *machine.Stream
	Started, Finished time.Time

	recorder   *recorder
	start, end *machine.Event
}

// A Sink takes the spans that were called after it was added, one at a time.
type Sink interface{ Take(s *Span) }

type listener struct {
	sink  Sink
	since time.Time
}

// A recorder lasts for as long as there is a sink.
type recorder struct {
	mu        sync.Mutex
	listeners []listener
	busyLanes []bool

	queues sync.Map // a *queue for each *machine.Stream
}

var (
	current atomic.Pointer[recorder]

	switching sync.Mutex
	onSwitch  = func(bool) {}
)

// On reports whether any sink listens.
func On() bool { return current.Load() != nil }

// OnSwitch has f told what On reports, now and at each change. It serves the dispatcher alone.
func OnSwitch(f func(on bool)) {
	switching.Lock()
	defer switching.Unlock()
	onSwitch = f
	f(On())
}

// Add starts sending spans to a sink.
func Add(sink Sink) {
	switching.Lock()
	defer switching.Unlock()
	r := current.Load()
	if r == nil {
		r = new(recorder)
		current.Store(r)
		machine.AfterWait(r.collectAll)
		onSwitch(true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener{sink, time.Now()})
}

// Remove waits for the spans that are queued on devices, and then sends no more to a sink that was added.
func Remove(sink Sink) {
	r := current.Load()
	r.awaitAll()
	switching.Lock()
	defer switching.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = slices.DeleteFunc(r.listeners, func(l listener) bool { return l.sink == sink })
	if len(r.listeners) == 0 {
		current.Store(nil)
		machine.AfterWait(nil)
		onSwitch(false)
	}
}

// Begin starts to time work on a stream, which must stay open until End.
func (s *Span) Begin(stream *machine.Stream) {
	r := current.Load()
	if r == nil {
		return
	}
	s.recorder, s.Lane = r, r.takeLane()
	if !stream.Inline() {
		s.Stream, s.start = stream, r.queueOf(stream).mark()
	}
	s.Called = time.Now()
}

// End follows Begin, once the work has been done or queued.
func (s *Span) End() {
	r := s.recorder
	if r == nil {
		return
	}
	s.Returned = time.Now()
	if s.start != nil {
		r.queueOf(s.Stream).push(s)
	} else {
		r.deliver(s)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busyLanes[s.Lane] = false
}

// takeLane stands in for a thread's number, which a goroutine lacks: spans on one lane never overlap.
func (r *recorder) takeLane() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	lane := slices.Index(r.busyLanes, false)
	if lane < 0 {
		lane, r.busyLanes = len(r.busyLanes), append(r.busyLanes, false)
	}
	r.busyLanes[lane] = true
	return lane
}

func (r *recorder) deliver(s *Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.listeners {
		if !s.Called.Before(l.since) {
			l.sink.Take(s)
		}
	}
}
