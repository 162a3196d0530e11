package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// MatMul is NumPy's matrix product, for floats, complex numbers, int32, int64, and int8, which gives int32.
// The axes before the last two are a batch, and broadcast.
// A vector is one row as a, or one column as b, and that axis is left out of the result.
func MatMul(a, b *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.MatMul.NewRequest()
	r.Input(a, b)
	return r.Run(opts)
}

// Linear returns x·weightᵀ + bias, for floats, with x [..., in], weight [out, in] and bias [out] or nil.
// The weight may have any float or packed dtype, and is read in place. The bias and the result have x's dtype,
// to which a 16-bit x may round each weight. It takes a [Precision], and an [Activation], before which
// a 16-bit float may be rounded.
func Linear(x, weight, bias *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Linear.NewRequest()
	r.Input(x, weight, bias)
	return r.Run(opts)
}

// Conv2D correlates images x [N, C, H, W] with filters weight [O, C/groups, KH, KW], for floats, and adds
// bias [O] unless it is nil. It takes [Strides], [Pads], [Dilations], [Groups] and an [Activation].
func Conv2D(x, weight, bias *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Conv2D.NewRequest()
	r.Input(x, weight, bias)
	return r.Run(opts)
}

// MaxPool2D returns the greatest float in each window of images x [N, C, H, W]. The kernel is the window's height
// and width. It takes [Strides], which default to 1, and [Pads], which are smaller than the kernel and never counted.
func MaxPool2D(x *tensor.Tensor, kernel []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.MaxPool2D.NewRequest()
	r.Params.Kernel = r.Keep(kernel)
	r.Input(x)
	return r.Run(opts)
}

// AvgPool2D is [MaxPool2D] for the mean.
func AvgPool2D(x *tensor.Tensor, kernel []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.AvgPool2D.NewRequest()
	r.Params.Kernel = r.Keep(kernel)
	r.Input(x)
	return r.Run(opts)
}

// Attention returns Softmax(q·kᵀ·scale + mask)·v, for floats, with q [B, H, Sq, D], k [B, Hk, Sk, D] and
// v [B, Hk, Sk, Dv]. Head h uses key head h/(H/Hk). It takes [Causal] and [Scale], and never stores the scores.
//
// The mask is nil, or broadcasts to [B, H, Sq, Sk]. It has q's dtype and is added, or is bool and true where
// a query attends. A query whose keys are all masked gives zeros.
func Attention(q, k, v, mask *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Attention.NewRequest()
	r.Input(q, k, v, mask)
	return r.Run(opts)
}
