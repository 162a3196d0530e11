package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Sqrt returns √x, for floats, within 3 ulps.
func Sqrt(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Sqrt, opts, x)
}

// Rsqrt returns 1/√x, for floats, within 4 ulps.
func Rsqrt(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Rsqrt, opts, x)
}

// Reciprocal returns 1/x, for floats, within 3 ulps.
func Reciprocal(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Reciprocal, opts, x)
}

// Exp returns eˣ, for floats, within 4 ulps. It reaches exactly 0 and +Inf.
func Exp(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Exp, opts, x)
}

// Log returns the natural logarithm, for floats, within 4 ulps.
func Log(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Log, opts, x)
}

// Pow returns a to the power b, for floats, within 16 ulps. Its special cases are C's, so Pow(NaN, 0) is 1.
func Pow(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Pow, opts, a, b)
}

// Sin returns the sine of x radians, for floats, within 4 ulps.
func Sin(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Sin, opts, x)
}

// Cos returns the cosine of x radians, for floats, within 4 ulps.
func Cos(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Cos, opts, x)
}

// Tanh returns the hyperbolic tangent, for floats, within 5 ulps. It reaches exactly ±1.
func Tanh(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Tanh, opts, x)
}

// Erf returns the error function, for floats, within 16 ulps. It reaches exactly ±1.
func Erf(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Erf, opts, x)
}
