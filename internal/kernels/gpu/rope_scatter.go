package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/gpu/rope"
	"github.com/tenon/tenon/internal/kernels/fused"
)

var errManyTokens = errors.New("there are too many tokens, pairs or elements for one launch")

func registerRoPEScatter(platform string) {
	registerKernel(fused.RoPEScatter, dispatch.Kernel[fused.RoPEScatterParams]{
		Name: platform + "/rope-scatter", Platform: platform, Priority: priority, ChecksData: true,
		Types: dispatch.Types{"T": rope.ScatterTypes}, InPlace: []string{"cache0", "cache1", "plain"},
		Accepts: func(c *dispatch.Call, _ *fused.RoPEScatterParams) error {
			if c.Input(fused.ScatterIndices).Len() > rope.MaxScattered || c.Input(fused.RoPEFrequencies).Len() > rope.MaxPairs {
				return errManyTokens
			}
			for i := fused.FirstPart; i <= fused.PlainPart; i++ {
				if part := c.Input(i); part != nil && part.Len() > queue(c).ElementLimit()/4 {
					return errManyTokens
				}
			}
			return nil
		},
		Run: rotateAndScatter,
	})
}

func rotateAndScatter(c *dispatch.Call, p *fused.RoPEScatterParams) error {
	s := rope.Scatter{
		Positions: operand(c.Input(fused.RoPEPositions)), Frequencies: operand(c.Input(fused.RoPEFrequencies)),
		Indices: operand(c.Input(fused.ScatterIndices)), Interleaved: p.Interleaved, Fault: c.FaultFlag().Driver(),
	}
	for i := 0; i < fused.MaxCaches && c.Input(fused.FirstCache+i) != nil; i++ {
		dst, old := operand(c.Output(i)), operand(c.Input(fused.FirstCache+i))
		if dst.Memory != old.Memory || dst.Offset != old.Offset { // the cache of this run has gaps, and was made dense
			if err := movement.Copy(queue(c), dst.DType.Size(), dst.Shape, dst.Region, old.Region); err != nil {
				return err
			}
		}
		s.Parts[i] = rope.Part{Dst: dst, Src: operand(c.Input(fused.FirstPart + i)), Rotates: p.Rotates[i], Scatters: true}
	}
	if plain := c.Input(fused.PlainPart); plain != nil {
		s.Parts[fused.MaxCaches] = rope.Part{Dst: operand(c.Output(c.NumOutputs() - 1)), Src: operand(plain), Rotates: true}
	}
	return s.Run(queue(c))
}
