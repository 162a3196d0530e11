package gemm

import (
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var int8Tiles = declare("int8_tiled", "", tensor.SetOf(tensor.I32))[tensor.I32]

// MultiplyInt8 is [Engine.Multiply] for a product of int32 whose factors are int8.
func (e Engine) MultiplyInt8(p *Product) error {
	f, err := e.Queue.Function(int8Tiles)
	if err != nil {
		return err
	}
	const longest = 1 << 20 // only for a watchdog's sake: the sums are exact
	side := tileSide(f.GroupSize, smallSpan)
	for pieces := gpu.Split(&p.Batch, gpu.IndexLimit()); err == nil && pieces.Next(&p.Batch); {
		piece := *p
		if piece.Across(Out) {
			piece.Transpose()
		}
		splits := splitsToFill(piece.blocks(side, side), e.Queue.GroupsToFill(f, 4, 0), p.K, 256)
		err = e.launch(&piece, plan{function: f, height: side, width: side, laneBits: log2(f.GroupSize), splits: splits, longest: longest})
	}
	return err
}
