package machine

import (
	"errors"
	"runtime"

	"github.com/tenon/tenon/internal/core/hostmem"
)

// The collector cannot see device memory, so the pool starts a collection itself
// whenever the memory in use has doubled and has grown by at least this much.
const minCollectionGrowth = 1 << 30

// MayBeDropped notes that b is likely to be dropped without Release, which makes the next collection come sooner.
func (b *Buffer) MayBeDropped() {
	if blk := b.block; b.host == nil && !blk.foreign && !blk.suspect.Swap(true) {
		b.device.pool.suspects.Add(int64(blk.size))
	}
}

func (p *pool) collectionDue() bool {
	if suspects := p.suspects.Load(); suspects > 0 && suspects > hostmem.WorthCollecting() {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.device.IsHost() && p.stats.InUse > max(p.collectAt, minCollectionGrowth)
}

// collect takes back every block whose tensors were dropped without Release.
// It asks the weak pointers, because nothing says when cleanups will have run.
func (p *pool) collect() {
	started := p.collections.Load()
	// Asking a weak pointer during another goroutine's collection would keep the buffer alive through it.
	p.collecting.Lock()
	defer p.collecting.Unlock()
	if !p.collections.CompareAndSwap(started, started+1) {
		return // a whole one has run since this was asked for
	}
	p.suspects.Store(0)
	runtime.GC()
	p.mu.Lock()
	var abandoned []*block
	for blk := range p.blocks {
		if blk.owner.Value() == nil {
			abandoned = append(abandoned, blk)
		}
	}
	p.mu.Unlock()
	for _, blk := range abandoned {
		p.reclaim(blk)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.collectAt = p.stats.InUse + max(p.stats.InUse, minCollectionGrowth)
}

// reclaim takes back a block if its Buffer has been collected and nobody has done so yet.
func (p *pool) reclaim(blk *block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.blocks[blk]; !known || blk.owner.Value() != nil {
		return
	}
	blk.history.endSharing()
	if blk.memory != nil && !blk.foreign {
		p.cache(p.newOwner(blk))
		return
	}
	p.drop(blk, &p.stats.InUse)
	if blk.foreign {
		// Freeing may wait for a stream, which a cleanup must not do.
		go func() { _ = p.free(blk) }()
	}
}

// close frees every block, after the device's streams have been closed.
func (p *pool) close() error {
	p.mu.Lock()
	blocks := p.blocks
	p.blocks, p.cached, p.closed = nil, nil, true
	p.stats.InUse, p.stats.Cached = 0, 0
	p.mu.Unlock()
	var err error
	for blk := range blocks {
		blk.cleanup.Stop()
		err = errors.Join(err, host.stream.follow(&blk.history, Write), p.device.wrap("free", blk.memory.Free()))
	}
	return err
}
