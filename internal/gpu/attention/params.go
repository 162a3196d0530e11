package attention

import (
	"math"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// params and view mirror the structs in kernels/task.h.
type params struct {
	out, q, k, v, mask           view
	scale                        uint64
	slices, band, blocks, splits gpu.Divisor
	keyHeads, gqaRatio           gpu.Divisor
	rows, keys, splitKeys, reach int32
	maskKind, subgroup           uint32
	firstGroup, _                uint32
}

type view struct {
	offset   int64
	strides  [4]int64
	columns  int32
	inChunks uint32
}

const (
	maskNone = iota
	maskBool
	maskAdded
)

func newParams(c *Call, plan *plan) params {
	p := params{
		out: viewOf(&c.Out), q: viewOf(&c.Q), k: viewOf(&c.K), v: viewOf(&c.V),
		scale:  uint64(math.Float32bits(float32(c.Scale))),
		slices: gpu.NewDivisor(plan.slices), band: gpu.NewDivisor(band(c)),
		blocks: gpu.NewDivisor(plan.blocks), splits: gpu.NewDivisor(plan.splits),
		keyHeads: gpu.NewDivisor(c.K.Shape[1]), gqaRatio: gpu.NewDivisor(c.gqaRatio()),
		rows: int32(c.rows()), keys: int32(c.keys()), splitKeys: int32(plan.splitKeys), reach: int32(c.keys()),
		maskKind: maskNone, subgroup: uint32(plan.subgroup),
	}
	if c.Q.DType == tensor.F64 {
		p.scale = math.Float64bits(c.Scale)
	}
	if c.Causal {
		p.reach -= int32(c.queries() - 1)
	}
	if c.Mask.Memory != nil {
		p.mask, p.maskKind = viewOf(&c.Mask), maskAdded
		if c.Mask.DType == tensor.Bool {
			p.maskKind = maskBool
		}
	}
	return p
}

// viewOf broadcasts a to four axes.
func viewOf(a *gpu.Operand) view {
	v := view{offset: int64(a.Offset)}
	for axis, dim := range a.Shape {
		if v.columns = int32(dim); dim > 1 {
			v.strides[len(v.strides)-len(a.Shape)+axis] = int64(a.Strides[axis])
		}
	}
	width := a.DType.Size()
	lengths := (v.strides[0] | v.strides[1] | v.strides[2] | int64(v.columns)) * int64(width)
	if v.strides[3] == 1 && lengths%gpu.VectorBytes == 0 && a.Misalignment() == 0 {
		v.inChunks = 1
	}
	return v
}
