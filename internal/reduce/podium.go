package reduce

import (
	"math/bits"
	"slices"
)

// An entry is a key and its position in a line.
type entry struct {
	key uint64
	at  int
}

// A podium keeps the k best of the entries that it is offered in order of position. Of equal keys the first is better.
type podium struct {
	k       int
	entries []entry // in order of position, or best first if k is small
	floor   uint64  // keys below it cannot be among the best
	closed  bool    // whether no key at all can be

	spare []entry
	keys  []uint64
}

// rankUpTo is the largest k for which a podium is kept sorted.
const rankUpTo = 8

func (p *podium) reset(k int, floor uint64) {
	p.k, p.entries, p.floor, p.closed = k, p.entries[:0], floor, false
}

// offer shows p the elements of x from first to end.
func offer[W word](p *podium, o ordering[W], x strand[W], first, end int) {
	for i := first; i < end && !p.closed; i++ {
		if key := uint64(o.key(*x.at(i))); key >= p.floor {
			p.admit(entry{key, i})
		}
	}
}

func (p *podium) admit(e entry) {
	if p.k > rankUpTo {
		if p.entries = append(p.entries, e); len(p.entries) == 2*p.k {
			p.trim()
		}
		return
	}
	if len(p.entries) < p.k {
		p.entries = append(p.entries, e)
	}
	if insert(p.entries, e); len(p.entries) == p.k {
		p.raiseAbove(p.entries[p.k-1].key)
	}
}

func (p *podium) raiseAbove(key uint64) { p.floor, p.closed = key+1, key+1 == 0 }

// insert puts e among entries that are best first, in place of the last.
func insert(entries []entry, e entry) {
	i := len(entries) - 1
	for ; i > 0 && entries[i-1].key < e.key; i-- {
		entries[i] = entries[i-1]
	}
	entries[i] = e
}

// trim keeps the k best entries, in their order.
func (p *podium) trim() {
	n := len(p.entries)
	p.keys = slices.Grow(p.keys[:0], n)[:n]
	for i, e := range p.entries {
		p.keys[i] = e.key
	}
	least, ties := kthLargest(p.keys, p.k)
	kept := 0
	for _, e := range p.entries {
		p.entries[kept] = e
		if e.key == least && ties > 0 {
			ties--
			kept++
		}
		_, above := bits.Sub64(least, e.key, 0)
		kept += int(above)
	}
	p.entries = p.entries[:kept]
	p.raiseAbove(least)
}

// kthLargest returns the k'th largest key, and how many of the k largest equal it. It overwrites keys.
// Each round keeps the keys in one sixteenth of their range, so no order of the input makes it slow.
func kthLargest(keys []uint64, k int) (key uint64, ties int) {
	const digitBits = 4
	for {
		low, high := keys[0], keys[0]
		for _, key := range keys {
			low, high = min(low, key), max(high, key)
		}
		if low == high {
			return low, k
		}
		shift := uint(max(bits.Len64(high-low)-digitBits, 0)) % 64
		var counts [1 << digitBits]int
		for _, key := range keys {
			counts[(high-key)>>shift%(1<<digitBits)]++
		}
		digit := uint64(0)
		for ; counts[digit] < k; digit++ {
			k -= counts[digit]
		}
		kept := 0
		for _, key := range keys {
			keys[kept] = key
			_, same := bits.Sub64((high-key)>>shift^digit, 1, 0)
			kept += int(same)
		}
		keys = keys[:kept]
	}
}

// byPosition returns the k best in order of position, and the least of their keys.
func (p *podium) byPosition() (best []entry, least uint64) {
	if p.k > rankUpTo {
		p.trim()
	} else {
		slices.SortFunc(p.entries, func(a, b entry) int { return a.at - b.at })
	}
	return p.entries, p.floor - 1
}

// ranked returns the k best, best first.
func (p *podium) ranked() []entry {
	if p.k <= rankUpTo {
		return p.entries
	}
	if len(p.entries) > p.k+rankUpTo {
		p.trim()
	}
	p.spare = slices.Grow(p.spare[:0], len(p.entries))[:len(p.entries)]
	sortEntries(p.entries, p.spare)
	return p.entries[:p.k]
}

// sortEntries is a stable sort, best first. It deals the entries into buckets by key, and then sorts each of those.
func sortEntries(entries, spare []entry) {
	const digitBits, smallBucket = 8, 16
	if len(entries) > smallBucket {
		low, high := entries[0].key, entries[0].key
		for _, e := range entries {
			low, high = min(low, e.key), max(high, e.key)
		}
		if low == high {
			return
		}
		shift := uint(max(bits.Len64(high-low)-min(digitBits, bits.Len(uint(len(entries)))), 0)) % 64
		var ends [1 << digitBits]int
		for _, e := range entries {
			ends[uint8((high-e.key)>>shift)]++
		}
		used, start := ends[:(high-low)>>shift+1], 0
		for digit, count := range used {
			used[digit], start = start, start+count
		}
		for _, e := range entries {
			end := &ends[uint8((high-e.key)>>shift)]
			spare[*end] = e
			*end++
		}
		copy(entries, spare)
		start = 0
		for _, end := range used {
			if end-start > smallBucket {
				sortEntries(entries[start:end], spare[start:end])
			}
			start = end
		}
	}
	for i := 1; i < len(entries); i++ {
		if entries[i-1].key < entries[i].key {
			insert(entries[:i+1], entries[i])
		}
	}
}
