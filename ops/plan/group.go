package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

const (
	maxGroup    = 256 // steps
	maxAccesses = 128 // to one storage that a step is compared with, so that grouping takes linear time

	// A group needs all its inputs at once, where its steps needed them in turn. So that the workspace stays small,
	// it stops growing once it reads maxHeld temporaries of largeTemporary bytes or more.
	maxHeld, largeTemporary = 8, 256 << 10
)

// A group is a list of elementwise steps that can run together, element by element, in the place of the last one.
// Any other step is a closed group of its own.
type group struct {
	steps []*step
	shape *view.View // has the shape and device of the outputs; nil if the step is not elementwise
	flat  bool       // every operand is dense or has one element, so any shape of that length will do
	held  int        // the large temporaries that it reads

	closed bool   // a later step must wait for it, so it can no longer move
	joined *group // the group that took its steps
}

// current returns the group that now has g's steps.
func (g *group) current() *group {
	for g.joined != nil {
		if next := g.joined.joined; next != nil {
			g.joined = next
		}
		g = g.joined
	}
	return g
}

func newGroup(s *step) *group {
	g := &group{steps: []*step{s}, closed: true}
	if !isElementwise(s) {
		return g
	}
	out := s.outputs[0].View()
	flat := out.Dense
	for _, h := range s.inputs {
		if h == nil {
			continue
		}
		if clashes(h.View(), out) {
			return g
		}
		flat = flat && (h.View().Len == 1 || h.View().Dense && h.View().Len == out.Len)
	}
	g.shape, g.flat, g.closed = out, flat, false
	return g
}

// isElementwise reports whether a step can be part of a chain: an op of the table, or one that only passes a value on.
func isElementwise(s *step) bool {
	if len(s.outputs) != 1 || s.outputs[0].View().Len == 0 || !tensor.AllTypes.Has(tensor.DType(s.outputs[0].View().DType)) {
		return false
	}
	if s.kind == copyStep {
		return s.inputs[0].View().Dense && s.inputs[0].View().Device == s.outputs[0].View().Device
	}
	if r := s.resolution; !r.Tuned || r.Guarded != nil || r.RunsOn != s.call.Device() {
		return false
	}
	switch s.call.Params().(type) {
	case *opdef.FillParams, *opdef.CopyParams:
		// A copy of a strided view is left to the kernels that transpose.
		return (s.call.Op() == "Fill" || s.call.Op() == "Copy") && s.inputs[0].View().Dense
	}
	return rowOf(s) != nil && tensor.AllTypes.Has(tensor.DType(s.inputs[0].View().DType))
}

// rowOf returns nil for a copy or a Fill.
func rowOf(s *step) *table.Row {
	if s.kind != callStep || s.call.Op() == "Cast" && tensor.PackedTypes.Has(tensor.DType(s.inputs[0].View().DType)) {
		return nil
	}
	return table.Find(s.call.Op(), s.call.Params())
}

// sameElements reports whether two views have the same elements in the same order.
func sameElements(a, b *view.View) bool {
	return a.Buffer == b.Buffer && a.DType == b.DType && a.Offset == b.Offset && (a.Dense && b.Dense && a.Len == b.Len || view.Same(a, b))
}

func overlaps(a, b *view.View) bool {
	return a.Buffer == b.Buffer && view.Near(a, b) && view.Overlap(a, b)
}

// clashes reports whether one pass could not write one view and use the other.
func clashes(a, b *view.View) bool { return overlaps(a, b) && !sameElements(a, b) }

// take moves the steps of an earlier group to the front of g's, if their shapes and numbers allow it.
func (g *group) take(earlier *group) bool {
	switch a, b := g.shape, earlier.shape; {
	case a == nil || a.Device != b.Device || a.Len != b.Len || len(g.steps)+len(earlier.steps) > maxGroup || g.held+earlier.held >= maxHeld:
		return false
	case g.flat:
		g.shape = b
	case !earlier.flat && !slices.Equal(a.Dims(), b.Dims()):
		return false
	}
	g.steps, g.flat, g.held = append(earlier.steps, g.steps...), g.flat && earlier.flat, g.held+earlier.held
	earlier.steps, earlier.joined = nil, g
	return true
}

// An access is a read or a write by a step of a group.
type access struct {
	by   *group
	view *view.View
}

