package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
)

// fuseRoPEs makes one step of the RoPEs that share their angles and the Scatters that put the same tokens in caches.
func fuseRoPEs(_ *tape, steps []*step) ([]*step, error) {
	f := newStepFusion(steps)
	for at, s := range f.steps {
		if !isDeviceRoPE(s) && !isCacheUpdate(s) {
			continue
		}
		for members := f.ropeMembers(at); len(members) > 1; members = members[:len(members)-1] {
			if joined := f.ropeScatter(members); joined != nil && f.replace(members, members[len(members)-1], joined) {
				break
			}
		}
	}
	return f.result(), nil
}

func isDeviceRoPE(s *step) bool { return isDenseOnDevice(s) && s.call.Op() == "RoPE" }

// isCacheUpdate reports whether a step assigns some rows of a tensor in place.
func isCacheUpdate(s *step) bool {
	if !isDenseOnDevice(s) || s.call.Op() != "Scatter" {
		return false
	}
	p := s.call.Params().(*opdef.ScatterParams)
	return p.Axis == 0 && p.Combine == "none" && s.inputs[1].View().Rank == 1 && s.inputs[2].View().Rank > 1 && sameView(s.inputs[0], s.outputs[0])
}

// ropeMembers returns the index of a RoPE or a Scatter, and those of the next ones that can wait for the last of them.
// Such steps are independent, except that a Scatter may take the result of a RoPE.
func (f *stepFusion) ropeMembers(at int) []int {
	members := []int{at}
	for i := at + 1; i < min(at+maxPairDistance, len(f.steps)) && len(members) < 2*fused.MaxCaches+1; i++ {
		s := f.steps[i]
		if s == nil {
			continue
		}
		depends := func(member int) bool { return !areIndependent(f.steps[member], s) && !feeds(f.steps[member], s) }
		if slices.ContainsFunc(members, depends) {
			break
		}
		if isDeviceRoPE(s) || isCacheUpdate(s) {
			members = append(members, i)
		}
	}
	return members
}

// feeds reports whether a RoPE's result is the updates of a Scatter, which has nothing else to do with it.
func feeds(rope, scatter *step) bool {
	return isDeviceRoPE(rope) && isCacheUpdate(scatter) && sameElements(rope.outputs[0].View(), scatter.inputs[2].View()) &&
		!share(scatter.outputs, slices.Concat(rope.inputs, rope.outputs))
}

// ropeScatter returns the step for some members, or nil if they do not suit fused.RoPEScatter.
func (f *stepFusion) ropeScatter(members []int) *step {
	var ropes, scatters []*step
	for _, at := range members {
		if s := f.steps[at]; isDeviceRoPE(s) {
			ropes = append(ropes, s)
		} else {
			scatters = append(scatters, s)
		}
	}
	if len(ropes) == 0 || len(scatters) == 0 || len(scatters) > fused.MaxCaches {
		return nil
	}
	angles, cache, indices := ropes[0], scatters[0].inputs[0].View(), scatters[0].inputs[1]
	alike := func(s *step) bool { return s.device() == angles.device() && s.outputs[0].View().DType == cache.DType }
	for _, s := range ropes {
		if !alike(s) || !sameView(s.inputs[1], angles.inputs[1]) || !sameView(s.inputs[2], angles.inputs[2]) ||
			s.inputs[1].View().Len != indices.View().Len || isInterleaved(s) != isInterleaved(angles) {
			return nil
		}
	}
	p, joined := &fused.RoPEScatterParams{Interleaved: isInterleaved(angles)}, &step{inputs: make([]*view.Handle, fused.RoPEScatterInputs)}
	joined.inputs[fused.ScatterIndices], joined.inputs[fused.RoPEPositions], joined.inputs[fused.RoPEFrequencies] = indices, angles.inputs[1], angles.inputs[2]
	var absorbed []*step
	for i, s := range scatters {
		if !alike(s) || !sameView(s.inputs[1], indices) || s.inputs[0].View().Shape[0] != cache.Shape[0] {
			return nil
		}
		joined.inputs[fused.FirstCache+i], joined.inputs[fused.FirstPart+i] = s.inputs[0], s.inputs[2]
		joined.outputs = append(joined.outputs, s.outputs[0])
		if at := slices.IndexFunc(ropes, func(rope *step) bool { return feeds(rope, s) }); at >= 0 {
			if f.isReadAfter(storageOf(ropes[at].outputs[0]), members[len(members)-1]) {
				return nil
			}
			joined.inputs[fused.FirstPart+i], p.Rotates[i], absorbed = ropes[at].inputs[0], true, append(absorbed, ropes[at])
		}
	}
	switch ropes = slices.DeleteFunc(ropes, func(s *step) bool { return slices.Contains(absorbed, s) }); len(ropes) {
	case 0:
	case 1:
		joined.inputs[fused.PlainPart], joined.outputs = ropes[0].inputs[0], append(joined.outputs, ropes[0].outputs[0])
	default:
		return nil
	}
	joined.call = record.NewFused(fused.RoPEScatter, p, cache.DType, angles.call.Device())
	return joined
}

func isInterleaved(rope *step) bool { return rope.call.Params().(*opdef.RoPEParams).Interleaved }
