package reduce

import (
	"math/bits"

	"github.com/tenon/tenon/internal/core/numeric"
)

const (
	fewEntries = 16 // are quicker to compare in pairs than to sort into buckets
	digitBits  = 8
)

// buckets divide a range of keys evenly, the largest first. Doing that again within a bucket makes progress
// whatever the keys and their order.
type buckets struct {
	high  uint64
	shift uint
}

// bucketsFor returns about as many buckets as there are keys.
func bucketsFor(low, high uint64, keys int) buckets {
	return buckets{high, uint(max(bits.Len64(high-low)-min(bits.Len(uint(keys)), digitBits), 0))}
}

func (b buckets) of(key uint64) uint8 { return uint8((b.high - key) >> (b.shift % 64)) }

// kthLargest returns the k'th largest key, and how many of the k largest equal it. It overwrites keys.
func kthLargest(keys []uint64, k int) (key uint64, ties int) {
	var counts [1 << digitBits]int
	for {
		low, high := keys[0], keys[0]
		for _, key := range keys {
			low, high = min(low, key), max(high, key)
		}
		if low == high {
			return low, k
		}
		b := bucketsFor(low, high, len(keys))
		for _, key := range keys {
			counts[b.of(key)]++
		}
		bucket := uint8(0)
		for ; counts[bucket] < k; bucket++ {
			k -= counts[bucket]
		}
		clear(counts[:int(b.of(low))+1])
		kept := 0
		for _, key := range keys {
			keys[kept] = key
			kept += numeric.OneIf(b.of(key) == bucket)
		}
		keys = keys[:kept]
	}
}

// firstLargest returns the position of the first of the largest keys.
// It is not inlined, because Go would branch on the keys if it saw the result used as an address.
//
//go:noinline
func firstLargest(keys []uint64) (winner int) {
	var best uint64
	for at, key := range keys {
		if key > best {
			best, winner = key, at
		}
	}
	return winner
}

// sortFew sets sorted to entries in stable order, best first. An entry's position is the number of better entries.
func sortFew(sorted, entries []entry) {
	for i, e := range entries {
		place := 0
		for _, earlier := range entries[:i] {
			place += numeric.OneIf(earlier.key >= e.key)
		}
		for _, later := range entries[i+1:] {
			place += numeric.OneIf(later.key > e.key)
		}
		sorted[place] = e
	}
}

// sortMany is a stable sort, best first. spare is as long as entries.
func sortMany(entries, spare []entry) {
	bucketSort(entries, spare)
	for i := 1; i < len(entries); i++ {
		e, place := entries[i], i
		for ; place > 0 && entries[place-1].key < e.key; place-- {
			entries[place] = entries[place-1]
		}
		entries[place] = e
	}
}

// bucketSort sorts entries roughly: only small runs of neighbours are left out of order among themselves.
func bucketSort(entries, spare []entry) {
	low, high := entries[0].key, entries[0].key
	for _, e := range entries {
		low, high = min(low, e.key), max(high, e.key)
	}
	if low == high {
		return
	}
	var ends [1 << digitBits]int
	b := bucketsFor(low, high, len(entries))
	for _, e := range entries {
		ends[b.of(e.key)]++
	}
	used, start := ends[:int(b.of(low))+1], 0
	for bucket, count := range used {
		used[bucket], start = start, start+count
	}
	for _, e := range entries {
		end := &ends[b.of(e.key)]
		spare[*end] = e
		*end++
	}
	copy(entries, spare)
	start = 0
	for _, end := range used {
		if end-start > fewEntries {
			bucketSort(entries[start:end], spare[start:end])
		}
		start = end
	}
}
