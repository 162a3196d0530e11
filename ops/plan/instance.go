package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/core/view"
)

// An instance is a program with memory. It serves one run at a time.
type instance struct {
	*program
	blocks    []*machine.Buffer // of the workspace
	scratch   scratchPool
	flags     []faultFlag
	bound     []boundStep
	externals []external
	graphs    []graphCache // by segment

	// These are the options of the latest run.
	on       *machine.Stream
	deferred bool
	hasRun   bool

	anyOverlap bool // among the arguments and destinations, if they are too many to compare in pairs

	// generation changes with anything that a step's resolution depends on, and options with those that every step's does.
	generation, options int
}

// A boundStep is a step with operands in real memory.
type boundStep struct {
	*step
	operands   []*view.Handle // the inputs and then the outputs
	call       record.Bound
	external   []externalUse
	upcoming   *parallel.PrefetchPlan // of the weights that the host streams after this step
	fault      error                  // as it is now resolved
	inGraph    bool                   // as it is now resolved
	generation int                    // of the instance, when it was resolved
}

func newInstance(p *program, on *machine.Stream) (_ *instance, err error) {
	in := &instance{program: p, on: on, generation: 1, options: 1, graphs: make([]graphCache, len(p.segments))}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.close())
		}
	}()
	for _, b := range p.workspace.blocks {
		buffer, err := in.stream(b.device).Alloc(b.size)
		if err != nil {
			return nil, err
		}
		in.blocks = append(in.blocks, buffer)
	}
	for _, st := range slices.Concat(p.args, p.results) {
		in.externals = append(in.externals, external{storage: st})
	}
	in.bound = make([]boundStep, len(p.steps))
	for i, s := range p.steps {
		in.bindStep(&in.bound[i], s)
	}
	var upcoming *parallel.PrefetchPlan
	for i, s := range slices.Backward(p.steps) {
		in.bound[i].upcoming = upcoming
		if weights := s.streamedWeights(); weights != nil {
			upcoming = upcoming.Prepend(weights)
		}
	}
	return in, nil
}

// bindStep points a step at the workspace. Its views of arguments and results have no memory until a run.
func (in *instance) bindStep(b *boundStep, s *step) {
	b.step, b.operands = s, slices.Concat(s.inputs, s.outputs)
	for i, h := range b.operands {
		st := storageOf(h)
		if st == nil {
			continue
		}
		v := *h.View()
		b.operands[i] = view.NewHandle(&v)
		switch bound := b.operands[i].View(); {
		case v.Len == 0:
			bound.Attach(nil)
		case st.external >= 0:
			use := externalUse{of: &in.externals[st.external], recorded: h.View(), bound: bound}
			b.external, use.of.uses = append(b.external, use), append(use.of.uses, h.View())
			use.of.bitcast = use.of.bitcast || v.DType != st.whole.DType
		default:
			at := in.workspace.places[st]
			*bound = movedTo(&v, in.blocks[at.block], at.origin/v.Width+v.Offset)
		}
	}
	if s.kind != copyStep {
		b.call = s.call.Bind(b.operands[:len(s.inputs)], b.operands[len(s.inputs):], !s.checked, in.scratch.take)
	}
}

// stream returns the stream for a device's steps.
func (in *instance) stream(d *machine.Device) *machine.Stream {
	if in.on != nil && in.on.Device() == d {
		return in.on
	}
	return d.Stream()
}

// isFreeFor reports whether a run with some stream for On would have no other stream's use of the workspace to wait for.
func (in *instance) isFreeFor(on *machine.Stream) bool {
	return !in.hasRun || in.on == on || in.on != nil && in.on.Closed()
}

