package reduce

import (
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
)

// An entry is a key and its position in a line.
type entry struct {
	key uint64
	at  int
}

// A topKBuffer keeps the k best of the entries that are pushed in order of position. Of equal keys the first is better.
// Its loops do not branch on keys, since those branches would be mispredicted half the time.
type topKBuffer struct {
	k         int
	entries   []entry // in order of position; those of them that are not among the best go when it is full
	room      int
	threshold uint64 // keys below it cannot be among the best
	closed    bool   // whether no key at all can be

	spare []entry
	keys  []uint64
}

// reset empties b, for the best k of a number of entries.
func (b *topKBuffer) reset(k, length int) {
	const leastRoom, roomPerWinner = 64, 4
	b.k, b.threshold, b.closed = k, 0, false
	b.room = min(max(costOf(k, roomPerWinner), leastRoom), length)
	b.entries = hostmem.Resize(b.entries, b.room)[:0]
}

// pushRange adds to b the elements of x from first to end that pass its threshold.
func pushRange[W word](b *topKBuffer, o ordering[W], x stridedRow[W], first, end int) {
	for first < end {
		if len(b.entries) == b.room {
			b.trim()
		}
		if b.closed {
			return
		}
		space := b.entries[len(b.entries):b.room]
		space = space[:min(len(space), end-first)]
		b.entries = b.entries[:len(b.entries)+filterByThreshold(space, o, x, first, b.threshold)]
		first += len(space)
	}
}

// filterByThreshold looks at as many elements as space can hold, and returns how many it put there.
func filterByThreshold[W word](space []entry, o ordering[W], x stridedRow[W], first int, threshold uint64) (count int) {
	for at := first; at < first+len(space); at++ {
		key := uint64(o.key(*x.at(at)))
		space[count] = entry{key, at}
		count += numeric.OneIf(key >= threshold)
	}
	return count
}

// trim keeps the k best entries, in their order, and returns the least of their keys.
func (b *topKBuffer) trim() uint64 {
	entries := b.entries
	keys := hostmem.Resize(b.keys, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	least, ties := kthLargest(keys, b.k)
	kept := 0
	for _, e := range entries {
		tied := numeric.OneIf(e.key == least) & numeric.OneIf(ties > 0)
		entries[kept] = e
		kept, ties = kept+numeric.OneIf(e.key > least)+tied, ties-tied
	}
	b.entries, b.keys, b.threshold, b.closed = entries[:kept], keys, least+1, least+1 == 0
	return least
}

// ranked returns the k best, best first.
func (b *topKBuffer) ranked() []entry {
	if len(b.entries) > max(b.k+b.k/2, fewEntries) {
		b.trim()
	}
	b.spare = hostmem.Resize(b.spare, len(b.entries))
	if len(b.entries) <= fewEntries {
		sortFew(b.spare, b.entries)
		return b.spare[:b.k]
	}
	sortMany(b.entries, b.spare)
	return b.entries[:b.k]
}
