package parallel

import (
	"sync/atomic"
	"time"
)

// A helper is a place in the thread budget, which at most one goroutine fills.
type helper struct {
	mailbox atomic.Pointer[share] // nil with no goroutine, else idle, busy, or a share on offer
	queued  atomic.Int64          // when its goroutine began to wait for a thread, or 0
	resting atomic.Int64          // until when it counts as crowded out, after a long wait
	_       linePadding
}

var (
	helpers    [255]helper
	idle, busy share
)

const (
	spinTime = 150 * time.Microsecond // about twice what it costs to put a thread to sleep and wake it again
	patience = 8 * time.Microsecond   // the longest that a thread usually ends after another

	longestSpin = time.Millisecond

	// crowdedWait is far longer than an idle thread takes to start a goroutine.
	crowdedWait = time.Millisecond
	longestRest = 20 * time.Millisecond
)

// crowdedOut reports whether the helper's goroutine is stuck behind others, or lately was: then no thread is idle.
func (h *helper) crowdedOut() bool {
	since, until := h.queued.Load(), h.resting.Load()
	if since == 0 && until == 0 {
		return false
	}
	t := now()
	if until != 0 && t >= until {
		h.resting.CompareAndSwap(until, 0)
	}
	return t < until || since != 0 && t-since > int64(crowdedWait)
}

// offer hands s to the helper unless it is taken, starting its goroutine if it has none.
func (h *helper) offer(s *share) (accepted, started bool) {
	if h.mailbox.CompareAndSwap(&idle, s) {
		return true, false
	}
	if h.mailbox.CompareAndSwap(nil, s) {
		h.queued.Store(now())
		go h.serve()
		return true, true
	}
	return false, false
}

// withdraw takes back an offer, and reports whether that was in time.
func (h *helper) withdraw(s *share) bool {
	return h.mailbox.Load() == s && h.mailbox.CompareAndSwap(s, &idle)
}

// serve yields its CPU while it is idle: on a busy machine, the caller may be queued behind it.
// If it had to wait for its thread, other goroutines want that too, so it does not idle at all.
func (h *helper) serve() {
	begun := now()
	waited := begun - h.queued.Swap(0)
	late := waited > int64(crowdedWait)
	if late {
		h.resting.Store(begun + min(2*waited, int64(longestRest)))
	}
	for limit := spinTime; ; {
		if (late || !spinUntil(limit, func() bool { return h.mailbox.Load() != &idle }, yieldCPU)) && h.mailbox.CompareAndSwap(&idle, nil) {
			return
		}
		if s := h.mailbox.Load(); s != &idle && h.mailbox.CompareAndSwap(s, &busy) {
			start := now()
			if !h.run(s) {
				return
			}
			// The threads of a long job end far apart, and the first should still be there for the next job.
			limit = min(spinTime+time.Duration(now()-start)/4, longestSpin)
		}
	}
}

// run works on a share. After a failure the goroutine gives up its place, as Goexit would force it to.
func (h *helper) run(s *share) (ok bool) {
	j := s.job
	defer func() {
		if ok {
			h.mailbox.Store(&idle)
		} else {
			j.fail(recover())
			h.mailbox.Store(nil)
		}
		j.leave()
	}()
	j.work(s.index)
	return true
}

// exposeNewGoroutines lets idle threads take the goroutines just started. The runtime keeps the
// newest one for the starting thread, and a thief sleeps for a timer tick before it takes that one.
func exposeNewGoroutines() { go func() {}() }

// spinUntil polls done for up to limit, and reports whether it came true. Out of patience, it calls relent between polls.
func spinUntil(limit time.Duration, done func() bool, relent func()) bool {
	var start time.Time
	for {
		for range 64 {
			if done() {
				return true
			}
			pause()
		}
		if start.IsZero() {
			start = time.Now()
			continue
		}
		waited := time.Since(start)
		if waited > limit {
			return false
		}
		if waited > patience {
			relent()
		}
	}
}