func (in *instance) run(args []*view.Handle, argsMoved bool, o *record.Options) (results []*view.Handle, err error) {
	if in.hasRun = true; in.on != o.On || in.deferred != o.Deferred {
		in.on, in.deferred = o.On, o.Deferred
		in.generation++
		in.options = in.generation
	}
	if in.on != nil {
		if err := in.on.Enter(); err != nil {
			return nil, failed("Run", err)
		}
		defer in.on.Leave()
	}
	if results = o.Into; !o.HasInto {
		if results, err = in.newResults(); err != nil {
			return nil, failed("Run", err)
		}
	} else if err := in.checkDestinations(args, argsMoved, results); err != nil {
		return nil, failed("Run", err)
	}
	defer in.detach()
	if in.hostBytes >= wakingBytes {
		parallel.Hold()
		defer parallel.Release()
	}
	if err = in.attach(args, results, argsMoved, o.HasInto); err == nil {
		err = in.clearFlags()
	}
	for i := 0; i < len(in.segments) && err == nil; i++ {
		if in.segments[i].device == nil || timeline.On() {
			err = in.runSteps(&in.segments[i])
		} else {
			err = in.runGraph(i)
		}
	}
	// Bad data comes first, since it may be why a later step failed. A delivery could overwrite it.
	if err = cmp.Or(in.readFlags(), err); err == nil {
		err = in.deliver(args, results)
	}
	if err == nil {
		return results, nil
	}
	if !o.HasInto {
		releaseAll(results)
	}
	return nil, err
}

func (in *instance) newResults() ([]*view.Handle, error) {
	results := make([]*view.Handle, 0, len(in.results))
	for _, st := range in.results {
		d := st.whole.Device
		h := view.NewHandle(new(st.whole.Like(d)))
		if err := h.View().Alloc(in.stream(d)); err != nil {
			releaseAll(results)
			return nil, err
		}
		results = append(results, h)
	}
	return results, nil
}

func releaseAll(handles []*view.Handle) {
	for _, h := range handles {
		h.Release()
	}
}

func (in *instance) runSteps(g *segment) error {
	for i := g.from; i < g.to; i++ {
		b := &in.bound[i]
		if err := in.resolve(b); err != nil {
			return err
		}
		if in.hostBytes >= wakingBytes {
			parallel.Expect(b.upcoming)
		}
		if err := in.runStep(b); err != nil {
			if i < len(in.overtaken) && errors.Is(err, errs.ErrArgument) { // a step that was recorded earlier may have bad data too
				return cmp.Or(in.runSteps(&segment{from: len(in.overtaken), to: len(in.overtaken) + in.overtaken[i]}), err)
			}
			return err
		}
	}
	return nil
}

// resolve points a step at this run's arguments and results, and resolves it again if they or the options have changed.
func (in *instance) resolve(b *boundStep) error {
	current := b.generation == in.generation || len(b.external) == 0 && b.generation >= in.options
	for _, use := range b.external {
		use.attach(current)
	}
	if current {
		return nil
	}
	if b.inGraph = true; b.kind == callStep {
		s := in.stream(b.step.call.Device())
		if err := b.call.Resolve(s, in.deferred && s == in.on); err != nil {
			return err
		}
		if err := b.call.Prepare(); err != nil {
			return err
		}
		r := b.call.Resolution()
		b.fault, b.inGraph = r.Fault, r.Replayable && r.RunsOn == b.device()
	} else if b.kind == copyStep && b.operands[1].View().Broadcast() {
		return failed("Run", b.operands[1].View().WhyUnwritable("an argument that the plan writes"))
	}
	b.generation = in.generation
	return nil
}

func (in *instance) runStep(b *boundStep) error {
	switch b.kind {
	case checkStep:
		return b.call.CheckData()
	case copyStep:
		src, dst := b.operands[0].View(), b.operands[1].View()
		if view.Same(dst, src) {
			return nil
		}
		if b.count != nil {
			b.count()
		}
		return in.copy(dst, src)
	}
	flag, err := in.flagFor(b)
	if err != nil {
		return err
	}
	return b.call.Run(flag)
}

func (in *instance) copy(dst, src *view.View) error {
	d := dst.Device
	if d == host {
		d = src.Device
	}
	if err := view.CopyFor("plan", in.stream(d), dst, src); err != nil {
		return failed("Run", err)
	}
	return nil
}

func (in *instance) close() (err error) {
	for i := range in.graphs {
		err = errors.Join(err, in.graphs[i].free())
	}
	for _, b := range slices.Concat(in.blocks, in.scratch.buffers) {
		b.Release()
	}
	for _, f := range in.flags {
		f.word.Release()
	}
	for _, e := range in.externals {
		if e.staging != nil {
			e.staging.Release()
		}
	}
	return err
}