// A grouping follows the open groups. None of them depends on another, and no step since depends on any.
type grouping struct {
	reads, writes map[*storage][]access
	readers       map[denseRange]*group // the latest of each
	related       []*group              // to the step at hand
}

type denseRange struct {
	buffer      *machine.Buffer
	offset, len int
}

// findGroups partitions the steps, and returns the groups in an order in which they can run.
func findGroups(steps []*step) []*group {
	o := grouping{reads: map[*storage][]access{}, writes: map[*storage][]access{}, readers: map[denseRange]*group{}}
	groups := make([]*group, len(steps))
	for i, s := range steps {
		groups[i] = newGroup(s)
		o.add(groups[i], s)
	}
	return gatherScalars(slices.DeleteFunc(groups, func(g *group) bool { return g.joined != nil }))
}

// add has the group of a new step take or close each open group that it depends on.
func (o *grouping) add(g *group, s *step) {
	o.related = o.related[:0]
	for _, h := range s.inputs {
		o.relate(o.writes, h)
	}
	for _, h := range s.outputs {
		o.relate(o.writes, h)
		o.relate(o.reads, h)
	}
	for _, earlier := range slices.Backward(o.related) {
		if !earlier.closed && earlier.joined == nil && !g.take(earlier) {
			earlier.closed = true
		}
	}
	if g.closed {
		return
	}
	for _, h := range s.inputs {
		if st := storageOf(h); st != nil {
			if st.external < 0 && h.View().Size() >= max(largeTemporary, st.whole.Size()) && !g.madeLast(o.writes[st]) && !g.madeLast(o.reads[st]) {
				g.held++
			}
			o.reads[st] = append(o.reads[st], access{g, h.View()})
			o.shareRead(g, h.View())
		}
	}
	st := storageOf(s.outputs[0])
	o.writes[st] = append(o.writes[st], access{g, s.outputs[0].View()})
}

func (g *group) madeLast(accesses []access) bool {
	return len(accesses) > 0 && accesses[len(accesses)-1].by.current() == g
}

// relate notes the open groups that have an access to the very elements of h, and closes those that overlap it otherwise.
func (o *grouping) relate(accesses map[*storage][]access, h *view.Handle) {
	st := storageOf(h)
	list := accesses[st]
	if len(list) == 0 {
		return
	}
	open := list[:0]
	for _, a := range list {
		switch a.by = a.by.current(); {
		case a.by.closed:
		case len(open) > 0 && open[len(open)-1].by == a.by && sameElements(open[len(open)-1].view, a.view):
		case len(open) >= maxAccesses || clashes(a.view, h.View()):
			a.by.closed = true
		default:
			if open = append(open, a); sameElements(a.view, h.View()) {
				o.related = append(o.related, a.by)
			}
		}
	}
	accesses[st] = open
}

// shareRead joins g with an open group that reads the same array, which saves a pass over it.
func (o *grouping) shareRead(g *group, v *view.View) {
	if !v.Dense || v.Len != g.shape.Len {
		return
	}
	key := denseRange{v.Buffer, v.Offset, v.Len}
	if other := o.readers[key]; other != nil {
		if other = other.current(); other != g && !other.closed {
			g.take(other)
		}
	}
	o.readers[key] = g
}

// gatherScalars moves each group of one element back into the one before, if it depends on nothing between them.
// An optimizer's coefficients then take one step, wherever the function computes them.
func gatherScalars(groups []*group) (kept []*group) {
	lastUse, lastWrite := map[*storage]int{}, map[*storage]int{}
	latest := map[*machine.Device]int{}
	for _, g := range groups {
		earliest, at := 0, len(kept)
		for _, s := range g.steps {
			for st := range storages(s.inputs) {
				earliest = max(earliest, lastWrite[st])
			}
			for st := range storages(s.outputs) {
				earliest = max(earliest, lastUse[st])
			}
		}
		steps := g.steps
		if g.shape != nil && g.shape.Len == 1 {
			if before, ok := latest[g.shape.Device]; ok && before >= earliest && g.take(kept[before]) {
				at = before
			}
			latest[g.shape.Device] = at
		}
		if at == len(kept) {
			kept = append(kept, nil)
		}
		kept[at] = g
		for _, s := range steps {
			for st := range storages(s.inputs, s.outputs) {
				lastUse[st] = max(lastUse[st], at)
			}
			for st := range storages(s.outputs) {
				lastWrite[st] = at
			}
		}
	}
	return kept
}
