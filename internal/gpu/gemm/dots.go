package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// These mirror kernels/dots.cl.
const dotsRows, dotsColumns, dotsInFlight = 8, 4, 3

var dotsKernel = declareModule(gpu.Module{GroupSize: 128}, "dots", "", tensor.SetOf(tensor.F32))[tensor.F32]

// IsSmallLayer reports whether p is like a layer on a few tokens: so little work that its launches are most of the cost,
// and so few tiles that they would need a second launch to fill the device.
func (p *Product) IsSmallLayer() bool {
	const leastDepth, mostDepth, mostWork = 256, 4096, 1 << 25
	if p.DType != tensor.F32 || min(p.M, p.N) <= skinnyRows || p.K < leastDepth || p.K > mostDepth || p.blocks(1, 1) > mostWork/p.K {
		return false
	}
	return p.K*p.DType.Size()%gpu.VectorBytes == 0 && !p.Across(A) && !p.Across(B) && p.Aligned(A) && p.Aligned(B)
}

func (e Engine) dots(p *Product) error {
	const warp = 32
	f, err := e.Queue.Function(dotsKernel)
	if err != nil {
		return err
	}
	// Where the group allows, a work-item has all its loads of B in flight at once.
	wanted := numeric.CeilDiv(p.K*p.DType.Size(), dotsInFlight*gpu.VectorBytes)
	laneBits := min(log2(2*max(wanted, warp)-1), log2(f.GroupSize))
	pl := plan{function: f, height: dotsRows, width: dotsColumns, laneBits: laneBits, longest: gpu.AccumLength << laneBits}
	if line := p.Matrices[B].Line; line >= p.K && p.K <= pl.longest { // the work-items share out the first product's B
		const cacheLine = 128
		items := numeric.RoundUp(p.blocks(dotsRows, dotsColumns)<<laneBits, f.GroupSize)
		pl.prefetchStep = min(((p.N-1)*line+p.K)*p.DType.Size()/items, cacheLine)
	}
	return e.launch(p, pl)
}
