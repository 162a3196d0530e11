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

// Expm1 returns eˣ - 1, for floats, within 6 ulps even near 0.
func Expm1(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Expm1, opts, x)
}

// Log1p returns the natural logarithm of 1 + x, for floats, within 6 ulps even near 0.
func Log1p(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Log1p, opts, x)
}

// Pow returns a to the power b, for reals. Floats are within 16 ulps and have C's special cases, so Pow(NaN, 0) is 1.
// Integers wrap, and for them a negative exponent is an error.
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

// Tan returns the tangent of x radians, for floats, within 6 ulps.
func Tan(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Tan, opts, x)
}

// Asin returns the arcsine in radians, for floats, within 6 ulps.
func Asin(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Asin, opts, x)
}

// Acos returns the arccosine in radians, for floats, within 6 ulps.
func Acos(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Acos, opts, x)
}

// Atan returns the arctangent in radians, for floats, within 6 ulps.
func Atan(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Atan, opts, x)
}

// Atan2 returns the angle of the point (b, a), in [-π, π], for floats, within 6 ulps. Its special cases are C's.
func Atan2(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Atan2, opts, a, b)
}

// Tanh returns the hyperbolic tangent, for floats, within 5 ulps. It reaches exactly ±1.
func Tanh(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Tanh, opts, x)
}

// Erf returns the error function, for floats, within 16 ulps. It reaches exactly ±1.
func Erf(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Erf, opts, x)
}
