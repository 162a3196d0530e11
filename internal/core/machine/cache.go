package machine

import (
	"cmp"
	"errors"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/core/hostmem"
)

// This file decides which released blocks a pool keeps, and which of them serves a request.

// budget needs p.mu. It bounds the bytes in use and cached, once size more are wanted. A loop over many sizes needs
// more than its peak to run without allocating. With the collector's headroom, the total stays under twice the peak.
func (p *pool) budget(size int) int64 {
	return max(p.peakWanted, p.wanted+int64(size))/4*7 + 48<<20
}

// overBudget reports whether a new block for a request of size would exceed the budget.
func (p *pool) overBudget(size, rounded int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats.Cached > 0 && p.stats.InUse+p.stats.Cached+int64(rounded) > p.budget(size)
}

// With this many cached blocks of one size all busy on other streams, waiting beats growing.
const maxBusyBlocks = 4

// reuse serves a request of size with a cached block of blockSize: a recent one that s need not wait for or,
// if at least busyLimit are cached, the oldest.
func (p *pool) reuse(s *Stream, size, blockSize, busyLimit int) *Buffer {
	const recent = 32
	p.mu.Lock()
	defer p.mu.Unlock()
	list := p.cached[blockSize]
	pick, end := len(list)-1, max(len(list)-recent, 0)
	for pick >= end && !list[pick].block.history.idleFor(s) {
		pick--
	}
	var b *Buffer
	switch {
	case pick >= end:
		b = list[pick]
		p.cached[blockSize] = slices.Delete(list, pick, pick+1)
	case len(list) >= busyLimit:
		b, list[0] = list[0], nil
		p.cached[blockSize] = list[1:]
	default:
		return nil
	}
	p.stats.Cached -= int64(blockSize)
	p.stats.InUse += int64(blockSize)
	p.stats.Reuses++
	p.noteWanted(b.block, size)
	b.zeroed = false
	return b
}

// reuseLarger serves a request with the smallest cached block of up to twice its size.
func (p *pool) reuseLarger(s *Stream, size int) *Buffer {
	for _, larger := sizeClass(size); larger/2 <= size && larger <= MaxBytes; _, larger = sizeClass(larger + 1) {
		if b := p.reuse(s, size, larger, 1); b != nil {
			return b
		}
	}
	return nil
}

// cache needs p.mu.
func (p *pool) cache(b *Buffer) {
	size := b.block.size
	p.noteWanted(b.block, 0)
	b.block.suspect.CompareAndSwap(true, false)
	p.releases++
	b.block.released = p.releases
	p.cached[size] = append(p.cached[size], b)
	p.stats.InUse -= int64(size)
	p.stats.Cached += int64(size)
	if !p.aging {
		p.aging = true
		p.ageLater()
	}
}

// ageLater needs p.mu. It frees, one period from now, the blocks that have stayed in the cache throughout.
func (p *pool) ageLater() {
	before := p.releases
	time.AfterFunc(hostmem.IdlePeriod, func() {
		_ = p.evict(func(blk *block) bool { // a broken device fails its next call anyway
			if blk.released > before {
				return false
			}
			p.peakWanted = p.wanted
			return true
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.aging = p.stats.Cached > 0; p.aging {
			p.ageLater()
		}
	})
}

// pendingCallbacks counts the callbacks that hold up a stream. Freeing a block may wait for that stream,
// and the callback for the caller, so meanwhile a request evicts only from a full device.
var pendingCallbacks atomic.Int64

// AnyStreamHeld reports whether a callback holds up some stream, which others should then not be made to wait for.
func AnyStreamHeld() bool { return pendingCallbacks.Load() > 0 }

// shrink makes room in the budget for a request. It frees a quarter more, so that it is seldom needed.
func (p *pool) shrink(size, rounded int) error {
	if pendingCallbacks.Load() > 0 && !p.device.IsHost() {
		return nil
	}
	return p.evict(func(*block) bool { return p.stats.InUse+p.stats.Cached+int64(rounded) > p.budget(size)/4*3 })
}

// Trim returns cached memory to the system.
func (d *Device) Trim() error { return errors.Join(d.pool.trim(), d.staging.trim()) }

func (p *pool) trim() error { return p.evict(func(*block) bool { return true }) }

// evict frees cached blocks, least recently released first, for as long as more says to. It calls more with p.mu held.
func (p *pool) evict(more func(*block) bool) (err error) {
	var freed int64
	for _, blk := range p.dropCached(more) {
		freed += int64(blk.size)
		err = errors.Join(err, p.free(blk))
	}
	if p.device.IsHost() && freed > hostmem.WorthCollecting() {
		debug.FreeOSMemory()
	}
	return err
}

func (p *pool) dropCached(more func(*block) bool) []*block {
	p.mu.Lock()
	defer p.mu.Unlock()
	var blocks []*block
	for _, list := range p.cached {
		for _, b := range list {
			blocks = append(blocks, b.block)
		}
	}
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(a.released, b.released) })
	for i, blk := range blocks {
		if !more(blk) {
			return blocks[:i]
		}
		p.drop(blk, &p.stats.Cached)
		list := p.cached[blk.size]
		list[0], p.cached[blk.size] = nil, list[1:]
	}
	return blocks
}
