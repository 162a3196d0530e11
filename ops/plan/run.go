package plan

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

func (s *state) run(args []*view.Handle, o *record.Options) ([]*view.Handle, error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return nil, failed("Run", errs.Newf(errs.ErrClosed, "the plan is closed"))
	}
	if err := s.optimized.checkCall(args, o); err != nil {
		return nil, failed("Run", err)
	}
	p := s.optimized
	in, err := p.acquire(o.On)
	argsMoved := err == nil && !in.sameArguments(args)
	if argsMoved && s.tape.writesSharedMemory(args) {
		p.release(in)
		if p, err = s.inOrderProgram(); err == nil {
			in, err = p.acquire(o.On)
		}
		argsMoved = err == nil && !in.sameArguments(args)
	}
	if err != nil {
		return nil, failed("Run", err)
	}
	defer p.release(in)
	return in.run(args, argsMoved, o)
}

func (s *state) inOrderProgram() (_ *program, err error) {
	s.inOrder.Lock()
	defer s.inOrder.Unlock()
	if s.inOrder.program == nil {
		s.inOrder.program, err = compile(s.tape, dropDead(s.tape.steps), true)
	}
	return s.inOrder.program, err
}

// checkCall refuses arguments and options that do not suit the plan.
func (p *program) checkCall(args []*view.Handle, o *record.Options) error {
	switch {
	case len(args) != len(p.args):
		return errs.Argumentf("got %d arguments, want %d", len(args), len(p.args))
	case o.HasInto && len(o.Into) != len(p.results):
		return errs.Argumentf("Into has %d destinations, want %d", len(o.Into), len(p.results))
	case o.On != nil && !slices.Contains(p.devices, o.On.Device()):
		return errs.Argumentf("the stream of On is of %s, want one of a device that the plan uses: %v", o.On.Device(), p.devices)
	}
	for i, h := range args {
		if err := checkTensor("argument", i, h, &p.args[i].whole, true); err != nil {
			return err
		}
	}
	for _, i := range p.written {
		if args[i].View().Frozen() {
			return args[i].View().WhyUnwritable(fmt.Sprintf("argument %d, which the plan writes,", i))
		}
	}
	for i, h := range o.Into {
		if err := checkTensor("the destination for result", i, h, &p.results[i].whole, false); err != nil {
			return err
		}
		if h.View().Broadcast() || h.View().Frozen() {
			return h.View().WhyUnwritable(fmt.Sprint("the destination for result ", i))
		}
	}
	return nil
}

func checkTensor(role string, i int, h *view.Handle, want *view.View, sameDevice bool) error {
	if !h.Live() {
		if h.Recorder() != nil {
			return errs.Argumentf("%s %d is a stand-in; to use one plan's work in another, call its function", role, i)
		}
		return h.Problem(fmt.Sprint(role, " ", i))
	}
	if v := h.View(); !v.Is(want.DType, want.Dims()) || sameDevice && v.Device != want.Device {
		return errs.Argumentf("%s %d is %s, want %s as the plan was recorded with; make another plan for another shape",
			role, i, describe(v), describe(want))
	}
	return nil
}

func describe(v *view.View) string {
	return fmt.Sprintf("%v%v on %s", tensor.DType(v.DType), v.Dims(), v.Device)
}

// writesSharedMemory reports whether an argument that the plan writes shares memory with another, or repeats an element.
func (t *tape) writesSharedMemory(args []*view.Handle) bool {
	if arePairsMany(len(t.written), len(args)) {
		_, _, found := view.FindOverlap(args)
		return found || slices.ContainsFunc(t.written, func(i int) bool { return args[i].View().Broadcast() })
	}
	return slices.ContainsFunc(t.written, func(i int) bool { return t.isSharedAndWritten(args, i) })
}

// isSharedAndWritten reports whether the plan could change an element of an argument by a write to another element.
func (t *tape) isSharedAndWritten(args []*view.Handle, i int) bool {
	v := args[i].View()
	if _, written := slices.BinarySearch(t.written, i); written {
		return v.Broadcast() || overlapsAny(v, args[:i]) || overlapsAny(v, args[i+1:])
	}
	return slices.ContainsFunc(t.written, func(j int) bool { return overlapsAny(v, args[j:j+1]) })
}

// arePairsMany reports whether sorting two lists of views is quicker than comparing each pair.
func arePairsMany(m, n int) bool { return int64(m)*int64(n) > 1<<18 }

func overlapsAny(v *view.View, others []*view.Handle) bool {
	return slices.ContainsFunc(others, func(h *view.Handle) bool { return view.Near(v, h.View()) && view.Overlap(v, h.View()) })
}
