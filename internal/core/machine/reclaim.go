package machine

import (
	"errors"
	"runtime"
	"slices"
)

// The collector cannot see device memory, so the pool starts a collection itself
// whenever the memory in use has doubled and has grown by at least this much.
const minCollectionGrowth = 1 << 30

func (p *pool) collectionDue() bool {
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

// Trim returns cached memory to the driver, or on the host to the collector.
func (d *Device) Trim() error { return errors.Join(d.pool.trim(), d.staging.trim()) }

func (p *pool) trim() error {
	p.mu.Lock()
	var dropped []*block
	for _, list := range p.cached {
		for _, b := range list {
			p.drop(b.block, &p.stats.Cached)
			dropped = append(dropped, b.block)
		}
	}
	clear(p.cached)
	p.mu.Unlock()
	var err error
	for _, blk := range dropped {
		err = errors.Join(err, p.free(blk))
	}
	return err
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

// ageAtNextCollection needs p.mu. The host's cache shrinks as a sync.Pool does, so an idle program gives it back.
func (p *pool) ageAtNextCollection() {
	p.aging = true
	runtime.AddCleanup(new(*byte), (*pool).age, p)
}

func (p *pool) age() {
	const maxIdleCycles = 2
	p.mu.Lock()
	defer p.mu.Unlock()
	for size, list := range p.cached {
		p.cached[size] = slices.DeleteFunc(list, func(b *Buffer) bool {
			b.block.idleCycles++
			if b.block.idleCycles <= maxIdleCycles {
				return false
			}
			p.drop(b.block, &p.stats.Cached)
			return true
		})
	}
	p.aging = false
	if p.stats.Cached > 0 {
		p.ageAtNextCollection()
	}
}
