package conv

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

var (
	errWgmmaNarrow   = errors.New("a group has too few channels to fill its tiles")
	errWgmmaSmall    = errors.New("the convolution is too small to repay its tensor maps")
	errWgmmaCopy     = errors.New("the convolution is too small to repay a copy with the channels last")
	errWgmmaLong     = errors.New("the sum is too long for one cluster")
	errWgmmaWindow   = errors.New("the strides, padding or dilated filter are too large for TMA")
	errWgmmaWatchdog = errors.New("its single launch might outlast the device's watchdog")
)

// SuitsWgmma says why Hopper's kernel should not be given a convolution. The operands need only their shapes and strides.
func SuitsWgmma(info *driver.Info, dst, src gpu.Operand, w Window, f Filter) error {
	c := convolution{dst: dst, src: src, Window: w, Filter: f}
	if err := c.repaysWgmma(); err != nil && !gpu.HopperForced() {
		return err
	}
	switch budget := gpu.Budget(info); {
	case src.Len() == 0 || dst.Len() == 0:
		return errWgmmaSmall
	case c.terms() > gpu.TileAccumLength(halfBytes):
		return errWgmmaLong
	case !c.windowIsMappable(0) || !c.windowIsMappable(1):
		return errWgmmaWindow
	case budget > 0 && gpu.TileCycles(halfBytes, dst.Len()/dst.Shape[1], dst.Shape[1], c.paddedTerms()) > budget:
		return errWgmmaWatchdog
	}
	return nil
}

// A copy of the images takes a launch and a pass, which only so many multiplications repay.
const (
	leastWorkWithCopy = 1 << 30
	leastPerCopied    = 640 // for each element
)

func (c *convolution) work() float64 { return float64(c.dst.Len()) * float64(c.terms()) }

func (c *convolution) repaysWgmma() error {
	const (
		leastInputs  = 32
		leastOutputs = 16
		leastPairs   = 4096 // of an input and an output channel, if a pixel is less than a step
		leastWork    = 1 << 22
	)
	inputs, outputs, inPlace := c.groupInputs(), c.groupOutputs(), c.wgmmaReadsInPlace()
	narrow := inputs < leastInputs || inputs < wgmma.Depth && inputs*outputs < leastPairs
	// The other kernel stages the pixels that strides skip, and so gains less from needing no copy.
	skipped := float64(min(c.Strides[0], 2) * min(c.Strides[1], 2))
	switch {
	case outputs < leastOutputs || narrow && (!inPlace || !c.isThin()):
		return errWgmmaNarrow
	case c.work() < leastWork:
		return errWgmmaSmall
	case !inPlace && c.work() < max(leastWorkWithCopy, leastPerCopied*float64(c.src.Len())/skipped):
		return errWgmmaCopy
	}
	return nil
}

// wgmmaReadsInPlace reports whether the images' strides let TMA read them, as pixels or as the factor of a product.
func (c *convolution) wgmmaReadsInPlace() bool {
	const vector = gpu.VectorBytes / halfBytes
	if c.rowsCanJoin() && c.src.Strides[3] == 1 && c.src.LenFrom(2) >= leastProductPlaces && c.src.Strides[1]%vector == 0 {
		return true
	}
	pixels := factorOf(&c.src, 1, c.Groups)
	return pixels.mappable()
}

// widenedInputs returns the input channels of a group once both factors are copied with zeros after theirs, if that pays.
// TMA takes two or three times as long over a chunk that passes the last channel or does not start at a sector.
func (c *convolution) widenedInputs(copiedAnyway bool) int {
	const leastPerWidened = 512 // multiplications for each element
	inputs := c.groupInputs()
	if inputs == wgmmaDepth || c.taps() == 1 || c.work() < leastWorkWithCopy && !gpu.HopperForced() {
		return inputs
	}
	if copiedAnyway || inputs%wgmmaDepth != 0 && c.work() >= leastPerWidened*float64(c.src.Len()+c.Weights.Len()) {
		return numeric.RoundUp(inputs, wgmma.Depth/2)
	}
	return inputs
}

// chunk returns how many channels of a pixel TMA gathers at once. A narrow chunk takes nearly as long as a whole one,
// so padding a tap's last step is faster than dividing the taps into quarter steps.
func (c *convolution) chunk() int {
	switch inputs := c.groupInputs(); {
	case inputs == wgmmaDepth:
		return wgmmaDepth
	case inputs%wgmma.Depth == wgmma.Depth/2:
		return wgmma.Depth / 2
	}
	return wgmma.Depth
}

func (c *convolution) tapChunks() int { return numeric.CeilDiv(c.groupInputs(), c.chunk()) }

// paddedTerms returns the length of a sum whose taps are whole chunks.
func (c *convolution) paddedTerms() int { return c.taps() * c.tapChunks() * c.chunk() }

func (c *convolution) pixelRank() int { return 4 + min(c.Groups-1, 1) }

// corners returns how far the first window starts past the first pixel of an axis, and the last window past the last.
func (c *convolution) corners(axis int) (lower, upper int) {
	lower = -c.Pads[axis]
	return lower, lower + (c.dst.Shape[2+axis]-1)*c.Strides[axis] - (c.src.Shape[2+axis] - 1)
}

// windowIsMappable applies the limits of the im2col mode, whose corners and offsets share 16 bits among the inner axes.
func (c *convolution) windowIsMappable(axis int) bool {
	const mostStride = 8
	values := 1 << (16 / (c.pixelRank() - 2))
	lower, upper := c.corners(axis)
	return c.Strides[axis] <= mostStride && min(lower, upper) >= -values/2 && max(lower, upper) < values/2 && (c.Taps[axis]-1)*c.Dilations[axis] < values
}
