package cpu

import (
	"errors"
	"time"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/reduce"
	"github.com/tenon/tenon/internal/kernels/fused"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/ops/opdef"
)

// addNormBlock is the bytes of sums that are normalised together, while they are in the cache.
const addNormBlock = 64 << 10

var errLongLines = errors.New("a line is too long to stay in the cache")

func init() {
	for _, tier := range isa.Built() {
		dispatch.Register(fused.AddLayerNorm, addNormKernel(tier, &reduce.LayerNorm))
		dispatch.Register(fused.AddRMSNorm, addNormKernel(tier, &reduce.RMSNorm))
	}
}

func addNormKernel(tier isa.Tier, op *reduce.Op) dispatch.Kernel[opdef.NormParams] {
	k := kernel[opdef.NormParams](tier, nil)
	k.Strided, k.InPlace = false, []string{"input", "addend"}
	k.Accepts = func(c *dispatch.Call, _ *opdef.NormParams) error {
		if scale := c.Input(2); scale.Len()*scale.DType().Size() > addNormBlock {
			return errLongLines
		}
		return nil
	}
	k.Prepare = func(c *dispatch.Call, p *opdef.NormParams) (func(*dispatch.Call) error, error) {
		const bytesPerNanosecond = 10
		n := &addNorm{tier: tier, op: op, epsilon: p.Epsilon, length: c.Input(2).Len()}
		lineBytes := n.length * c.Input(0).DType().Size()
		n.lines, n.linesInBlock = c.Input(0).Len()/n.length, addNormBlock/lineBytes
		blocks, body := numeric.CeilDiv(n.lines, n.linesInBlock), n.runBlocks
		return func(c *dispatch.Call) error {
			if n.call = c; parallel.Repays(time.Duration(n.lines * lineBytes / bytesPerNanosecond)) {
				parallel.For(blocks, 1, body)
			} else {
				body(0, blocks)
			}
			n.call = nil
			return nil
		}, nil
	}
	return k
}

// An addNorm is a prepared call of AddLayerNorm or AddRMSNorm on dense operands.
type addNorm struct {
	tier                        isa.Tier
	op                          *reduce.Op
	epsilon                     float64
	length, lines, linesInBlock int
	call                        *dispatch.Call // while it runs
}

func (n *addNorm) runBlocks(first, end int) {
	c, dt := n.call, n.call.Input(0).DType()
	for line := first * n.linesInBlock; line < min(end*n.linesInBlock, n.lines); line += n.linesInBlock {
		at := func(o *dispatch.Operand) unsafe.Pointer { return unsafe.Add(o.Pointer(), line*n.length*dt.Size()) }
		x := reduce.Input{Tier: n.tier, DType: dt, Rank: 2}
		x.Shape[0], x.Shape[1], x.Reduced[1] = min(n.linesInBlock, n.lines-line), n.length, true
		x.Data, x.Strides[0], x.Strides[1] = at(c.Output(c.NumOutputs()-1)), n.length, 1
		simd.Add[dt].Routine(n.tier)(x.Data, at(c.Input(0)), at(c.Input(1)), nil, x.Shape[0]*n.length, false)

		dst, scale := reduce.Array{Data: at(c.Output(0)), Strides: x.Strides}, reduce.Array{Data: c.Input(2).Pointer(), Strides: x.Strides}
		scale.Strides[0] = 0
		var bias *reduce.Array
		if o := c.Input(3); o != nil {
			bias = &reduce.Array{Data: o.Pointer(), Strides: scale.Strides}
		}
		n.op.RunWeighted(&dst, &x, &scale, bias, n.epsilon)
	}
}
