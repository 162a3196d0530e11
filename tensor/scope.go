package tensor

import (
	"fmt"
	"runtime"
	"sync"
)

// A Scope owns the results of many calls, so that they need one error check and one release.
// After a call fails, those that take its nil result fail too, and [Scope.Err] has the first error.
// The zero Scope is ready to use. A nil one owns nothing, and its Err says that it is nil.
type Scope struct {
	mu    sync.Mutex
	owned []*Tensor
	err   error
}

// Track takes the results of a call. It notes an error and returns nil, or else returns t.
//
// The scope adopts t unless a scope owns it, or it has been an op's destination since it was made or last kept.
// So tracking an update of a cache does not release the cache.
func (s *Scope) Track(t *Tensor, err error) *Tensor {
	if !s.track(err, t) {
		return nil
	}
	return t
}

// Track2 is [Scope.Track] for a call with two results.
func (s *Scope) Track2(a, b *Tensor, err error) (*Tensor, *Tensor) {
	if !s.track(err, a, b) {
		return nil, nil
	}
	return a, b
}

// TrackAll is [Scope.Track] for a call with a list of results.
func (s *Scope) TrackAll(ts []*Tensor, err error) []*Tensor {
	if !s.track(err, ts...) {
		return nil
	}
	return ts
}

func (s *Scope) track(err error, results ...*Tensor) bool {
	if s == nil {
		return err == nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if s.err == nil {
			_, file, line, _ := runtime.Caller(2) // the caller of Track, Track2 or TrackAll
			s.err = fmt.Errorf("%s:%d: %w", file, line, err)
		}
		return false
	}
	for _, t := range results {
		if t != nil && t.handle().EnterScope(len(s.owned)) {
			s.owned = append(s.owned, t)
		}
	}
	return true
}

// Keep makes the caller the owner of t again, if s owns it, and returns t.
// Another scope can then adopt t, even if it was updated in place while s owned it.
func (s *Scope) Keep(t *Tensor) *Tensor {
	if s == nil || t == nil {
		return t
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot, last := t.handle().Slot(), len(s.owned)-1; uint(slot) < uint(len(s.owned)) && s.owned[slot] == t {
		s.owned[last].handle().SetSlot(int(slot))
		s.owned[slot], s.owned[last] = s.owned[last], nil
		s.owned = s.owned[:last]
		t.handle().LeaveScope()
	}
	return t
}

// Err returns the first error that s has tracked, also after Close.
// It begins with the file and line of the Track, and wraps the call's own error.
func (s *Scope) Err() error {
	if s == nil {
		return badArgument("Scope", "the scope is nil")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Close releases the tensors that s owns. The scope can then track more.
func (s *Scope) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.owned {
		t.Release()
	}
	clear(s.owned)
	s.owned = s.owned[:0]
}
