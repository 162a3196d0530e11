package gpu

import "github.com/tenon/tenon/device/driver"

// A GPU that drives a display has a watchdog, which ends a launch after as little as two seconds and ruins its context.
// On such a device, long work goes in several launches. The estimates of time suit the slowest GPUs.

// launchCycles is what one launch may take there: about a fifth of a second.
var launchCycles, forceWatchdog = float64(1 << 28), false

// ForceWatchdog makes every device act as if its watchdog allowed so many cycles, until a test calls restore.
func ForceWatchdog(cycles float64) (restore func()) {
	old := launchCycles
	launchCycles, forceWatchdog = cycles, true
	return func() { launchCycles, forceWatchdog = old, false }
}

// Budget returns the cycles that one launch may take, summed over the compute units, or 0 if there is no limit.
func Budget(info *driver.Info) float64 {
	if !info.Watchdog && !forceWatchdog {
		return 0
	}
	return launchCycles * float64(max(info.ComputeUnits, 1))
}

// TileCycles estimates what a compute unit takes for rows × columns sums of so many terms, given the size of an element.
func TileCycles(width, rows, columns, terms int) float64 {
	const (
		bytesPerCycle = 4
		overhead      = 64 // in terms, for starting and storing a sum
	)
	termsPerCycle := 64.0
	if width == 8 {
		termsPerCycle = 2
	}
	r, c := float64(rows), float64(columns)
	return (r*c/termsPerCycle + (r+c)*float64(width)/bytesPerCycle) * (float64(terms) + overhead)
}

// ElementLimit returns the most elements for one launch of a kernel that does a bounded amount of work on each.
// It is within [IndexLimit].
func (q *Queue) ElementLimit() int {
	const elementCycles = 256 // as for a float64 Pow
	if budget := Budget(&q.library.info); budget > 0 {
		return int(min(max(budget/elementCycles, 1), float64(IndexLimit())))
	}
	return IndexLimit()
}

// A LongGrid sizes a launch whose time is not bounded by the size of its operands.
type LongGrid struct {
	Groups int
	Shared int     // bytes of dynamic shared memory for each group
	Cycles float64 // that each group takes: see [TileCycles]
}

// LaunchLong is [Launch] that a watchdog cannot end: where there is one, it launches a range of the groups at a time.
// first points to the field of *params that the kernel adds to its group_id.
// Each group does the same work either way, so the result has the same bits.
func LaunchLong[P any](q *Queue, f *Function, grid LongGrid, params *P, first *uint32, memory ...driver.Memory) (err error) {
	step := grid.Groups
	if budget := Budget(&q.library.info); budget > 0 && budget < grid.Cycles*float64(step) {
		units := q.ComputeUnits()
		step = max(int(budget/grid.Cycles)/units, 1) * units
	}
	for start := 0; start < grid.Groups && err == nil; start += step {
		*first = uint32(start)
		err = LaunchShared(q, f, min(step, grid.Groups-start), grid.Shared, params, memory...)
	}
	return err
}
