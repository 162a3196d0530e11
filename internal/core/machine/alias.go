package machine

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Memory that a user holds can be wrapped any number of times, so a buffer's own history may lack some of its uses.
// An aliasTable keeps the unfinished uses of such memory on one device, by address.
type aliasTable struct {
	active  atomic.Bool // there are ranges
	mu      sync.Mutex
	ranges  []*aliasRange // in order, and disjoint
	pruneAt int
}

type aliasRange struct {
	low, high uint64
	uses      []use
}

// mayAlias reports whether another buffer may share b's memory.
func (b *Buffer) mayAlias() bool { return b.wrapped || b.exposed.Load() }

// Origin places b's first byte on a line that all address spaces share, short of its end. Two spaces seldom collide.
func (b *Buffer) Origin() uint64 {
	const scatter = 0x9e3779b97f4a7c15
	space, address := b.Address()
	return space*scatter>>2 + address
}

func (b *Buffer) extent() (low, high uint64) { return b.Origin(), b.Origin() + uint64(b.size) }

// aliasUses appends the unfinished uses of b's memory through any buffer.
func (b *Buffer) aliasUses(uses []use) []use {
	if t := &b.device.aliases; t.active.Load() && b.mayAlias() {
		low, high := b.extent()
		return t.unfinished(uses, low, high)
	}
	return uses
}

// overlapping needs t.mu. It returns the indices from i up to j of the ranges that meet an extent.
func (t *aliasTable) overlapping(low, high uint64) (i, j int) {
	i = sort.Search(len(t.ranges), func(i int) bool { return t.ranges[i].high > low })
	j = sort.Search(len(t.ranges), func(i int) bool { return t.ranges[i].low >= high })
	return i, j
}

// finished forgets r's finished uses, and reports whether none is left.
func (r *aliasRange) finished() bool {
	r.uses = slices.DeleteFunc(r.uses, use.finished)
	return len(r.uses) == 0
}

// unfinished appends the uses of an extent, and forgets its ranges that have none.
func (t *aliasTable) unfinished(uses []use, low, high uint64) []use {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, j := t.overlapping(low, high)
	kept := slices.DeleteFunc(t.ranges[i:j], (*aliasRange).finished)
	for _, r := range kept {
		uses = append(uses, r.uses...)
	}
	t.ranges = slices.Delete(t.ranges, i+len(kept), j)
	t.active.Store(len(t.ranges) > 0)
	return uses
}

// add notes a use of an extent, and merges the ranges that it meets.
func (t *aliasTable) add(low, high uint64, added use) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ranges) >= t.pruneAt {
		t.ranges = slices.DeleteFunc(t.ranges, (*aliasRange).finished)
		t.pruneAt = 2*len(t.ranges) + 16
	}
	i, j := t.overlapping(low, high)
	if j != i+1 || t.ranges[i].low != low || t.ranges[i].high != high {
		merged := &aliasRange{low: low, high: high}
		for _, r := range t.ranges[i:j] {
			if !r.finished() {
				merged.low, merged.high = min(merged.low, r.low), max(merged.high, r.high)
				merged.include(r.uses...)
			}
		}
		t.ranges = slices.Replace(t.ranges, i, j, merged)
		t.active.Store(true)
	}
	t.ranges[i].include(added)
}

// include keeps one use for each stream, with its latest epochs.
func (r *aliasRange) include(uses ...use) {
	for _, u := range uses {
		if i := slices.IndexFunc(r.uses, func(known use) bool { return known.stream == u.stream }); i >= 0 {
			r.uses[i] = use{u.stream, max(u.touched, r.uses[i].touched), max(u.written, r.uses[i].written)}
		} else {
			r.uses = append(r.uses, u)
		}
	}
}

// noteAliasUse enters work that has been queued on s in the table of b's device.
func (s *Stream) noteAliasUse(b *Buffer, access Access, epoch uint64) {
	added := use{stream: s, touched: epoch}
	if access == Write {
		added.written = epoch
	}
	t := &b.device.aliases
	low, high := b.extent()
	t.add(low, high, added)
	if s.queue != nil {
		// Go reuses addresses, so the entry must go as soon as the work has run, and not at some later Sync.
		ended := s.epoch.Add(1)
		s.queue.push(func() {
			_ = s.finishUnlessFailed(ended) // a failure is for Sync to report
			t.unfinished(nil, low, high)
		})
	}
}
