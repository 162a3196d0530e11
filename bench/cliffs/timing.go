package main

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/tensor"
)

// timed returns the nanoseconds of each of some calls in a row.
func timed(call func(), calls int) float64 {
	start := time.Now()
	for range calls {
		call()
	}
	if !onHost() {
		fault = errors.Join(fault, target.Stream().Sync())
	}
	return float64(time.Since(start)) / float64(calls)
}

// fastest returns the nanoseconds of a call, in the best of a few bursts.
func fastest(call func()) float64 {
	const bursts, enough = 4, 10 * time.Millisecond
	burst := float64(60 * time.Microsecond)
	if !onHost() {
		burst *= 4 // to hide the wait at its end
		call()     // which may load a program
		timed(func() {}, 1)
	}
	begun := time.Now()
	best := timed(call, 1)
	for i := 0; i < bursts && time.Since(begun) < enough; i++ {
		best = min(best, timed(call, int(math.Ceil(burst/max(best, 100)))))
	}
	return best
}

// inBurst is fastest, once other threads have had time to wake.
func inBurst(call func()) float64 {
	const waking = 600 * time.Microsecond
	if first := timed(call, 1); first < float64(waking) {
		for start := time.Now(); time.Since(start) < waking; {
			call()
		}
	} else if first > float64(10*waking) {
		return first
	}
	return fastest(call)
}

// afterIdling returns the median nanoseconds of a call that comes when the other threads have gone to sleep.
func afterIdling(call func()) float64 {
	var times [5]float64
	for i := range times {
		for start := time.Now(); time.Since(start) < 500*time.Microsecond; { //nolint:revive // a sleep would let this core idle too
		}
		times[i] = timed(call, 1)
	}
	slices.Sort(times[:])
	return times[len(times)/2]
}

func onThreads(threads int, measure func() float64) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	return measure()
}

func alone(call func()) float64 { return onThreads(1, func() float64 { return fastest(call) }) }

// extraMemory returns the bytes that a call takes beside its operands.
func extraMemory(call func()) float64 {
	if onHost() {
		return float64(workload.Allocated(call))
	}
	fault = errors.Join(fault, target.Trim())
	timed(call, 1)
	return float64(target.Stats().Cached)
}

const pastCaches = 256 << 20

var (
	copied   [2][]byte
	longCopy = sync.OnceValue(func() float64 { return timeCopy(pastCaches) })
)

// copyTime returns the nanoseconds that one thread, or the device, takes to read and write so many bytes in all.
func copyTime(bytes int) float64 {
	if bytes/2 >= pastCaches {
		return longCopy() * float64(bytes/2) / pastCaches
	}
	return timeCopy(bytes / 2)
}

func timeCopy(half int) float64 {
	if !onHost() {
		taken, err := using(call("Copy", nil, array(tensor.U8, half)), func(call func(), _ int) float64 { return fastest(call) })
		fault = errors.Join(fault, err)
		return taken
	}
	if len(copied[0]) < half {
		copied = [2][]byte{slices.Repeat([]byte{1}, min(4*half, pastCaches)), slices.Repeat([]byte{2}, min(4*half, pastCaches))}
	}
	return fastest(func() { copy(copied[0][:half], copied[1]) })
}

// fault holds what went wrong while timing.
var fault error
