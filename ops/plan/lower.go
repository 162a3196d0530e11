package plan

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
)

// A lowering turns the copies and the host's checks that are inside calls into steps of their own.
// Calls can then share a copy, a constant is copied only once, and what is left of a call can go in a graph.
type lowering struct {
	*tape
	aliasing
	lowered []*step

	writes    map[*storage]int // how many steps so far have written each class
	lastWrite map[*storage]int // the index of the last step of all that does
	copied    map[copyKey]*view.Handle
}

// aliasing says which storages may overlap.
type aliasing struct{ argsOverlap bool }

// class returns one storage for all those that may overlap s.
func (a aliasing) class(s *storage) *storage {
	if a.argsOverlap && s.isArgument() {
		return s.args[0]
	}
	return s
}

// A copyKey names the values of a view at one time, on the device that they are copied to.
type copyKey struct {
	view   view.View
	writes int
	on     *machine.Device
}

func lower(t *tape, steps []*step, a aliasing) ([]*step, error) {
	l := lowering{tape: t, aliasing: a, writes: map[*storage]int{}, lastWrite: map[*storage]int{}, copied: map[copyKey]*view.Handle{}}
	for i, s := range steps {
		for written := range storages(s.outputs) {
			l.lastWrite[l.class(written)] = i + 1
		}
	}
	for i, s := range steps {
		if s.kind != callStep {
			l.emit(s)
		} else if err := l.lowerCall(s.clone(), i); err != nil {
			return nil, err
		}
	}
	return l.lowered, nil
}

func (l *lowering) emit(s *step) {
	l.lowered = append(l.lowered, s)
	for written := range storages(s.outputs) {
		l.writes[l.class(written)]++
	}
}

func (l *lowering) lowerCall(s *step, index int) (err error) {
	if err := l.separateGuard(s); err != nil {
		return err
	}
	if err := l.uploadLiveInputs(s); err != nil {
		return err
	}
	var deliveries []*step
	for _, c := range s.resolution.Copies {
		if c.Output {
			staged := l.newTemporary(new(s.outputs[c.Index].View().Like(c.On)))
			delivery := newCopy(s.outputs[c.Index], staged)
			s.outputs[c.Index], delivery.count, deliveries = staged, c.Count, append(deliveries, delivery)
		} else if s.inputs[c.Index], err = l.copyOf(s.inputs[c.Index], c.On, c.Count); err != nil {
			return err
		}
	}
	if len(s.resolution.Copies) > 0 {
		if err := s.resolve(); err != nil {
			return err
		}
	}
	// A flag is read when the run ends. The data must last until then, so that the error can name the bad value.
	for _, i := range s.resolution.Guarded {
		if st := storageOf(s.inputs[i]); s.resolution.Fault != nil && st != nil && l.lastWrite[l.class(st)] > index {
			if s.inputs[i], err = l.copyOf(s.inputs[i], s.device(), nil); err != nil {
				return err
			}
		}
	}
	l.emit(s)
	for _, delivery := range deliveries {
		l.emit(delivery)
	}
	return nil
}

// separateGuard checks a constant now, and makes a step of the host's check for a device's kernel.
func (l *lowering) separateGuard(s *step) (err error) {
	r := s.resolution
	if r.Guarded == nil {
		return nil
	}
	switch check := s.guardStep(); {
	case check.alwaysPasses():
	case r.GuardOnHost && r.RunsOn != host:
		for _, c := range r.Copies {
			if !c.Output && c.On == host && slices.Contains(r.Guarded, c.Index) {
				if check.inputs[c.Index], err = l.copyOf(s.inputs[c.Index], host, c.Count); err != nil {
					return err
				}
			}
		}
		l.emit(check)
	default:
		return nil
	}
	s.checked = true
	return s.resolve()
}

// guardStep returns a step that runs only the op's guard.
func (s *step) guardStep() *step {
	check := &step{kind: checkStep, call: s.call, resolution: s.resolution, inputs: specsOf(s.inputs), outputs: specsOf(s.outputs)}
	for _, i := range s.resolution.Guarded {
		check.inputs[i] = s.inputs[i]
	}
	return check
}

// alwaysPasses reports whether a step from guardStep checks only constants, and they are good.
func (s *step) alwaysPasses() bool {
	isLive := func(h *view.Handle) bool { return storageOf(h) != nil }
	return !slices.ContainsFunc(s.guarded(), isLive) && s.call.Bind(s.inputs, s.outputs, true, nil).CheckData() == nil
}

