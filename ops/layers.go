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

// ConvTranspose2D is the transpose of [Conv2D], as in PyTorch: each pixel of images x [N, C, H, W] adds a copy of filters
// weight [C, O/groups, KH, KW] to the output. The bias is [O] or nil. It takes [OutputPadding] and the options of Conv2D,
// whose [Strides] are steps in the output here, and whose [Pads] crop it.
func ConvTranspose2D(x, weight, bias *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.ConvTranspose2D.NewRequest()
	r.Input(x, weight, bias)
	return r.Run(opts)
}

// Resize resamples float images x [N, C, H, W] to a size, which is a height and a width, as PyTorch's interpolate does.
// [Mode] is "linear", "cubic" or "nearest", which is PyTorch's "nearest-exact". The first two take [AlignCorners] and [Antialias].
func Resize(x *tensor.Tensor, size []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Resize.NewRequest()
	r.Params.Size = r.Keep(size)
	r.Input(x)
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

// PagedAttention is [Attention] for B sequences at once, whose keys and values lie in the pages of a cache.
// It takes q [T, H, D], k [P, S, Hk, D] and v [P, S, Hk, Dv], and gives [T, H, Dv] in q's dtype, which may differ from
// that of k and v. It takes [Causal] and [Scale].
//
// The indices pages [B, M], starts [B + 1] and lengths [B] share a dtype, and may stay on the device. Sequence b has the
// queries from starts[b] up to starts[b+1], and lengths[b] keys, of which key j is at [pages[b, j/S], j%S].
// Rows of q in no sequence, or with no key, give zeros. Slots and page entries past a sequence's length may hold anything.
// Starts that fall or leave [0, T], a length outside [0, M·S] and a used page outside [0, P) are errors.
func PagedAttention(q, k, v, pages, starts, lengths *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.PagedAttention.NewRequest()
	r.Input(q, k, v, pages, starts, lengths)
	return r.Run(opts)
}

// RoPE applies rotary position embedding to floats x [..., heads, D], with indices positions [...] and float32
// frequencies [R], where 2R ≤ D. In each head it turns the pair (i, i + R) by position × frequencies[i], and copies
// the rest. It takes [Interleaved]. The angle is as accurate as in float64, at any position.
func RoPE(x, positions, frequencies *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.RoPE.NewRequest()
	r.Input(x, positions, frequencies)
	return r.Run(opts)
}
