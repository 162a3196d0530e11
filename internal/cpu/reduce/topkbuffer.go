package reduce

import "github.com/tenon/tenon/internal/core/hostmem"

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

// reset empties p, for the best k of a number of entries.
func (p *topKBuffer) reset(k, length int) {
	const leastRoom, roomPerWinner = 64, 4
	p.k, p.threshold, p.closed = k, 0, false
	p.room = min(max(costOf(k, roomPerWinner), leastRoom), length)
	p.entries = hostmem.Resize(p.entries, p.room)[:0]
}

// pushRange shows p the elements of x from first to end.
func pushRange[W word](p *topKBuffer, o ordering[W], x stridedRow[W], first, end int) {
	for first < end {
		if len(p.entries) == p.room {
			p.trim()
		}
		if p.closed {
			return
		}
		space := p.entries[len(p.entries):p.room]
		space = space[:min(len(space), end-first)]
		p.entries = p.entries[:len(p.entries)+filterByThreshold(space, o, x, first, p.threshold)]
		first += len(space)
	}
}

// filterByThreshold looks at as many elements as space can hold, and returns how many it put there.
func filterByThreshold[W word](space []entry, o ordering[W], x stridedRow[W], first int, threshold uint64) (count int) {
	for at := first; at < first+len(space); at++ {
		key := uint64(o.key(*x.at(at)))
		space[count] = entry{key, at}
		count += oneIf(key >= threshold)
	}
	return count
}

// trim keeps the k best entries, in their order, and returns the least of their keys.
func (p *topKBuffer) trim() uint64 {
	entries := p.entries
	keys := hostmem.Resize(p.keys, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	least, ties := kthLargest(keys, p.k)
	kept := 0
	for _, e := range entries {
		tied := oneIf(e.key == least) & oneIf(ties > 0)
		entries[kept] = e
		kept, ties = kept+oneIf(e.key > least)+tied, ties-tied
	}
	p.entries, p.keys, p.threshold, p.closed = entries[:kept], keys, least+1, least+1 == 0
	return least
}

// ranked returns the k best, best first.
func (p *topKBuffer) ranked() []entry {
	if len(p.entries) > max(p.k+p.k/2, fewEntries) {
		p.trim()
	}
	p.spare = hostmem.Resize(p.spare, len(p.entries))
	if len(p.entries) <= fewEntries {
		sortFew(p.spare, p.entries)
		return p.spare[:p.k]
	}
	sortMany(p.entries, p.spare)
	return p.entries[:p.k]
}
