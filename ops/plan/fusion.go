package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
)

// A stepFusion is a list of steps in which a pass replaces several with one.
type stepFusion struct {
	steps    []*step // nil where one has been fused into another
	lastRead map[*storage]int
}

func newStepFusion(steps []*step) *stepFusion {
	f := &stepFusion{steps: slices.Clone(steps), lastRead: map[*storage]int{}}
	for i, s := range steps {
		f.noteReads(s, i)
	}
	return f
}

func (f *stepFusion) noteReads(s *step, at int) {
	for read := range storages(s.inputs) {
		f.lastRead[read] = max(f.lastRead[read], at)
	}
}

func (f *stepFusion) result() []*step {
	return slices.DeleteFunc(f.steps, func(s *step) bool { return s == nil })
}

// canMove reports whether a step is independent of those in a range.
func (f *stepFusion) canMove(at, from, to int) bool {
	return !slices.ContainsFunc(f.steps[from:to], func(s *step) bool { return s != nil && !areIndependent(s, f.steps[at]) })
}

// isReadBetween reports whether a step between two others reads a storage.
func (f *stepFusion) isReadBetween(st *storage, first, last int) bool {
	return slices.ContainsFunc(f.steps[first+1:last], func(s *step) bool { return s != nil && reads(s, st) })
}

func reads(s *step, st *storage) bool {
	return slices.ContainsFunc(s.inputs, func(h *view.Handle) bool { return storageOf(h) == st })
}

// isReadAfter reports whether what a storage holds after some step can still be read.
func (f *stepFusion) isReadAfter(st *storage, at int) bool {
	if st.external >= 0 {
		return true
	}
	for i := at + 1; i <= f.lastRead[st]; i++ {
		s := f.steps[i]
		if i > at+maxPairDistance || s != nil && reads(s, st) {
			return true
		}
		if s != nil && slices.ContainsFunc(s.outputs, func(h *view.Handle) bool { return storageOf(h) == st && fillsStorage(h) }) {
			break
		}
	}
	return false
}

// replace puts a new step at the place of one of those that it stands for, if a kernel of that device takes it as it is.
func (f *stepFusion) replace(old []int, at int, s *step) bool {
	if s.resolve() != nil || s.device() != f.steps[at].device() || !needsOnlyUploads(s) {
		return false
	}
	for _, i := range old {
		s.fused, f.steps[i] = append(s.fused, f.steps[i].names()...), nil
	}
	f.steps[at] = s
	f.noteReads(s, at)
	return true
}

// needsOnlyUploads reports whether the only copies of a call bring inputs from another device.
func needsOnlyUploads(s *step) bool {
	return !slices.ContainsFunc(s.resolution.Copies, func(c record.Copy) bool { return c.Output || s.inputs[c.Index].View().Device == c.On })
}

// isDenseOnDevice reports whether a step is fusible and not the host's, with operands that are dense and not empty.
func isDenseOnDevice(s *step) bool {
	awkward := func(h *view.Handle) bool { return h != nil && (!h.View().Dense || h.View().Len == 0) }
	return isFusible(s) && s.device() != host && needsOnlyUploads(s) && !slices.ContainsFunc(s.inputs, awkward) && !awkward(s.outputs[0])
}

func sameView(a, b *view.Handle) bool { return *a.View() == *b.View() }