// guarded returns the inputs that the op's guard checks.
func (s *step) guarded() (inputs []*view.Handle) {
	for _, i := range s.resolution.Guarded {
		inputs = append(inputs, s.inputs[i])
	}
	return inputs
}

// specsOf returns operands that have only the shapes of others.
func specsOf(operands []*view.Handle) []*view.Handle {
	specs := make([]*view.Handle, len(operands))
	for i, h := range operands {
		if h != nil {
			specs[i] = view.NewSpec(new(h.View().Like(h.View().Device)))
		}
	}
	return specs
}

// uploadLiveInputs gives a device's kernel the host values that change in device memory, if it can take them there.
// Passed by value, they would keep the step out of a graph.
func (l *lowering) uploadLiveInputs(s *step) (err error) {
	d := s.device()
	isLive := func(h *view.Handle) bool { return storageOf(h) != nil && h.View().Device == host }
	if !hasGraphs(d) || !slices.ContainsFunc(s.inputs, isLive) {
		return nil
	}
	trial := s.clone()
	for i, h := range s.inputs {
		if isLive(h) {
			trial.inputs[i] = view.NewSpec(new(h.View().Like(d)))
		}
	}
	downloads := func(c record.Copy) bool { return c.On == host }
	if trial.resolve() != nil || trial.device() != d || slices.ContainsFunc(trial.resolution.Copies, downloads) {
		return nil
	}
	for i, h := range s.inputs {
		if !isLive(h) {
			continue
		}
		var count func()
		if at := slices.IndexFunc(s.resolution.Copies, func(c record.Copy) bool { return !c.Output && c.Index == i }); at >= 0 {
			count = s.resolution.Copies[at].Count
		}
		if s.inputs[i], err = l.copyOf(h, d, count); err != nil {
			return err
		}
	}
	return s.resolve()
}

// copyOf returns a dense copy of what h holds now. It makes one only if there is none yet.
func (l *lowering) copyOf(h *view.Handle, on *machine.Device, count func()) (dense *view.Handle, err error) {
	key := copyKey{view: *h.View(), on: on}
	if !isConstant(h) {
		key.writes = l.writes[l.class(storageOf(h))]
	} else if dense, err = l.copyConstant(on, h.View()); dense != nil || err != nil {
		return dense, err
	}
	if dense = l.copied[key]; dense == nil {
		dense = l.newTemporary(new(h.View().Like(on)))
		s := newCopy(dense, h)
		l.copied[key], s.count = dense, count
		l.emit(s)
	}
	return dense, nil
}

func hasGraphs(d *machine.Device) bool {
	_, ok := d.Stream().Driver().(record.Grapher)
	return ok
}

// replayable reports whether a step can go in a graph.
func (s *step) replayable() bool {
	d := s.device()
	if s.kind == checkStep || s.kind == callStep && !s.resolution.Replayable || !hasGraphs(d) {
		return false
	}
	if _, copies := d.Stream().Driver().(driver.StridedCopier); s.kind == copyStep && (!copies || s.inputs[0].View().Device != d) {
		return false
	}
	for st := range storages(s.inputs, s.outputs) {
		if st.whole.Device != d {
			return false
		}
	}
	return true
}

// hostWorkFirst moves the host's steps and uploads ahead of the graph steps that they do not depend on,
// so that they do not cut the graph. For each step at the front, it also returns how many of the others it has overtaken.
func hostWorkFirst(steps []*step, a aliasing) (_ []*step, overtaken []int) {
	var early, late []*step
	read, written := map[*storage]bool{}, map[*storage]bool{} // by the late steps
	for _, s := range steps {
		stays := s.replayable() || len(late) > 0 && s.kind == callStep && s.device() != host
		for st := range storages(s.inputs, s.outputs) {
			stays = stays || written[a.class(st)]
		}
		for st := range storages(s.outputs) {
			stays = stays || read[a.class(st)]
		}
		if !stays {
			early, overtaken = append(early, s), append(overtaken, len(late))
			continue
		}
		late = append(late, s)
		for st := range storages(s.inputs) {
			read[a.class(st)] = true
		}
		for st := range storages(s.outputs) {
			written[a.class(st)] = true
		}
	}
	return append(early, late...), overtaken
}
