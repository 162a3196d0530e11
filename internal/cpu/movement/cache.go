package movement

import (
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// These are variables so that tests can reach every path with small regions.
var (
	// streamAbove is the traffic from which a few threads no longer copy out of the last-level cache.
	streamAbove = usableCache(1)
	// parallelAbove is the cost from which threads are always used.
	parallelAbove = 4 << 20
	// widestShuffle holds simd.WidestShuffle of each tier.
	widestShuffle = func() (widest [isa.Count]int) {
		for tier := range widest {
			widest[tier] = simd.WidestShuffle(isa.Tier(tier))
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
	return min(size, max(4, min(threads, 128))*8<<20) / 32 * 17
}

// A storeMode says how much of a destination is written past the caches.
type storeMode uint8

const (
	cached storeMode = iota
	// Several threads can fill the path to memory while the cache still has bandwidth and room to spare,
	// so until a copy is much too large for the cache they stream only every other tile.
	halfStreamed
	streamed
)

func chooseStores(tier isa.Tier, written, read int) storeMode {
	// Streaming is capped by the path to memory, so it gains least where most of the traffic is writes.
	exceeds := func(limit int) bool { return written >= limit/4 && read/2*3 >= limit-written/2 }
	switch {
	case tier == isa.Generic:
		return cached
	case written > read && written-streamAbove/8 >= streamAbove-read && parallel.Threads() == 1:
		return streamed // one thread cannot saturate that path, and an ordinary store first reads the line
	case !exceeds(streamAbove):
		return cached
	}
	threads := parallel.Threads()
	limit := streamAbove * (usableCache(threads) / usableCache(1))
	switch {
	case !exceeds(limit):
		return cached
	case threads > 1 && !exceeds(3*limit):
		return halfStreamed
	}
	return streamed
}

// Streams reports whether a loop that writes and reads so many bytes should write past the caches.
func Streams(tier isa.Tier, written, read int) bool {
	return chooseStores(tier, written, read) != cached
}

// usesThreads reports whether to use threads for as much work as a dense copy of cost bytes.
func usesThreads(cost int) bool {
	const bytesPerNanosecond = 40
	return cost >= parallelAbove || parallel.Repays(time.Duration(cost/bytesPerNanosecond))
}

// prefetchDistance is how many bytes of copying a prefetch should come before its use.
const prefetchDistance = 4096
