package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"slices"

	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
)

var steps = flag.Int("steps", 0, "have BenchmarkModels print each plan, and the least time of each step in so many `calls`")

// A traceEvent is an entry of a profiler's trace.
type traceEvent struct {
	Name, Cat string
	Pid       int     // a device's is greater than the host's
	Ts, Dur   float64 // in microseconds
	Args      struct{ Kernel, Operands string }
}

// printSteps times the kernels one by one, since a plan uses no graph while a profiler runs.
func (m model) printSteps(input *tensor.Tensor, calls int) {
	var least []traceEvent
	for range calls {
		var trace bytes.Buffer
		var events []traceEvent
		profiler := profile.Start(&trace)
		must(m.call(input))
		must(profiler.Stop())
		must(&events, json.Unmarshal(trace.Bytes(), &events))
		events = slices.DeleteFunc(events, func(e traceEvent) bool { return e.Cat != "kernel" })
		worker := slices.MaxFunc(events, func(a, b traceEvent) int { return a.Pid - b.Pid }).Pid
		events = slices.DeleteFunc(events, func(e traceEvent) bool { return e.Pid != worker })
		slices.SortFunc(events, func(a, b traceEvent) int { return cmp.Compare(a.Ts, b.Ts) })
		for i := range least {
			events[i].Dur = min(events[i].Dur, least[i].Dur)
		}
		least = events
	}
	for _, e := range least {
		fmt.Printf("%10.1f µs  %-24s %-18s %s\n", e.Dur, e.Name, e.Args.Kernel, e.Args.Operands)
	}
}
