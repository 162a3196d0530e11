package machine

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// An Access is what queued work does with a buffer.
type Access bool

// The kinds of access. A write may read too.
const (
	Read  Access = false
	Write Access = true
)

// A use is the last epochs in which one stream touched some memory, and wrote it.
type use struct {
	stream           *Stream
	touched, written uint64
}

func (u use) finished() bool { return u.touched <= u.stream.finished.Load() }

// history holds the uses of some memory that may not have finished. It outlives the buffer in the pool,
// so reusing memory on another stream is just one more write after a read.
type history struct {
	mu   sync.Mutex
	uses []use

	// Most memory stays on one stream. While uses has one entry, these repeat it, to be read with no lock.
	sole     atomic.Pointer[Stream]
	soleMark atomic.Uint64
}

// mark packs a stream's epoch and an access, such that no two streams' marks are alike.
func (s *Stream) mark(epoch uint64, access Access) uint64 {
	packed := s.serial<<40 ^ epoch<<1
	if access == Write {
		packed |= 1
	}
	return packed
}

// Before makes later work on s wait for the work on other streams that conflicts with an access to b.
// Queue the work next, and then call After.
func (s *Stream) Before(b *Buffer, access Access) error {
	if b.mayAlias() {
		var space [4]use
		if err := s.followUses(b.aliasUses(space[:0]), access); err != nil {
			return err
		}
	}
	if h := b.history.Load(); h != nil && h.sole.Load() != s {
		return s.follow(h, access)
	}
	return nil
}

func (s *Stream) follow(h *history, access Access) error {
	var space [4]use
	h.mu.Lock()
	uses := append(space[:0], h.uses...)
	h.mu.Unlock()
	return s.followUses(uses, access)
}

func (s *Stream) followUses(uses []use, access Access) error {
	for _, u := range uses {
		epoch := u.written
		if access == Write {
			epoch = u.touched
		}
		if u.stream != s && epoch > u.stream.finished.Load() {
			if err := s.followStream(u.stream, epoch); err != nil {
				return err
			}
		}
	}
	return nil
}

// followStream records its event only now that one is needed, so work on one stream pays for none.
func (s *Stream) followStream(other *Stream, epoch uint64) error {
	if s.inline || s.device != other.device {
		defer waited()
		return other.drain()
	}
	if s.hasWaited(other, epoch) {
		return nil
	}
	if !other.join() {
		return nil
	}
	defer other.Leave()
	epoch = other.epoch.Add(1)
	event, err := other.work.Record()
	if err == nil {
		err = errors.Join(s.work.Wait(event), event.Free())
	}
	if err == nil {
		s.noteWaited(other, epoch)
	}
	return s.device.wrap("order two streams", err)
}

func (s *Stream) hasWaited(other *Stream, epoch uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waited[other] >= epoch
}

func (s *Stream) noteWaited(other *Stream, epoch uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waited == nil {
		s.waited = map[*Stream]uint64{}
	}
	if _, known := s.waited[other]; !known {
		maps.DeleteFunc(s.waited, func(old *Stream, epoch uint64) bool { return epoch <= old.finished.Load() })
	}
	s.waited[other] = max(s.waited[other], epoch)
}

// After notes that work which accesses b has been queued on s.
func (s *Stream) After(b *Buffer, access Access) {
	if s.inline {
		return
	}
	epoch := s.epoch.Load() + 1
	if b.mayAlias() {
		s.noteAliasUse(b, access, epoch)
	}
	if h := b.history.Load(); h != nil && h.sole.Load() == s {
		if known := h.soleMark.Load(); known == s.mark(epoch, access) || known == s.mark(epoch, Write) {
			return
		}
	}
	s.stamp(b, access, epoch)
}

// Share orders s after all work on b, and from now on all work on b after s: foreign code may write b there.
func (s *Stream) Share(b *Buffer) error {
	if err := s.Enter(); err != nil {
		return err
	}
	defer s.Leave()
	if err := s.Before(b, Write); err != nil {
		return err
	}
	if s.driver != nil {
		b.exposed.Store(true) // the address may come back by WrapMemory
		s.noteAliasUse(b, Write, s.epoch.Load()+1)
	}
	if !s.inline {
		s.stamp(b, Write, forever)
	}
	return nil
}

func (s *Stream) stamp(b *Buffer, access Access, epoch uint64) {
	if b.history.Load() == nil {
		b.history.CompareAndSwap(nil, new(history))
	}
	h := b.history.Load()
	h.mu.Lock()
	defer h.mu.Unlock()
	own := use{stream: s}
	kept := h.uses[:0]
	for _, u := range h.uses {
		switch {
		case u.stream == s:
			own = u
		case u.finished(), access == Write && s.hasWaited(u.stream, u.touched):
			// Whoever waits for this write waits for that use too.
		default:
			kept = append(kept, u)
		}
	}
	own.touched = max(own.touched, epoch)
	if access == Write {
		own.written = max(own.written, epoch)
	}
	h.uses = append(kept, own) //nolint:gocritic // kept is h.uses, filtered in place
	h.publish()
}

// publish needs h.mu.
func (h *history) publish() {
	var sole *Stream
	if u := h.uses[0]; len(h.uses) == 1 && u.touched != forever {
		sole = u.stream
		h.soleMark.Store(sole.mark(u.touched, u.written == u.touched))
	}
	if h.sole.Load() != sole {
		h.sole.Store(sole)
	}
}

// endSharing takes foreign code to have queued all its work on the memory.
func (h *history) endSharing() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, u := range h.uses {
		if u.touched == forever {
			now := u.stream.epoch.Load() + 1
			h.uses[i] = use{u.stream, now, now}
		}
	}
}

// idleFor reports whether s could write the memory without waiting.
func (h *history) idleFor(s *Stream) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !slices.ContainsFunc(h.uses, func(u use) bool { return u.stream != s && !u.finished() })
}

// Writer returns a stream on which b can be read with little waiting: the last to write it, if that may be running.
func (b *Buffer) Writer() *Stream {
	if h := b.history.Load(); h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, u := range slices.Backward(h.uses) {
			if u.written > u.stream.finished.Load() && u.stream.device == b.device {
				return u.stream
			}
		}
	}
	return b.device.stream
}
