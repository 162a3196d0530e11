package tensor

import (
	"slices"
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
// The scope adopts t only if no scope owns it and it has never been an op's destination,
// so tracking an update of a cache does not release the cache.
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
			s.err = err
		}
		return false
	}
	for _, t := range results {
		if t != nil && t.handle().EnterScope() {
			s.owned = append(s.owned, t)
		}
	}
	return true
}

// Keep makes the caller the owner of t again, if s owns it, and returns t.
func (s *Scope) Keep(t *Tensor) *Tensor {
	if s == nil {
		return t
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, owned := range slices.Backward(s.owned) {
		if owned == t {
			s.owned = slices.Delete(s.owned, i, i+1)
			t.handle().LeaveScope()
			break
		}
	}
	return t
}

// Err returns the first error that s has tracked, also after Close.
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
