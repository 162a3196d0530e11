package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
)

// maxPacked is the most bytes of weights that a plan keeps a second, packed copy of. The rest are read in place.
const maxPacked = 64 << 20

// packWeights lets the host's convolutions pack their constant weights when they are prepared.
// A matrix product reads its weights in place, or packs them for so many rows that it costs little.
func packWeights(_ *tape, steps []*step) ([]*step, error) {
	steps, room := slices.Clone(steps), maxPacked
	for i, s := range steps {
		if !isFusible(s) || s.baseOp() != "Conv2D" || s.device() != host || !isConstant(s.inputs[1]) {
			continue
		}
		weights := s.inputs[1].View()
		size := weights.Len * max(weights.Width, 4) // halves are widened
		if size == 0 || size > room {
			continue
		}
		// Preparing reads them, and waits for nothing.
		if err := host.Stream().Before(weights.Buffer, machine.Read); err != nil {
			return nil, err
		}
		packing := s.clone()
		packing.call = withEpilogue(s, epilogueOf(s))
		packing.call.Params().(*fused.Conv2DParams).Packs = true
		packing.inputs = append(packing.inputs, make([]*view.Handle, fused.Other+1-len(s.inputs))...)
		if packing.resolve() == nil && packing.resolution.Kernel == s.resolution.Kernel && len(packing.resolution.Copies) == 0 {
			steps[i], room = packing, room-size
		}
	}
	return steps, nil
}
