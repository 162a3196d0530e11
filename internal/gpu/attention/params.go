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
	unitRows                     int32
	firstGroup                   uint32
}

type view struct {
	offset        int64
	strides       [4]int64
	columns       int32
	inChunks      uint16
	width, isBF16 uint8
}

func (v *view) dtype() tensor.DType {
	if v.isBF16 != 0 {
		return tensor.BF16
	}
	return [...]tensor.DType{2: tensor.F16, 4: tensor.F32, 8: tensor.F64}[v.width]
}

const (
	maskNone = iota
	maskBool
	maskAdded
)

func newParams(c *Call, plan *plan) params {
	p := operandParams(c)
	p.slices, p.band = gpu.NewDivisor(plan.slices), gpu.NewDivisor(band(c))
	p.blocks, p.splits = gpu.NewDivisor(plan.blocks), gpu.NewDivisor(plan.splits)
	p.splitKeys, p.subgroup = int32(plan.splitKeys), uint32(plan.subgroup)
	return p
}

// operandParams returns the parameters that do not depend on a plan.
func operandParams(c *Call) params {
	p := params{
		out: viewOf(&c.Out), q: viewOf(&c.Q), k: viewOf(&c.K), v: viewOf(&c.V), scale: scaleBits(c.Scale, c.Q.DType == tensor.F64),
		keyHeads: gpu.NewDivisor(c.K.Shape[1]), gqaRatio: gpu.NewDivisor(c.gqaRatio()),
		rows: int32(c.rows()), unitRows: int32(c.rows()), keys: int32(c.keys()), reach: int32(c.keys()),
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

func scaleBits(scale float64, double bool) uint64 {
	if double {
		return math.Float64bits(scale)
	}
	return uint64(math.Float32bits(float32(scale)))
}

// viewOf broadcasts a to four axes.
func viewOf(a *gpu.Operand) view {
	v := view{offset: int64(a.Offset), width: uint8(a.DType.Size())}
	if a.DType == tensor.BF16 {
		v.isBF16 = 1
	}
	for axis, dim := range a.Shape {
		if v.columns = int32(dim); dim > 1 {
			v.strides[len(v.strides)-len(a.Shape)+axis] = int64(a.Strides[axis])
		}
	}
	lengths := (v.strides[0] | v.strides[1] | v.strides[2] | int64(v.columns)) * int64(v.width)
	if v.strides[3] == 1 && lengths%gpu.VectorBytes == 0 && a.Misalignment() == 0 {
		v.inChunks = 1
	}
	return v
}
