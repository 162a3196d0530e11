package view

import (
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
)

// A Recorder owns the placeholder buffers of a plan's stand-ins: the handles that have a place but no values.
type Recorder interface {
	// Recording returns what the calls on the stand-in are recorded by, or nil once the plan has been made.
	Recording() Recorder

	// Transfer records a dense copy of src on a device, and returns a stand-in for it.
	Transfer(d *machine.Device, src *Handle) (*Handle, error)
}

// BecomeStandIn gives a handle under construction a placeholder whose owner is a [Recorder].
// Even an empty stand-in has one, since that is how it finds its recording.
func (h *Handle) BecomeStandIn(placeholder *machine.Buffer) {
	if h.view.Buffer = placeholder; h.view.Len > 0 {
		h.view.Attach(placeholder)
	}
	h.state.Store(standIn)
}

// IsStandIn reports whether h is a stand-in that has not been released.
func (h *Handle) IsStandIn() bool { return h != nil && h.state.Load()&standIn != 0 }

// Recorder returns what records the calls on h, or nil unless h is a stand-in of a plan that is being made.
func (h *Handle) Recorder() Recorder {
	if !h.IsStandIn() {
		return nil
	}
	return h.view.Buffer.Owner().(Recorder).Recording()
}

func (h *Handle) standInProblem(role string) error {
	if h.Recorder() == nil {
		return errs.Argumentf("%s is a stand-in that was kept after plan.New returned; return it from the plan's function, and use Run's result", role)
	}
	return errs.Argumentf("%s is a stand-in, whose values do not exist yet; return it from the plan's function, and read Run's result", role)
}

// Frozen reports whether v's storage is a constant of a plan.
func (v *View) Frozen() bool { return v.Buffer != nil && v.Buffer.Frozen() }

// WhyUnwritable says why a view with the given role cannot be a destination, or returns nil.
func (v *View) WhyUnwritable(role string) error {
	switch {
	case v.Frozen():
		return errs.Argumentf("%s shares its storage with a constant of a plan; pass that to the plan as an argument, or close the plan first", role)
	case v.Broadcast():
		return errs.Argumentf("%s is a broadcast view, want one that repeats no element", role)
	}
	return nil
}

// AsList returns a list that holds only h, without allocating. Only the goroutine that may write to h can call it.
func (h *Handle) AsList() []*Handle {
	if h == nil {
		return []*Handle{nil}
	}
	h.self[0] = h
	return h.self[:]
}
