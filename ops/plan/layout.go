package plan

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/tensor"
)

// keepChannelsLast lays out with their channels innermost the temporaries of each chain of convolutions and pools
// whose kernels gain by that. It adds no copies: the kernels at a chain's ends read one layout and write the other.
func keepChannelsLast(t *tape, steps []*step) ([]*step, error) {
	if !slices.ContainsFunc(steps, isWindow) {
		return steps, nil
	}
	free := freeImages(steps)
	chains, gains := partition{}, map[*storage]float64{}
	for _, s := range steps {
		chains.join(slices.DeleteFunc(slices.Collect(storages(s.inputs, s.outputs)), func(st *storage) bool { return !free[st] }))
	}
	changed := make([]*step, len(steps))
	for i, s := range steps {
		for st := range storages(s.inputs, s.outputs) {
			if free[st] {
				var gain float64
				changed[i], gain = withChannelsLast(s, free)
				gains[chains.root(st)] += gain
				break
			}
		}
	}
	steps = slices.Clone(steps)
	for i, s := range steps {
		for st := range storages(s.inputs, s.outputs) {
			if free[st] && gains[chains.root(st)] > 0 {
				steps[i] = changed[i]
			}
		}
	}
	return steps, t.turnWeights(steps)
}

func isWindow(s *step) bool {
	return isFusible(s) && slices.Contains([]string{"Conv2D", "MaxPool2D", "AvgPool2D"}, s.baseOp())
}

// freeImages returns the temporaries that every step would use as fast with their channels last.
func freeImages(steps []*step) map[*storage]bool {
	alike, fixed := partition{}, map[*storage]bool{}
	var images []*storage
	for _, s := range steps {
		anyLayout, tied := layoutRule(s)
		for _, h := range slices.Concat(s.inputs, s.outputs) {
			if st := storageOf(h); st != nil {
				images = append(images, st)
				fixed[st] = fixed[st] || !isImage(h) || !slices.Contains(anyLayout, h) && !slices.Contains(tied, h)
			}
		}
		group := slices.Collect(storages(tied))
		if alike.join(group); len(group) > 0 && len(group) < len(tied) { // one is a constant
			fixed[group[0]] = true
		}
	}
	for _, st := range images {
		fixed[alike.root(st)] = fixed[alike.root(st)] || fixed[st]
	}
	free := map[*storage]bool{}
	for _, st := range images {
		free[st] = !fixed[alike.root(st)]
	}
	return free
}

// layoutRule returns the operands that a step takes in either layout, and those that it wants in the same one.
func layoutRule(s *step) (anyLayout, tied []*view.Handle) {
	switch {
	case isWindow(s) && len(s.inputs) > fused.Other && s.inputs[fused.Other] != nil:
		return s.inputs[:1], []*view.Handle{s.inputs[fused.Other], s.outputs[0]}
	case isWindow(s):
		return []*view.Handle{s.inputs[0], s.outputs[0]}, nil
	case !isFusible(s):
		return nil, nil
	case slices.Contains([]string{"Mean", "Sum", "Max", "Copy"}, s.call.Op()):
		return s.inputs, nil
	case s.call.Op() == "Concat" || isElementwise(s):
		return nil, slices.DeleteFunc(slices.Concat(s.inputs, s.outputs), func(h *view.Handle) bool { return h == nil || !hasLayout(h.View()) })
	}
	return nil, nil
}

// hasLayout reports whether the two layouts of a view would differ. They do not for a value for each channel.
func hasLayout(v *view.View) bool {
	varies := func(axis int) bool { return v.Shape[axis] > 1 && v.Strides[axis] != 0 }
	return v.Rank >= 3 && varies(v.Rank-3) && (varies(v.Rank-2) || varies(v.Rank-1))
}

// isImage reports whether a stand-in is all of a temporary, as the images that it was made for.
func isImage(h *view.Handle) bool {
	st, v := storageOf(h), h.View()
	return st.external < 0 && v.Rank == 4 && v.Len > 0 && hasLayout(v) && !v.Blocked() && coversStorage(h) && slices.Equal(v.Dims(), st.whole.Dims())
}

// channelsLast returns a dense view of rank 4 with the strides of the other layout.
func channelsLast(v view.View) *view.View {
	channels, height, width := v.Shape[1], v.Shape[2], v.Shape[3]
	copy(v.Strides[:], []int{height * width * channels, 1, width * channels, channels})
	v.Refresh()
	return &v
}

// withChannelsLast returns a step whose free operands have their channels last, and what it gains: -Inf if it cannot be had.
func withChannelsLast(s *step, free map[*storage]bool) (*step, float64) {
	changed := s.clone()
	for _, operands := range [...][]*view.Handle{changed.inputs, changed.outputs} {
		for i, h := range operands {
			if free[storageOf(h)] {
				operands[i] = h.Derive(channelsLast(*h.View()))
			}
		}
	}
	if changed.resolve() != nil || !isFusible(changed) || len(changed.resolution.Copies) > len(s.resolution.Copies) {
		return s, math.Inf(-1)
	}
	if !isWindow(s) {
		return changed, 0
	}
	gain, input := fused.ChannelsLastOf(changed.resolution.Kernel).Gain, s.inputs[0].View()
	if gain == nil {
		return s, math.Inf(-1)
	}
	w := fused.Window{DType: tensor.DType(input.DType), Input: [4]int(input.Dims()), Output: [4]int(s.outputs[0].View().Dims())}
	if s.baseOp() == "Conv2D" {
		w.Weight = [4]int(s.inputs[1].View().Dims())
	}
	return changed, gain(w)
}

// turnWeights replaces the convolutions whose kernels want constant weights with their channels last.
func (t *tape) turnWeights(steps []*step) error {
	for i, s := range steps {
		if !isWindow(s) || s.baseOp() != "Conv2D" || !isConstant(s.inputs[1]) || !fused.ChannelsLastOf(s.resolution.Kernel).Weights {
			continue
		}
		weights := *s.inputs[1].View()
		if weights.Len == 0 || !hasLayout(&weights) || weights.Strides[1] == 1 {
			continue
		}
		turned := weights
		for to, from := range [...]int{0, 2, 3, 1} {
			turned.Shape[to], turned.Strides[to] = weights.Shape[from], weights.Strides[from]
		}
		turned.Refresh()
		dense, err := t.copyConstant(s.device(), &turned)
		if err != nil {
			return err
		}
		if dense == nil {
			continue
		}
		weights, changed := *dense.View(), s.clone()
		weights.Shape = s.inputs[1].View().Shape
		changed.inputs[1] = view.NewHandle(channelsLast(weights)) // the tape holds the reference
		if changed.resolve() == nil && changed.resolution.Kernel == s.resolution.Kernel {
			steps[i] = changed
		}
	}
	return nil
}

// A partition puts storages into disjoint sets. It maps each to another of its set, which leads to the set's root.
type partition map[*storage]*storage

func (p partition) root(st *storage) *storage {
	for p[st] != nil {
		if next := p[p[st]]; next != nil {
			p[st] = next
		}
		st = p[st]
	}
	return st
}

func (p partition) join(all []*storage) {
	for _, st := range all {
		if first, other := p.root(all[0]), p.root(st); other != first {
			p[other] = first
		}
	}
}
