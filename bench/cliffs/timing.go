package main

import (
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// using makes a row's operands, runs it once, and returns what measure makes of the call and the bytes in its operands.
func using(row workload.Row, measure func(call func(), bytes int) float64) (float64, error) {
	var s tensor.Scope
	defer s.Close()
	var inputs []*tensor.Tensor
	for i, in := range row.Inputs {
		inputs = append(inputs, s.Track(in.Create(device.Host(), i)))
	}
	if (row.Op == "Div" || row.Op == "Mod") && tensor.IntTypes.Has(inputs[1].DType()) {
		inputs[1] = s.Track(ops.Maximum(inputs[1], tensor.ScalarOf(inputs[1].DType(), 1)))
	}
	outputs := s.TrackAll(ops.Call(row.Op, inputs, row.Attrs))
	if s.Err() != nil {
		return 0, s.Err()
	}
	bytes, into := 0, ops.Into(outputs...)
	for _, t := range slices.Concat(inputs, outputs) {
		bytes += t.Len() * t.DType().Size()
	}
	return measure(func() { s.TrackAll(ops.Call(row.Op, inputs, row.Attrs, into)) }, bytes), s.Err()
}

// fastest returns the nanoseconds of a call, in the best of a few bursts.
func fastest(call func()) float64 {
	const bursts, burst, enough = 4, 40 * time.Microsecond, 20 * time.Millisecond
	best := math.Inf(1)
	for i, begun := 0, time.Now(); i < bursts && time.Since(begun) < enough; i++ {
		calls, start := 0, time.Now()
		for ; calls == 0 || time.Since(start) < burst; calls++ {
			call()
		}
		best = min(best, float64(time.Since(start))/float64(calls))
	}
	return best
}

// afterIdling returns the median nanoseconds of a call that comes when the other threads have gone to sleep.
func afterIdling(call func()) float64 {
	var times [11]float64
	for i := range times {
		for start := time.Now(); time.Since(start) < 400*time.Microsecond; { //nolint:revive // a sleep would let this core idle too
		}
		start := time.Now()
		call()
		times[i] = float64(time.Since(start))
	}
	slices.Sort(times[:])
	return times[len(times)/2]
}

func onThreads(threads int, measure func() float64) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	return measure()
}

func alone(call func()) float64 { return onThreads(1, func() float64 { return fastest(call) }) }

var source, target []byte

// copyTime returns the nanoseconds that one thread takes to read and write so many bytes in all.
func copyTime(bytes int) float64 {
	half := bytes / 2
	if len(source) < half {
		source, target = slices.Repeat([]byte{1}, half), slices.Repeat([]byte{2}, half)
	}
	return fastest(func() { copy(target[:half], source) })
}
