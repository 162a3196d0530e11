package parallel

import (
	"sync/atomic"
	"time"
)

// A helper is one thread of the budget. At most one goroutine serves it at a time.
type helper struct {
	mailbox atomic.Pointer[partition] // nil with no goroutine, else idle, busy, or a partition on offer
	queued  atomic.Int64              // when its goroutine began to wait for a thread, or 0
	backoff atomic.Int64              // until when it counts as contended, after a long wait
	_       linePadding
}

var (
	helpers    [255]helper
	idle, busy partition
)

const (
	spinTime   = 150 * time.Microsecond // about twice what it costs to put a thread to sleep and wake it again
	yieldAfter = 8 * time.Microsecond   // the longest that a thread usually ends after another

	longestSpin     = time.Millisecond
	longestHeldSpin = 2 * time.Millisecond // in case the series is waiting for something else

	// contendedWait is far longer than an idle thread takes to start a goroutine.
	contendedWait  = time.Millisecond
	longestBackoff = 20 * time.Millisecond
)

// contended reports whether the helper's goroutine is waiting for a thread, or recently had to. That means no thread is idle.
func (h *helper) contended() bool {
	since, until := h.queued.Load(), h.backoff.Load()
	if since == 0 && until == 0 {
		return false
	}
	t := now()
	if until != 0 && t >= until {
		h.backoff.CompareAndSwap(until, 0)
	}
	return t < until || since != 0 && t-since > int64(contendedWait)
}

// offer hands s to the helper unless it is taken, starting its goroutine if it has none.
func (h *helper) offer(s *partition) (accepted, started bool) {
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
func (h *helper) withdraw(s *partition) bool {
	return h.mailbox.Load() == s && h.mailbox.CompareAndSwap(s, &idle)
}

// serve runs the partitions that h is offered. While it spins it yields the CPU, since the caller may be waiting for that CPU.
// If it had to wait for a thread, other goroutines need threads too, so it does not spin at all.
func (h *helper) serve() {
	begun := now()
	waited := begun - h.queued.Swap(0)
	late := waited > int64(contendedWait)
	if late {
		h.backoff.Store(begun + min(2*waited, int64(longestBackoff)))
	}
	var ahead prefetcher
	for limit := spinTime; ; {
		if (late || !h.await(limit)) && h.mailbox.CompareAndSwap(&idle, nil) {
			return
		}
		if s := h.mailbox.Load(); s != &idle && h.mailbox.CompareAndSwap(s, &busy) {
			start, upcoming, index, threads := now(), s.job.upcoming, s.index, s.job.threads
			if !h.run(s) {
				return
			}
			// The threads of a long job end far apart, and the first should still be there for the next job.
			limit = min(spinTime+time.Duration(now()-start)/4, longestSpin)
			ahead.run(upcoming, index, threads, h.hasOffer)
		}
	}
}

// await spins until there is an offer, and reports whether one came. During a Hold it goes on past limit, for a while.
func (h *helper) await(limit time.Duration) bool {
	if !spinUntil(limit, h.hasOffer, yieldCPU) && isHeld() {
		spinUntil(longestHeldSpin, func() bool { return h.hasOffer() || !isHeld() }, yieldCPU)
	}
	return h.hasOffer()
}

func (h *helper) hasOffer() bool { return h.mailbox.Load() != &idle }

// run works on a partition. After a failure the goroutine gives up its place, as Goexit would force it to.
func (h *helper) run(s *partition) (ok bool) {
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
// newest one for the starting thread, and another thread sleeps for a timer tick before it takes that one.
func exposeNewGoroutines() { go func() {}() }

// spinUntil polls done for up to limit, and reports whether it came true. After yieldAfter, it calls yield between polls.
func spinUntil(limit time.Duration, done func() bool, yield func()) bool {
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
		if waited > yieldAfter {
			yield()
		}
	}
}
