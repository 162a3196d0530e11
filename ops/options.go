package ops

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// An Option changes how a call runs, or sets an optional attribute. The last of a repeated option wins,
// and an attribute that the op lacks is an error.
type Option = dispatch.Option

// Into writes the outputs to dst, one tensor for each, and returns those. They may be any views that do not
// repeat an element, and may overlap the inputs: the result is as if they did not.
func Into(dst ...*tensor.Tensor) Option { return dispatch.Into(dst...) }

// On runs the call on a stream, and so on its device.
// On a host stream from NewStream, the call may still be using its tensors' memory after it returns.
func On(s *device.Stream) Option { return dispatch.On(s) }

// Prefer runs the call on the first of some platforms or devices, such as "cuda" or "opencl:1", that is present
// and has a kernel for it. If none is present the call fails, so end with "cpu". [On] and [Into] come before it.
func Prefer(devices ...string) Option { return dispatch.Prefer(devices...) }

// Strict makes the call fail with dispatch.ErrStrict rather than make any copy that the caller did not ask for.
func Strict() Option { return dispatch.Strict() }

// Kernel runs the kernel with this name, or fails. Every op has a plain one on the host named "reference".
// [Explain] lists the others, whose names may change between releases.
func Kernel(name string) Option { return dispatch.UseKernel(name) }

// Deferred lets the call return before its data has been checked, so that the stream's next Sync reports a bad
// index or a zero divisor. It needs [On] with a stream from NewStream.
func Deferred() Option { return dispatch.Deferred() }

// Perm gives [Transpose] the input's axis for each axis of the output.
func Perm(axes ...int) Option { return dispatch.ListAttribute("perm", axes...) }

// Mode tells [Pad] what to add: "constant", "reflect" or "edge". It gives [Resize] its filter: "nearest", "linear" or "cubic".
func Mode(mode string) Option { return dispatch.Attribute("mode", mode) }

// Value gives [Pad] its constant, which is converted as by [Cast].
func Value[T tensor.Element | int | uint](value T) Option { return dispatch.Attribute("value", value) }

// Combine tells [Scatter] or [PutAlong] how an update meets the value that is there: "none" replaces it, and for real dtypes
// "add", "max" and "min" take in that value and every update of the same index. Sums have a fixed order.
func Combine(how string) Option { return dispatch.Attribute("combine", how) }

// Approximate makes [GELU] use its tanh form.
func Approximate() Option { return dispatch.Attribute("approximate", true) }

// Axes names the axes that a reduction such as [Sum] removes. Without it, or with none, they all are.
func Axes(axes ...int) Option { return dispatch.ListAttribute("axes", axes...) }

// KeepDims makes a reduction leave its axes in the output, with length 1.
func KeepDims() Option { return dispatch.Attribute("keepdims", true) }

// Correction makes [Var] divide by the count less n. It is 0 by default, as in NumPy; PyTorch's is 1.
func Correction(n int) Option { return dispatch.Attribute("correction", n) }

// Descending makes [Sort] put the greatest first.
func Descending() Option { return dispatch.Attribute("descending", true) }

// Rightmost makes [SearchSorted] place a value after its equals.
func Rightmost() Option { return dispatch.Attribute("rightmost", true) }

// AlignCorners makes [Resize] match the centres of the corner pixels, in place of the images' edges.
func AlignCorners() Option { return dispatch.Attribute("align_corners", true) }

// Antialias widens the filter of [Resize] on an axis that shrinks, so that every pixel counts, as Pillow does.
func Antialias() Option { return dispatch.Attribute("antialias", true) }

// OutputPadding gives [ConvTranspose2D] the rows and columns to add at the bottom and the right. Each defaults to 0,
// and is less than its stride or its dilation.
func OutputPadding(widths ...int) Option { return dispatch.ListAttribute("output_padding", widths...) }

// Activation gives [Linear] or a convolution a function to apply: "none", "relu", "gelu", "gelu_tanh" or "silu".
func Activation(name string) Option { return dispatch.Attribute("activation", name) }

// Precision tells [Linear] what accuracy is needed: "exact", or "int8", which lets it round x, and a weight
// of a block dtype, to 8 bits in blocks. That is faster for such weights.
func Precision(name string) Option { return dispatch.Attribute("precision", name) }

// Strides gives [Conv2D] or a pool the steps of its window, down and across. Both default to 1.
func Strides(steps ...int) Option { return dispatch.ListAttribute("strides", steps...) }

// Pads gives [Conv2D] or a pool the padding at the top, left, bottom and right. All default to 0.
func Pads(widths ...int) Option { return dispatch.ListAttribute("pads", widths...) }

// Dilations gives [Conv2D] the steps between the taps of its filter, down and across. Both default to 1.
func Dilations(steps ...int) Option { return dispatch.ListAttribute("dilations", steps...) }

// Groups splits the channels of [Conv2D] into independent groups. With one for each channel it is depthwise.
func Groups(count int) Option { return dispatch.Attribute("groups", count) }

// Causal lets query i of [Attention], or of a sequence in [PagedAttention], see only the keys up to i + Sk - Sq,
// so that the last query sees them all.
func Causal() Option { return dispatch.Attribute("causal", true) }

// Scale gives [Attention] or [PagedAttention] the factor for its scores, in place of 1/√D.
func Scale(factor float64) Option { return dispatch.Attribute("scale", factor) }

// Interleaved makes [RoPE] pair neighbours, (2i, 2i + 1), in place of (i, i + R).
func Interleaved() Option { return dispatch.Attribute("interleaved", true) }
