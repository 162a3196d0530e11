// Package parallel splits loops over the CPU's threads.
//
// All callers share one budget of GOMAXPROCS threads. Helpers are goroutines that start on demand,
// spin for a moment after their work in case more follows, and exit.
package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// callers counts the goroutines inside For, each of which takes a thread from the budget.
var callers struct {
	_ linePadding
	atomic.Int32
	_ linePadding
}

// linePadding keeps its neighbours on different cache lines, adjacent-line prefetch included.
type linePadding [128]byte

// Threads returns the most threads that one call of For can use.
func Threads() int { return min(runtime.GOMAXPROCS(0), len(helpers)+1) }

// For covers [0, n) with calls of body(lo, hi), some of them concurrent, and returns when all have.
// Every bound but n itself is a multiple of grain; the ranges otherwise differ from call to call.
// It makes one call, on this goroutine, when n <= grain or no other thread is free.
// A panic in body abandons the ranges not yet begun and reaches the caller.
//
// A grain should be worth a few microseconds. Because body escapes, making the closure allocates:
// code that must not allocate tests for a small n before it makes one.
func For(n, grain int, body func(lo, hi int)) {
	grain = max(grain, 1)
	if n <= grain {
		if n > 0 {
			body(0, n)
		}
		return
	}
	threads := Threads()
	if threads == 1 {
		body(0, n)
		return
	}
	free := threads - int(callers.Add(1))
	defer callers.Add(-1)
	if free <= 0 {
		body(0, n)
		return
	}
	j := newJob(n, grain, free+1, body)
	defer j.finish()
	if j.recruit(helpers[:free]) == 0 {
		body(0, n)
		return
	}
	j.work(0)
}

// The least work that is worth splitting when helpers are awake, and when they are asleep, as measured on 16 virtual cores.
const minWorkAwake, minWorkAsleep = 4 * time.Microsecond, 150 * time.Microsecond

// Repays reports whether For would shorten about so much work. Sleeping threads take long to join in,
// so short work gains only in a burst of calls, which keeps helpers awake.
// Nor does it gain when the program's other goroutines fill every thread.
func Repays(work time.Duration) bool {
	switch {
	case work < minWorkAwake || work >= contendedWait:
		return work >= contendedWait
	case helpers[0].contended():
		return false
	case work >= minWorkAsleep || isHeld():
		return true
	}
	// Waking them costs the caller too, so the burst's calls must first add up to minWorkAsleep.
	const slowest = 8 // times the estimate, which is for data in a near cache
	if t := now(); t-burst.end.Swap(t+slowest*int64(work)) >= int64(spinTime) {
		burst.work.Store(0)
	}
	return burst.work.Add(int64(work)) >= int64(minWorkAsleep)
}

// holds counts the series of calls that are under way.
var holds struct {
	_ linePadding
	atomic.Int32
	_ linePadding
}

// Hold begins a series of calls that is known to repay waking the helpers, and Release ends it.
// In between, short work is split too, and helpers wait longer for the next call.
func Hold() { holds.Add(1) }

// Release ends a [Hold].
func Release() { holds.Add(-1) }

// isHeld is false while several series run at once, since those have better uses for the threads.
func isHeld() bool { return holds.Load() == 1 }

// A burst is a series of calls with no long pause. This holds when its last call ends, and the work in all of them.
var burst struct {
	_         linePadding
	end, work atomic.Int64
	_         linePadding
}

// extendBurst notes that helpers have just been at work, and so are awake.
func extendBurst() {
	burst.end.Store(now())
	burst.work.Store(int64(minWorkAsleep))
}

var epoch = time.Now()

// now is never 0.
func now() int64 { return int64(time.Since(epoch)) + 1 }
