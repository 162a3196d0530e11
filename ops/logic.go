package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Equal returns a == b as bools, for any dtype. NaN equals nothing.
func Equal(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Equal, opts, a, b)
}

// NotEqual returns a != b as bools, for any dtype.
func NotEqual(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.NotEqual, opts, a, b)
}

// Less returns a < b as bools, for reals.
func Less(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Less, opts, a, b)
}

// LessEqual returns a <= b as bools, for reals.
func LessEqual(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.LessEqual, opts, a, b)
}

// Greater returns a > b as bools, for reals.
func Greater(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Greater, opts, a, b)
}

// GreaterEqual returns a >= b as bools, for reals.
func GreaterEqual(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.GreaterEqual, opts, a, b)
}

// IsNaN returns, as bools, which floats are NaN.
func IsNaN(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.IsNaN, opts, x)
}

// And returns a && b for bools, and a & b for integers.
func And(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.And, opts, a, b)
}

// Or returns a || b for bools, and a | b for integers.
func Or(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Or, opts, a, b)
}

// Xor returns a != b for bools, and a ^ b for integers.
func Xor(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Xor, opts, a, b)
}

// Not returns !x for bools, and ^x for integers.
func Not(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Not, opts, x)
}

// ShiftLeft returns a << b, for integers. A count that is negative, or the width or more, shifts every bit out.
func ShiftLeft(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.ShiftLeft, opts, a, b)
}

// ShiftRight returns a >> b, for integers, of which signed ones keep their sign. The count is as for [ShiftLeft].
func ShiftRight(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.ShiftRight, opts, a, b)
}

// Where returns a where the bool condition is true, and b elsewhere, for any dtype. All three broadcast.
func Where(condition, a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Where, opts, condition, a, b)
}
