package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Add returns a + b, for numbers. Like every elementwise op, it broadcasts its inputs by NumPy's rule.
func Add(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Add, opts, a, b)
}

// Sub returns a - b, for numbers.
func Sub(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Sub, opts, a, b)
}

// Mul returns a × b elementwise, for numbers.
func Mul(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Mul, opts, a, b)
}

// Div returns a / b, for numbers. Integers truncate toward zero as in Go, and an integer divisor of 0 is an error.
func Div(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Div, opts, a, b)
}

// Mod returns the remainder of a / b with the sign of a, for reals. An integer divisor of 0 is an error.
func Mod(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Mod, opts, a, b)
}

// FloorDiv is NumPy's a // b, for reals: the exact quotient, rounded down. An integer divisor of 0 is an error.
func FloorDiv(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.FloorDiv, opts, a, b)
}

// Remainder is NumPy's a % b, for reals: what [FloorDiv] leaves, with the sign of b. An integer divisor of 0 is an error.
func Remainder(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Remainder, opts, a, b)
}

// Maximum returns the greater of a and b, for reals, or NaN if either is.
func Maximum(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Maximum, opts, a, b)
}

// Minimum returns the lesser of a and b, for reals, or NaN if either is.
func Minimum(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Minimum, opts, a, b)
}

// Clip returns Minimum(Maximum(x, low), high), for reals. A bound that is nil is left out.
func Clip(x, low, high *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Clip, opts, x, low, high)
}

// Neg returns -x, for reals.
func Neg(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Neg, opts, x)
}

// Abs returns |x|, for reals. That of the least signed integer wraps to itself.
func Abs(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Abs, opts, x)
}

// Sign returns -1, 0 or 1, for reals, and NaN for NaN.
func Sign(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Sign, opts, x)
}

// Floor rounds floats down.
func Floor(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Floor, opts, x)
}

// Ceil rounds floats up.
func Ceil(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Ceil, opts, x)
}

// Round rounds floats to the nearest integer, and halves to the even one.
func Round(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Round, opts, x)
}
