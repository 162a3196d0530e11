// Package conv runs the GPU kernels that slide a window over NCHW images: convolution and pooling.
//
// A convolution takes the first of these that suits. None of them holds more of the unfolded input than a tile.
//
//	direct        groups with few outputs, such as depthwise ones: a work-item makes a microtile of outputs,
//	              or a strip of them if channels are last
//	package gemm  1×1 filters on tensor cores
//	wgmma         half types on Hopper: TMA gathers the pixels, from a copy unless their channels are last
//	tensor_cores  half types on CUDA from capability 80: a patch of the input in shared memory serves every tap
//	tiled         everything else, as a matrix product that gathers its operand; 1×1 filters need no gathering
//
// Where there are too few tiles to fill the device, or too many terms for an accumulator, the last four split the sums
// (split-K). The splits are added in a fixed order, so the same call always gives the same bits.
package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/tensor"
)

// An Engine queues the work of one call. Images have the axes NCHW, and [HasDenseRows] or [HasChannelsLast].
// No output may be empty, nor overlap an input.
type Engine struct {
	Queue   *gpu.Queue
	DType   tensor.DType // of every array: a float
	Scratch gpu.Arena

	// TensorCores says that the device is CUDA's, with the feature sm_80, and the dtype a half type.
	TensorCores bool

	// Hopper says that the device also has [gpu.HopperFeature], and that [SuitsWgmma] has accepted the call.
	Hopper bool
}

// A Window is how a filter or a pool moves. The pairs are height and width.
type Window struct {
	Taps, Strides, Dilations [2]int
	Pads                     [2]int // above and to the left; the output's shape implies the others
}

// A Filter is what a convolution applies in each place of its window.
type Filter struct {
	Weights    gpu.Operand // dense, perhaps with their channels last
	Bias       gpu.Operand // of rank 1, or the zero value
	Groups     int
	Activation gpu.Activation

	// Residual, unless it is nil, is added before the activation. It has the output's strides, and may be the output itself.
	Residual      driver.Memory
	ResidualShift int // its offset less the output's
}

// Convolve sets dst to the convolution of src, which may be empty.
func (e Engine) Convolve(dst, src gpu.Operand, w Window, f Filter) error {
	return inBatches(dst, src, func(dst, src gpu.Operand) error {
		c := convolution{e, dst, src, w, f}
		return c.run()
	})
}

// A convolution is a call whose arrays kernels can take as they are.
type convolution struct {
	Engine
	dst, src gpu.Operand
	Window
	Filter
}

func (c *convolution) run() error {
	if !c.Hopper && c.suitsDirect(c.TensorCores && c.terms() > 0) {
		return c.direct()
	}
	if c.terms() > gpu.TileAccumLength(c.DType.Size()) {
		return c.inPieces()
	}
	return c.inTiles()
}

func (c *convolution) inTiles() error {
	if p, ok := c.asProduct(); ok && c.suitsProduct(&p) {
		return gemm.Engine{Queue: c.Queue, Scratch: c.Scratch, TensorCores: true, Hopper: c.Hopper}.Multiply(&p)
	}
	if c.Hopper {
		return c.onHopper()
	}
	if c.rowsCanJoin() {
		shapes := axesPool.Get().(*axes)
		defer axesPool.Put(shapes)
		joinRows(&c.src, shapes[0][:0])
		joinRows(&c.dst, shapes[1][:0])
	}
	if c.TensorCores && c.terms() > 0 {
		if plan, ok := c.planPatch(); ok {
			return c.onTensorCores(&plan)
		}
	}
	return c.tiled()
}

func (c *convolution) groupInputs() int  { return c.Weights.Shape[1] }
func (c *convolution) groupOutputs() int { return c.Weights.Shape[0] / c.Groups }
func (c *convolution) taps() int         { return c.Taps[0] * c.Taps[1] }

// terms returns the number of products in one sum.
func (c *convolution) terms() int { return c.groupInputs() * c.taps() }

// isPointwise reports whether each output reads just one pixel, which is not padding.
func (c *convolution) isPointwise() bool {
	within := func(axis int) bool { return (c.dst.Shape[2+axis]-1)*c.Strides[axis] < c.src.Shape[2+axis] }
	return c.taps() == 1 && c.Pads == [2]int{} && within(0) && within(1)
}

// rowsCanJoin reports whether the result is the same if each image is one row. Tiles then need not follow the rows.
func (c *convolution) rowsCanJoin() bool {
	width := c.src.Shape[3]
	return c.isPointwise() && c.Strides == [2]int{1, 1} && c.dst.Shape[3] == width &&
		c.src.Strides[2] == width*c.src.Strides[3] && c.dst.Strides[2] == width*c.dst.Strides[3]
}

func joinRows(o *gpu.Operand, room []int) {
	room = append(room, o.Shape[0], o.Shape[1], 1, o.LenFrom(2))
	o.Shape = room
}

// biasStride is 0 if there is no bias.
func (f *Filter) biasStride() int {
	if f.Bias.Memory == nil {
		return 0
	}
	return f.Bias.Strides[0]
}
