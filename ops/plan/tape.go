package plan

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A tape is the recording of one function. It implements [record.Tape].
type tape struct {
	mu      sync.Mutex // the function may use many goroutines
	stopped atomic.Bool
	steps   []*step

	args, results []*storage
	written       []int // the arguments that a step writes

	// returned has, for each result that is a view of an argument, that view.
	returned []*view.Handle

	constants
}

func newTape() *tape { return &tape{constants: newConstants()} }

func (t *tape) stop() { t.stopped.Store(true) }

// Recording implements [view.Recorder].
func (t *tape) Recording() view.Recorder {
	if t.stopped.Load() {
		return nil
	}
	return t
}

// newTemporary returns a dense stand-in like v, with storage of its own.
func (t *tape) newTemporary(v *view.View) *view.Handle {
	h := new(view.Handle)
	*h.View() = v.Like(v.Device)
	t.giveStorage(h)
	return h
}

func (t *tape) giveStorage(h *view.Handle) {
	s := &storage{tape: t, external: -1}
	h.BecomeStandIn(machine.NewPlaceholder(h.View().Device, h.View().Size(), s))
	s.whole = *h.View()
}

// recordFunc calls fn with stand-ins for args.
func (t *tape) recordFunc(fn Func, args []*view.Handle) error {
	standIns := make([]*tensor.Tensor, len(args))
	for i, arg := range args {
		if !arg.IsSpec() && arg.Recorder() == nil {
			if err := arg.Problem(fmt.Sprint("argument ", i)); err != nil {
				return err
			}
		}
		h := t.newTemporary(arg.View())
		storageOf(h).external = i
		standIns[i], t.args = (*tensor.Tensor)(h), append(t.args, storageOf(h))
	}
	results, err := fn(standIns)
	if err != nil {
		return err
	}
	for i, result := range handles(results) {
		if err := t.addResult(i, result); err != nil {
			return err
		}
	}
	for _, s := range t.steps {
		for written := range storages(s.outputs) {
			if written.isArgument() {
				t.written = append(t.written, written.external)
			}
		}
	}
	slices.Sort(t.written)
	t.written = slices.Compact(t.written)
	return nil
}

// addResult has the steps write a result in place if it is a whole temporary, and otherwise copies it at the end.
func (t *tape) addResult(i int, h *view.Handle) error {
	if h.Recorder() != t && !h.Live() {
		return h.Problem(fmt.Sprint("result ", i))
	}
	var returned *view.Handle
	if s := storageOf(h); s == nil || s.external >= 0 || !coversStorage(h) {
		if s != nil && s.isArgument() {
			returned = h.Derive(h.View())
		}
		var err error
		if h, err = t.Transfer(h.View().Device, h); err != nil {
			return err
		}
	}
	s := storageOf(h)
	s.external = len(t.args) + i
	s.whole = h.View().Like(h.View().Device) // h may have any stride on an axis of length 1
	s.whole.Attach(h.View().Buffer)
	t.results, t.returned = append(t.results, s), append(t.returned, returned)
	return nil
}

// Transfer implements [view.Recorder].
func (t *tape) Transfer(d *machine.Device, src *view.Handle) (*view.Handle, error) {
	dst := t.newTemporary(new(src.View().Like(d)))
	return dst, t.add(newCopy(dst, src))
}

// Record implements [record.Tape].
func (t *tape) Record(call record.Call, inputs, outputs []*view.Handle) error {
	for _, h := range outputs {
		if h.Recorder() == nil {
			t.giveStorage(h)
		}
	}
	return t.add(&step{call: call, inputs: slices.Clone(inputs), outputs: slices.Clone(outputs)})
}

// add appends a step, after giving it handles of its own, since the function may release those that it holds.
func (t *tape) add(s *step) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped.Load() {
		return errs.Argumentf("plan.New returned while this call was being recorded; wait for every goroutine in the plan's function")
	}
	for _, operands := range [...][]*view.Handle{s.inputs, s.outputs} {
		for i, h := range operands {
			if isConstant(h) {
				if operands[i], err = t.keepConstant(h); err != nil {
					return err
				}
			} else if h != nil {
				operands[i] = h.Derive(h.View())
			}
		}
	}
	if s.kind == callStep {
		if err := s.resolve(); err != nil {
			return err
		}
	}
	t.steps = append(t.steps, s)
	return nil
}

// movedTo returns v with another buffer and offset.
func movedTo(v *view.View, b *machine.Buffer, offset int) view.View {
	moved := *v
	moved.Offset = offset
	moved.Attach(b)
	return moved
}
