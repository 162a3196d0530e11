package view

import (
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/errs"
)

// A Handle is a View that holds one reference to its buffer. It is the struct behind
// tensor.Tensor and dispatch.Operand, which is why its fields are not exported.
type Handle struct {
	_ [0]func() // not comparable, so that the public type may gain any field

	view  View
	state atomic.Uint32
	slot  atomic.Uint32 // its index in the scope that owns it
	self  [1]*Handle    // see AsList
}

const (
	live        = 1 << iota // it has storage
	spec                    // it never had any
	standIn                 // it stands for a tensor while a plan is recorded
	released                // by its owner
	destination             // it has been written by Into
	scoped                  // a Scope owns it
)

// NewHandle returns a handle that takes over v's reference.
func NewHandle(v *View) *Handle {
	h := &Handle{view: *v}
	h.Activate()
	return h
}

// NewSpec returns a handle with no storage.
func NewSpec(v *View) *Handle {
	h := &Handle{view: *v}
	h.state.Store(spec)
	return h
}

// Derive returns a handle on v, a view of h's buffer, with a reference of its own.
func (h *Handle) Derive(v *View) *Handle {
	if h.IsSpec() {
		return NewSpec(v)
	}
	if h.IsStandIn() {
		derived := &Handle{view: *v}
		derived.BecomeStandIn(h.view.Buffer)
		return derived
	}
	if v.Buffer != nil {
		v.Buffer.Retain()
	}
	return NewHandle(v)
}

// View returns h's view, which only its maker may change.
func (h *Handle) View() *View { return &h.view }

// Activate declares that a handle under construction now has its storage.
func (h *Handle) Activate() { h.state.Store(live) }

// Live reports whether h has storage.
func (h *Handle) Live() bool { return h != nil && h.state.Load()&live != 0 }

// IsSpec reports whether h only describes a tensor.
func (h *Handle) IsSpec() bool { return h != nil && h.state.Load()&spec != 0 }

// Problem says why h is not Live, of a tensor with the given role, or returns nil.
func (h *Handle) Problem(role string) error {
	switch {
	case h.Live():
		return nil
	case h == nil:
		return errs.Argumentf("%s is nil", role)
	case h.IsStandIn():
		return h.standInProblem(role)
	case h.IsSpec():
		return errs.Argumentf("%s is from tensor.Spec and has no storage; it serves only Explain and plan.New", role)
	case h.state.Load()&released != 0:
		return errs.Newf(errs.ErrReleased, "%s was released", role)
	}
	return errs.Argumentf("%s is a zero Tensor; make one with a function of package tensor", role)
}

// Release drops h's reference, the first time.
func (h *Handle) Release() {
	for {
		state := h.state.Load()
		if state&(live|spec|standIn) == 0 {
			return
		}
		if h.state.CompareAndSwap(state, released) {
			h.view.Free()
			return
		}
	}
}

// MarkDestination keeps scopes from adopting h.
func (h *Handle) MarkDestination() {
	if h.state.Load()&destination == 0 {
		h.state.Or(destination)
	}
}

// EnterScope reports whether a scope may own h, and if so notes that one does, in the given slot.
func (h *Handle) EnterScope(slot int) bool {
	for {
		state := h.state.Load()
		if state&scoped != 0 {
			return false
		}
		if state&destination != 0 {
			// It is either a cache that the caller updates, or a result that nobody will release.
			if b := h.view.Buffer; b != nil {
				b.MayBeDropped()
			}
			return false
		}
		if h.state.CompareAndSwap(state, state|scoped) {
			h.SetSlot(slot)
			return true
		}
	}
}

// Slot returns h's index in the scope that owns it.
func (h *Handle) Slot() uint32 { return h.slot.Load() }

// SetSlot changes what Slot returns.
func (h *Handle) SetSlot(slot int) { h.slot.Store(uint32(slot)) }

// LeaveScope makes h a new result again, which any scope may adopt until it is next a destination.
func (h *Handle) LeaveScope() { h.state.And(^uint32(scoped | destination)) }
