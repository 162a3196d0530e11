package reference

import (
	"fmt"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// wideReal is the widest type of each kind of real dtype.
type wideReal interface{ int64 | uint64 | float64 }

// An array reads and writes an operand's elements as a V. Writing rounds a float once, and wraps an integer.
type array[V any] struct {
	get func(position int) V
	set func(position int, value V)
}

// arrayOf takes the V of the operand's kind: bool, int64, uint64, float64 or complex128. Bools can be read as int64 too,
// and a packed dtype is read as float64.
func arrayOf[V any](o *dispatch.Operand) array[V] {
	var a any
	switch o.DType() {
	case tensor.Bool:
		a = converted(o, same[bool], same[bool])
		if _, isBool := a.(array[V]); !isBool {
			a = widened[uint8, int64](o)
		}
	case tensor.I8:
		a = widened[int8, int64](o)
	case tensor.I16:
		a = widened[int16, int64](o)
	case tensor.I32:
		a = widened[int32, int64](o)
	case tensor.I64:
		a = widened[int64, int64](o)
	case tensor.U8:
		a = widened[uint8, uint64](o)
	case tensor.U16:
		a = widened[uint16, uint64](o)
	case tensor.U32:
		a = widened[uint32, uint64](o)
	case tensor.U64:
		a = widened[uint64, uint64](o)
	case tensor.F16:
		a = converted(o, func(h tensor.Float16) float64 { return float64(h.Float32()) }, tensor.NewFloat16)
	case tensor.BF16:
		a = converted(o, func(h tensor.BFloat16) float64 { return float64(h.Float32()) }, tensor.NewBFloat16)
	case tensor.F32:
		a = widened[float32, float64](o)
	case tensor.F64:
		a = widened[float64, float64](o)
	case tensor.C64:
		a = converted(o, func(z complex64) complex128 { return complex128(z) }, func(z complex128) complex64 { return complex64(z) })
	case tensor.C128:
		a = converted(o, same[complex128], same[complex128])
	default:
		a = dequantized(o)
	}
	return a.(array[V])
}

func same[V any](v V) V { return v }

func widened[T constraints.Integer | constraints.Float, V wideReal](o *dispatch.Operand) array[V] {
	return converted(o, func(v T) V { return V(v) }, func(v V) T { return T(v) })
}

func converted[T, V any](o *dispatch.Operand, widen func(T) V, narrow func(V) T) array[V] {
	data := dispatch.Data[T](o)
	return array[V]{
		get: func(position int) V { return widen(data[position]) },
		set: func(position int, value V) { data[position] = narrow(value) },
	}
}

// byKind holds a kernel for each kind of dtype that an op takes.
type byKind[P any] struct {
	bools, signed, unsigned, floats, complexes func(*dispatch.Call, *P)
}

// run goes by the dtype of the first input.
func (k byKind[P]) run(c *dispatch.Call, p *P) {
	switch dt := c.Input(0).DType(); {
	case dt == tensor.Bool:
		k.bools(c, p)
	case signedTypes.Has(dt):
		k.signed(c, p)
	case tensor.IntTypes.Has(dt):
		k.unsigned(c, p)
	case (tensor.FloatTypes | tensor.PackedTypes).Has(dt):
		k.floats(c, p)
	case tensor.ComplexTypes.Has(dt):
		k.complexes(c, p)
	default:
		panic(fmt.Sprint("reference: no kind for ", dt))
	}
}

var signedTypes = tensor.SetOf(tensor.I8, tensor.I16, tensor.I32, tensor.I64)

// reals is the byKind of an op on real dtypes.
func reals[P any](signed, unsigned, floats func(*dispatch.Call, *P)) byKind[P] {
	return byKind[P]{signed: signed, unsigned: unsigned, floats: floats}
}
