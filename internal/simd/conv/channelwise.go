package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// A Channelwise applies a window to each channel of some evenly spaced outputs, where channels are innermost.
// It reads float32 or a half type, and writes float32. Distances are in bytes. The generic tier has no routine for it.
type Channelwise struct {
	Dst     unsafe.Pointer
	DstStep int
	Src     unsafe.Pointer // the pixel from which the first output's taps are counted
	SrcStep int

	Outputs, Channels int // the second is at least Lanes

	Taps    *Tap
	Count   int
	Weights unsafe.Pointer // float32, for MulAdd
	Start   unsafe.Pointer // a float32 for each channel, which its total begins with

	Floor   float32 // for MulAdd: the least result
	_       float32
	Divisor float32 // for Sum
}

// A Tap says where a pixel is from its window's first, and where its channels' weights are from Weights.
type Tap struct{ Pixel, Weights int }

var channelwise = map[*Fold]*[tensor.F32 + 1]*tiers{
	&MulAdd: {tensor.F16: &mulAddChannelsF16, tensor.BF16: &mulAddChannelsBF16, tensor.F32: &mulAddChannelsF32},
	&Sum:    {tensor.F16: &meanChannelsF16, tensor.BF16: &meanChannelsBF16, tensor.F32: &meanChannelsF32},
	&Max:    {tensor.F16: &maxChannelsF16, tensor.BF16: &maxChannelsBF16, tensor.F32: &maxChannelsF32},
}

// Channelwise returns the routine that folds a [Channelwise] of a dtype.
func (f *Fold) Channelwise(tier isa.Tier, dt tensor.DType) Routine { return channelwise[f][dt][tier] }
