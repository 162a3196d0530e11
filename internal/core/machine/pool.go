package machine

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// A block is an allocation as the pool knows it. It must not point to its Buffer, nor to host memory:
// the collector finds abandoned blocks by finding their Buffers unreachable.
type block struct {
	memory         driver.Memory // nil on the host
	size           int
	space, address uint64
	foreign        bool
	placeholderOf  any // the owner, if it has no memory
	history        history
	owner          weak.Pointer[Buffer]
	cleanup        runtime.Cleanup
	wanted         int         // the bytes that its tensor asked for; 0 in the cache
	suspect        atomic.Bool // see MayBeDropped
	released       uint64      // the pool's count of releases when it last entered the cache
}

// A pool keeps a device's released buffers for reuse, and its accounts.
type pool struct {
	evicting sync.Mutex   // held by one request at a time while the device is full
	waiting  atomic.Int32 // the requests that hold it or wait for it

	device      *Device
	limited     atomic.Bool  // by SetMemoryLimit
	suspects    atomic.Int64 // the bytes of the blocks that have become suspect since the last collection
	collecting  sync.Mutex
	collections atomic.Uint64 // those started

	mu                 sync.Mutex
	wanted, peakWanted int64 // like InUse and Peak, but not rounded; the peak is forgotten when blocks go unused
	releases           uint64
	blocks             map[*block]struct{} // in use or cached
	cached             map[int][]*Buffer   // by block size, oldest first
	stats              Stats
	collectAt          int64 // the use at which to look for abandoned blocks
	aging              bool
	closed             bool
}

// Stats are a device's accounts, in bytes unless they are counts.
type Stats struct {
	InUse, Peak, Cached, Limit int64
	Allocations, Reuses        int64
	Uploaded, Downloaded       int64
}

func (p *pool) get(s *Stream, size int) (*Buffer, error) {
	info := p.device.Info()
	if info.MaxAllocation > 0 && int64(size) > info.MaxAllocation {
		return nil, errs.Newf(errs.ErrOutOfMemory, "%s: out of memory: %d bytes is over the device's limit of %d for one allocation",
			p.device, size, info.MaxAllocation)
	}
	_, rounded := sizeClass(size)
	if info.MaxAllocation > 0 {
		rounded = int(min(int64(rounded), info.MaxAllocation))
	}
	if p.waiting.Load() > 0 {
		// Let those who are making room have it first.
		p.evicting.Lock()
		p.evicting.Unlock() //nolint:staticcheck // it is taken only to wait
	}
	if b := p.reuse(s, size, rounded, maxBusyBlocks); b != nil {
		return b, nil
	}
	if p.collectionDue() {
		p.collect()
		if b := p.reuse(s, size, rounded, maxBusyBlocks); b != nil {
			return b, nil
		}
	}
	if p.overBudget(size, rounded) {
		if b := p.reuseLarger(s, size); b != nil {
			return b, nil
		}
		if err := p.shrink(size, rounded); err != nil {
			return nil, err
		}
	}
	b, err := p.grow(size, rounded)
	if !errors.Is(err, errs.ErrOutOfMemory) {
		return b, err
	}
	return p.getWhenFull(s, size, rounded)
}

// getWhenFull tries everything that could make room: the exact size, a collection, and an empty cache.
func (p *pool) getWhenFull(s *Stream, size, rounded int) (b *Buffer, err error) {
	if s.queue != nil {
		_ = s.queue.Sync() // queued host work holds on to released buffers; waiting cannot fail
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	p.evicting.Lock()
	defer p.evicting.Unlock()
	// Requests that were already under way may take the room that this one makes, so it goes on for as long as they get any.
	const fewestRounds, mostRounds = 3, 100
	for round, contested := 0, false; round < fewestRounds || contested && round < mostRounds; round++ {
		granted := p.granted()
		for _, fit := range []int{rounded, size} {
			if b := p.reuse(s, size, fit, 1); b != nil {
				return b, nil
			}
		}
		if round == 0 {
			if b, err = p.grow(size, size); !errors.Is(err, errs.ErrOutOfMemory) {
				return b, err // an earlier request has made enough room
			}
		}
		if limit := p.device.Stats().Limit; limit == 0 || int64(size) <= limit {
			p.collect()
			if b := p.reuse(s, size, rounded, 1); b != nil {
				return b, nil
			}
			if err := p.trim(); err != nil {
				return nil, err
			}
		}
		if b, err = p.grow(size, size); !errors.Is(err, errs.ErrOutOfMemory) {
			return b, err
		}
		contested = p.granted() != granted
	}
	stats := p.device.Stats()
	return nil, errs.Newf(errs.ErrOutOfMemory, "%s: out of memory: %d bytes wanted, with %d in use and a limit of %d (%w)",
		p.device, size, stats.InUse, stats.Limit, err)
}

// granted counts the requests that have been served.
func (p *pool) granted() int64 {
	stats := p.device.Stats()
	return stats.Allocations + stats.Reuses
}

// noteWanted needs p.mu. It records how much of a block is now asked for.
func (p *pool) noteWanted(blk *block, size int) {
	p.wanted += int64(size - blk.wanted)
	blk.wanted = size
	if size > 0 {
		p.peakWanted, p.stats.Peak = max(p.peakWanted, p.wanted), max(p.stats.Peak, p.stats.InUse)
	}
}

var errLimit = errs.Newf(errs.ErrOutOfMemory, "over the limit")

// grow serves a request for wanted bytes with a new block of size.
func (p *pool) grow(wanted, size int) (*Buffer, error) {
	p.mu.Lock()
	limit := p.limit()
	fits := limit == 0 || p.stats.InUse+p.stats.Cached+int64(size) <= limit
	if fits {
		p.stats.InUse += int64(size)
	}
	p.mu.Unlock()
	if !fits {
		return nil, errLimit
	}
	blk := &block{size: size}
	var hostMemory unsafe.Pointer
	var err error
	if p.device.IsHost() {
		hostMemory, err = makeHostMemory(size)
	} else {
		err = p.device.whileOpen("allocate", func() (err error) {
			blk.memory, err = p.device.driver.Alloc(size)
			return err
		})
	}
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stats.InUse -= int64(size)
		return nil, err
	}
	return p.track(blk, wanted, hostMemory)
}

