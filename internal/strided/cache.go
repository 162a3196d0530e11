package strided

import (
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/parallel"
	"github.com/tenon/tenon/internal/simd/move"
)

// These are variables so that tests can reach every path with small regions.
var (
	// streamAbove is the traffic from which a few threads no longer copy out of the last-level cache.
	streamAbove = usableCache(1)
	// parallelAbove is the cost from which threads are always used.
	parallelAbove = 1 << 20
	// widestShuffle holds move.WidestShuffle of each tier.
	widestShuffle = func() (widest [isa.Count]int) {
		for tier := range widest {
			widest[tier] = move.WidestShuffle(isa.Tier(tier))
		}
		return widest
	}()
)

// usableCache returns how much of the last-level cache some threads can count on. Others use it too,
// and a few cores gain nothing from a server's very large one.
func usableCache(threads int) int {
	size := cpuid.CPU.Cache.L3
	if size <= 0 {
		size = 16 << 20
	}
	return min(size, max(4, min(threads, 128))*8<<20) / 16 * 7
}

// Streams reports whether a copy that writes and reads so many bytes should write past the caches.
func Streams(tier isa.Tier, written, read int) bool {
	exceeds := func(limit int) bool { return written >= limit/4 && read >= limit-written }
	if tier == isa.Generic || !exceeds(streamAbove) {
		return false
	}
	return exceeds(streamAbove * (usableCache(parallel.Threads()) / usableCache(1)))
}

// shares reports whether to use threads for as much work as a dense copy of cost bytes.
func shares(cost int) bool {
	const bytesPerNanosecond = 24
	return cost >= parallelAbove || parallel.Repays(time.Duration(cost/bytesPerNanosecond))
}

// prefetchDistance is how many bytes of copying a prefetch should come before its use.
const prefetchDistance = 4096
