package plan

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
)

// A storage is the memory behind some stand-ins.
type storage struct {
	*tape
	whole view.View // dense, over all of it

	// external is its place among a run's arguments and then its results, or -1 for a temporary of the workspace.
	external int
}

func (s *storage) isArgument() bool { return s.external >= 0 && s.external < len(s.args) }

// storageOf returns nil for a constant, and for an input that was omitted.
func storageOf(h *view.Handle) *storage {
	if h == nil || h.View().Buffer == nil {
		return nil
	}
	s, _ := h.View().Buffer.Owner().(*storage)
	return s
}

func isConstant(h *view.Handle) bool { return h != nil && storageOf(h) == nil }

// coversStorage reports whether a stand-in is all of its storage, in order.
func coversStorage(h *view.Handle) bool {
	v := h.View()
	return v.Dense && v.Offset == 0 && v.Size() == storageOf(h).whole.Size()
}

// fillsStorage reports whether a destination, which repeats no element, is all of its storage in any order.
func fillsStorage(h *view.Handle) bool { return h.View().Size() == storageOf(h).whole.Size() }

type stepKind uint8

const (
	callStep  stepKind = iota // an op
	copyStep                  // of its one input to its one output, on any devices
	checkStep                 // only the guard of an op
)

// A step is one thing that a run does. Its operands are stand-ins, or for inputs constants too, or nil if omitted.
// A pass that changes a step makes a new one, since the plan keeps the steps as they were recorded.
type step struct {
	kind            stepKind
	inputs, outputs []*view.Handle

	call       record.Call
	resolution record.Resolution
	checked    bool     // its guard has nothing left to do
	fused      []string // the recorded ops that it stands for, if it is not one of them
	count      func()   // for a copy that the dispatcher would have counted
}

func newCopy(dst, src *view.Handle) *step {
	return &step{kind: copyStep, inputs: []*view.Handle{src}, outputs: []*view.Handle{dst}}
}

func (s *step) clone() *step {
	c := *s
	c.inputs, c.outputs = slices.Clone(s.inputs), slices.Clone(s.outputs)
	return &c
}

// resolve updates the resolution of a call, for its operands as they are now.
func (s *step) resolve() error {
	b := s.call.Bind(s.inputs, s.outputs, !s.checked, nil)
	err := b.Resolve(s.call.Device().Stream(), false)
	if err == nil {
		s.resolution = b.Resolution()
	}
	return err
}

// device returns where a step's work is done. A transfer is the work of the device that is not the host.
func (s *step) device() *machine.Device {
	switch {
	case s.kind == callStep:
		return s.resolution.RunsOn
	case s.kind == checkStep:
		return host
	case s.outputs[0].View().Device == host:
		return s.inputs[0].View().Device
	}
	return s.outputs[0].View().Device
}

// storages yields the storage of each stand-in among some operands.
func storages(operands ...[]*view.Handle) iter.Seq[*storage] {
	return func(yield func(*storage) bool) {
		for _, list := range operands {
			for _, h := range list {
				if s := storageOf(h); s != nil && !yield(s) {
					return
				}
			}
		}
	}
}