// limit needs p.mu. A device's own size is a limit too, since some drivers overcommit.
func (p *pool) limit() int64 {
	if p.stats.Limit > 0 {
		return p.stats.Limit
	}
	return p.device.Info().Memory
}

// track enters a new block in the accounts.
func (p *pool) track(blk *block, wanted int, hostMemory unsafe.Pointer) (*Buffer, error) {
	blk.space = 1<<63 | uint64(uintptr(unsafe.Pointer(blk)))
	if addressed, ok := blk.memory.(driver.Addressed); ok {
		blk.space, blk.address = addressed.Address()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, p.device.errClosed()
	}
	if p.blocks == nil {
		p.blocks, p.cached = map[*block]struct{}{}, map[int][]*Buffer{}
	}
	p.blocks[blk] = struct{}{}
	if !blk.foreign {
		p.stats.Allocations++
		p.noteWanted(blk, wanted)
	}
	b := p.newOwner(blk)
	b.host, b.zeroed = hostMemory, hostMemory != nil
	return b, nil
}

// newOwner needs p.mu. The Buffer is cached with its block, so only new blocks pay for a cleanup.
func (p *pool) newOwner(blk *block) *Buffer {
	b := &Buffer{device: p.device, block: blk}
	if !p.device.IsHost() {
		b.history.Store(&blk.history)
	}
	blk.owner = weak.Make(b)
	blk.cleanup = runtime.AddCleanup(b, p.reclaim, blk)
	return b
}

// put takes back a buffer that has no references.
func (p *pool) put(b *Buffer) {
	if p.device.IsHost() {
		b.reset()
	} else {
		b.block.history.endSharing()
		b.exposed.CompareAndSwap(true, false)
	}
	p.mu.Lock()
	if _, known := p.blocks[b.block]; !known {
		p.mu.Unlock()
		return
	}
	if !b.block.foreign && !b.exposed.Load() {
		p.cache(b)
		p.mu.Unlock()
		return
	}
	p.drop(b.block, &p.stats.InUse)
	p.mu.Unlock()
	_ = p.free(b.block) // Release reports nothing, and a broken device fails its next call anyway
}

// drop needs p.mu. It takes a block out of the accounts, where it stood in total.
func (p *pool) drop(blk *block, total *int64) {
	blk.cleanup.Stop()
	delete(p.blocks, blk)
	p.noteWanted(blk, 0)
	if !blk.foreign {
		*total -= int64(blk.size)
	}
}

// free returns a dropped block to the driver, once queued work has finished with it.
func (p *pool) free(blk *block) error {
	if blk.memory == nil {
		return nil
	}
	return errors.Join(host.stream.follow(&blk.history, Write), p.device.whileOpen("free", blk.memory.Free))
}

// Stats returns d's accounts.
func (d *Device) Stats() Stats {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	stats := d.pool.stats
	stats.Limit, stats.Uploaded, stats.Downloaded = d.pool.limit(), d.uploaded.Load(), d.downloaded.Load()
	return stats
}

// SetMemoryLimit bounds the bytes in use and cached. With 0 the bound is the device's size.
func (d *Device) SetMemoryLimit(bytes int64) error {
	if bytes < 0 {
		return errs.Argumentf("%s: the memory limit is %d, want 0 or more", d, bytes)
	}
	d.pool.mu.Lock()
	d.pool.stats.Limit = bytes
	d.pool.limited.Store(bytes > 0)
	over := bytes > 0 && d.pool.stats.InUse+d.pool.stats.Cached > bytes
	d.pool.mu.Unlock()
	if over {
		return d.pool.trim()
	}
	return nil
}
