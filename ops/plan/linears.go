package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// fuseLinears makes one step of the Linears that share an input, and of the RMSNorm that gives it, where a kernel takes that.
// A Linear on its own becomes such a step too, which knows that its weights are constant.
func fuseLinears(_ *tape, steps []*step) ([]*step, error) {
	f := newStepFusion(steps)
	for at, s := range f.steps {
		if !isDenseLinear(s) {
			continue
		}
		for members := f.siblings(at); len(members) > 0 && !f.joinLinears(members); {
			members = members[:len(members)-1]
		}
	}
	return f.result(), nil
}

func isDenseLinear(s *step) bool {
	return isDenseOnDevice(s) && (s.baseOp() == "Linear" || s.baseOp() == "MixedLinear")
}

func otherOf(s *step) *view.Handle {
	if len(s.inputs) <= fused.Other {
		return nil
	}
	return s.inputs[fused.Other]
}

func allowsInt8(s *step) bool {
	if !tensor.BlockTypes.Has(tensor.DType(s.inputs[1].View().DType)) {
		return false
	}
	switch p := s.call.Params().(type) {
	case *opdef.LinearParams:
		return p.Precision == "int8"
	case *fused.MixedLinearParams:
		return p.Precision == "int8"
	}
	return false
}

// siblings returns the index of a Linear, and those of later ones on the same input that can run in its place.
// A second that is multiplied by the first is its only sibling.
func (f *stepFusion) siblings(at int) []int {
	first, members := f.steps[at], []int{at}
	for i := at + 1; i < min(at+maxPairDistance, len(f.steps)) && len(members) < fused.MaxLayers; i++ {
		s := f.steps[i]
		if !isDenseLinear(s) || !sameView(s.inputs[0], first.inputs[0]) || allowsInt8(s) != allowsInt8(first) {
			continue
		}
		if len(members) == 1 && f.isGate(at, i) {
			return append(members, i)
		}
		if otherOf(s) == nil && f.canMove(i, at, i) && !share(first.outputs, first.inputs[:1]) {
			members = append(members, i)
		}
	}
	return members
}

// isGate reports whether a Linear's result is only a factor of a later one's, where at most one of them has an activation.
func (f *stepFusion) isGate(first, second int) bool {
	a, b := f.steps[first], f.steps[second]
	other, e := otherOf(b), epilogueOf(b)
	if e.Combine != numeric.ActivateThenMultiply || otherOf(a) != nil || !sameView(other, a.outputs[0]) ||
		e.Activation != "none" && epilogueOf(a).Activation != "none" || share(a.outputs, b.inputs[:fused.Other]) {
		return false
	}
	return f.canMove(second, first+1, second) && !f.isReadBetween(storageOf(other), first, second) &&
		(sameView(b.outputs[0], other) || !f.isReadAfter(storageOf(other), second))
}

// normFor returns the index of the RMSNorm whose result only some Linears read, if it can run in the first one's place, or -1.
func (f *stepFusion) normFor(members []int) int {
	first, last := members[0], members[len(members)-1]
	x := f.steps[first].inputs[0]
	for at := first - 1; at >= max(first-maxPairDistance, 0) && storageOf(x) != nil; at-- {
		s := f.steps[at]
		if s == nil || !share(s.outputs, []*view.Handle{x}) {
			continue
		}
		if !isDenseOnDevice(s) || s.call.Op() != "RMSNorm" || s.device() != f.steps[first].device() ||
			!sameView(s.outputs[0], x) || share(s.outputs, s.inputs) ||
			s.inputs[1].View().Len != f.steps[first].inputs[1].View().Shape[1] || !f.canMove(at, at+1, first) || f.isReadAfter(storageOf(x), last) {
			return -1
		}
		for i := first; i <= last; i++ {
			if reader := f.steps[i]; reader != nil {
				inputs := reader.inputs
				if slices.Contains(members, i) {
					inputs = inputs[1:]
				}
				if share(inputs, s.outputs) {
					return -1
				}
			}
		}
		return at
	}
	return -1
}

// joinLinears replaces some Linears, with their norm if it can, and reports whether it did.
func (f *stepFusion) joinLinears(members []int) bool {
	if norm := f.normFor(members); norm >= 0 && f.replace(append([]int{norm}, members...), members[0], f.linears(members, f.steps[norm])) {
		return true
	}
	return f.replace(members, members[0], f.linears(members, nil))
}

// linears returns the step for some Linears, and for a norm unless that is nil.
func (f *stepFusion) linears(members []int, norm *step) *step {
	first, last := f.steps[members[0]], f.steps[members[len(members)-1]]
	p := &fused.LinearsParams{Layers: len(members), Combine: epilogueOf(first).Combine, Int8: allowsInt8(first), Constant: true}
	s := &step{inputs: make([]*view.Handle, fused.LinearsInputs)}
	s.inputs[fused.LinearsInput], s.inputs[fused.LinearsOther] = first.inputs[0], otherOf(first)
	if norm != nil {
		s.inputs[fused.LinearsInput], s.inputs[fused.LinearsScale] = norm.inputs[0], norm.inputs[1]
		p.Epsilon = norm.call.Params().(*opdef.NormParams).Epsilon
	}
	if p.Gated = last != first && otherOf(last) != nil; p.Gated && epilogueOf(last).Activation != "none" {
		members = []int{members[1], members[0]}
	}
	for i, at := range members {
		layer := f.steps[at]
		copy(s.inputs[fused.FirstLayer+2*i:][:2], layer.inputs[1:])
		p.Activations[i], p.Constant = epilogueOf(layer).Activation, p.Constant && isConstant(layer.inputs[1])
		if !p.Gated || layer == last {
			s.outputs = append(s.outputs, layer.outputs[0])
		}
	}
	s.call = record.NewFused(fused.Linears, p, s.outputs[0].View().DType, first.call.Device())
	return s
}
