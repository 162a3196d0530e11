package reference

import (
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func cast(c *dispatch.Call, p *opdef.CastParams) {
	if tensor.PackedTypes.Has(p.To) {
		quantize(c)
		return
	}
	castTo(p.To).run(c, nil)
}

func castTo(to tensor.DType) byKind[mapParams] {
	return byKind[mapParams]{
		bools:    castInteger(to, zeroOrOne),
		signed:   castInteger(to, same[int64]),
		unsigned: castInteger(to, same[uint64]),
		floats:   castFloat(to),
	}
}

func zeroOrOne(x bool) int64 {
	if x {
		return 1
	}
	return 0
}

func castInteger[T any, V int64 | uint64](to tensor.DType, value func(T) V) mapKernel {
	switch {
	case to == tensor.Bool:
		return unary(func(x T) bool { return value(x) != 0 })
	case signedTypes.Has(to):
		return unary(func(x T) int64 { return int64(value(x)) })
	case tensor.IntTypes.Has(to):
		return unary(func(x T) uint64 { return uint64(value(x)) })
	case to == tensor.F64:
		return unary(func(x T) float64 { return float64(value(x)) })
	default:
		return unary(func(x T) float64 { return numeric.OddFloat(value(x)) })
	}
}

func castFloat(to tensor.DType) mapKernel {
	unused := 64 - 8*to.Size()
	switch {
	case to == tensor.Bool:
		return unary(func(x float64) bool { return x != 0 })
	case signedTypes.Has(to):
		return unary(func(x float64) int64 {
			return min(max(numeric.Saturate[int64](x), int64(math.MinInt64)>>unused), int64(math.MaxInt64)>>unused)
		})
	case tensor.IntTypes.Has(to):
		return unary(func(x float64) uint64 { return min(numeric.Saturate[uint64](x), uint64(math.MaxUint64)>>unused) })
	default:
		return unary(same[float64])
	}
}
