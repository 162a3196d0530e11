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
	// streamAbove is the traffic from which a copy no longer runs out of the last-level cache.
	// Others use that cache too, and one core gains nothing from a server's very large one.
	streamAbove = min(lastCache(), 32<<20) / 16 * 7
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

func lastCache() int {
	if size := cpuid.CPU.Cache.L3; size > 0 {
		return size
	}
	return 16 << 20
}

// Streams reports whether a copy that writes and reads so many bytes should write past the caches.
func Streams(tier isa.Tier, written, read int) bool {
	return tier != isa.Generic && written >= streamAbove/4 && read >= streamAbove-written
}

// shares reports whether to use threads for as much work as a dense copy of cost bytes.
func shares(cost int) bool {
	const bytesPerNanosecond = 24
	return cost >= parallelAbove || parallel.Repays(time.Duration(cost/bytesPerNanosecond))
}

// prefetchDistance is how many bytes of copying a prefetch should come before its use.
const prefetchDistance = 4096
