package reference

import (
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	register(opdef.Cast, byKind[opdef.CastParams]{
		bools:    castBool,
		signed:   func(c *dispatch.Call, p *opdef.CastParams) { castInteger(c, p.To, same[int64]) },
		unsigned: func(c *dispatch.Call, p *opdef.CastParams) { castInteger(c, p.To, same[uint64]) },
		floats:   castFloat,
	}.run)
}

func castBool(c *dispatch.Call, p *opdef.CastParams) {
	castInteger(c, p.To, func(x bool) int64 {
		if x {
			return 1
		}
		return 0
	})
}

func castInteger[T any, V int64 | uint64](c *dispatch.Call, to tensor.DType, value func(T) V) {
	switch {
	case to == tensor.Bool:
		unary(func(x T) bool { return value(x) != 0 })(c, nil)
	case signedTypes.Has(to):
		unary(func(x T) int64 { return int64(value(x)) })(c, nil)
	case tensor.IntTypes.Has(to):
		unary(func(x T) uint64 { return uint64(value(x)) })(c, nil)
	case to == tensor.F64:
		unary(func(x T) float64 { return float64(value(x)) })(c, nil)
	default:
		unary(func(x T) float64 { return numeric.OddFloat(value(x)) })(c, nil)
	}
}

func castFloat(c *dispatch.Call, p *opdef.CastParams) {
	unused := 64 - 8*p.To.Size()
	switch {
	case p.To == tensor.Bool:
		unary(func(x float64) bool { return x != 0 })(c, nil)
	case signedTypes.Has(p.To):
		unary(func(x float64) int64 {
			return min(max(numeric.Saturate[int64](x), int64(math.MinInt64)>>unused), int64(math.MaxInt64)>>unused)
		})(c, nil)
	case tensor.IntTypes.Has(p.To):
		unary(func(x float64) uint64 { return min(numeric.Saturate[uint64](x), uint64(math.MaxUint64)>>unused) })(c, nil)
	default:
		unary(same[float64])(c, nil)
	}
}
