package conv

import (
	"errors"
	"math"
	"sync/atomic"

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

var wgmmaForced atomic.Bool

// ForceWgmma makes Hopper's kernel take all that it can, however slowly, until restore is called.
// Tests reach it so with small convolutions.
func ForceWgmma() (restore func()) {
	old := wgmmaForced.Swap(true)
	return func() { wgmmaForced.Store(old) }
}

// SuitsWgmma says why Hopper's kernel should not be given a convolution. The operands need only their shapes and strides.
func SuitsWgmma(info *driver.Info, dst, src gpu.Operand, w Window, f Filter) error {
	c := convolution{dst: dst, src: src, Window: w, Filter: f}
	if err := c.repaysWgmma(); err != nil && !wgmmaForced.Load() {
		return err
	}
	switch budget := gpu.Budget(info); {
	case src.Len() == 0 || dst.Len() == 0:
		return errWgmmaSmall
	case c.terms() > gpu.TileAccumLength(halfBytes):
		return errWgmmaLong
	case !c.windowIsMappable(0) || !c.windowIsMappable(1):
		return errWgmmaWindow
	case budget > 0 && gpu.TileCycles(halfBytes, dst.Len()/dst.Shape[1], dst.Shape[1], c.taps()*c.tapSteps()*wgmma.Depth) > budget:
		return errWgmmaWatchdog
	}
	return nil
}

func (c *convolution) repaysWgmma() error {
	const (
		leastInputs  = 32
		leastOutputs = 16
		leastPairs   = 4096 // of an input and an output channel, if every step is partly empty

		// These are in multiplications.
		leastWork         = 1 << 22
		leastWorkWithCopy = 1 << 30
		leastPerCopied    = 640 // for each element of the images
	)
	inputs, outputs := c.groupInputs(), c.groupOutputs()
	if inputs < leastInputs || outputs < leastOutputs || inputs < wgmma.Depth && inputs*outputs < leastPairs {
		return errWgmmaNarrow
	}
	work := float64(c.dst.Len()) * float64(c.terms())
	if work < leastWork {
		return errWgmmaSmall
	}
	if !c.wgmmaReadsInPlace() && work < max(leastWorkWithCopy, leastPerCopied*float64(c.src.Len())) {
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

// tapSteps returns the main loop's steps for one tap.
func (c *convolution) tapSteps() int { return numeric.CeilDiv(c.groupInputs(), wgmma.Depth) }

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

// A wgmmaPlan is how Hopper's tiles cover a convolution.
type wgmmaPlan struct {
	wgmma.Plan
	shape wgmma.Shape

	placesAreColumns bool // of the tiles, whose rows are then the output channels
	byImage          bool // a tile stays within one image
	throughScratch   bool // the output is made with its channels last, and then copied
}

func (p *wgmmaPlan) places() int {
	if p.placesAreColumns {
		return p.shape.Columns
	}
	return p.shape.Rows
}

// placeStride returns the distance from each place of the output, or of one of its images, to the next, if it is the same for all.
func (c *convolution) placeStride(byImage bool) (int, bool) {
	shape, strides := [...]int{c.dst.Shape[3], c.dst.Shape[2], c.dst.Shape[0]}, [...]int{c.dst.Strides[3], c.dst.Strides[2], c.dst.Strides[0]}
	if byImage {
		shape[2] = 1
	}
	return joinAxes(shape[:], strides[:])
}

// raggedSlowdown is the cost of the steps that pass the last input channel, whose pixels TMA gathers at about 8 cycles each.
func (c *convolution) raggedSlowdown(p *wgmmaPlan) float64 {
	if c.groupInputs()%wgmma.Depth == 0 {
		return 1
	}
	const cycles, sumsPerCycle = 8, 32
	others := p.Width
	if p.placesAreColumns {
		others = p.Height
	}
	return 1 + max(cycles*sumsPerCycle/float64(others)-1, 0)/float64(c.tapSteps())
}

// chooseTiles is replaced by tests that need one plan.
var chooseTiles = func(s wgmma.Shape, _ bool, units int) (wgmma.Plan, float64) { return wgmma.Choose(&s, false, units) }

// planWgmma returns the plan that should be quickest on so many compute units.
func (c *convolution) planWgmma(units int) (best wgmmaPlan) {
	const (
		launchTime         = 2   // in microseconds, as are all times here
		copiedInTime       = 6e5 // elements
		storedSinglyInTime = 5e5
	)
	least := math.Inf(1)
	for _, p := range [...]wgmmaPlan{{}, {byImage: true}, {throughScratch: true}} {
		p.shape = wgmma.Shape{
			Rows: c.dst.Len() / c.dst.Shape[1], Columns: c.groupOutputs(), K: c.taps() * c.tapSteps() * wgmma.Depth, Batch: [...]int{c.Groups, 1, 1},
		}
		if p.byImage {
			p.shape.Rows, p.shape.Batch[1] = c.dst.LenFrom(2), c.dst.Shape[0]
		}
		var extra float64
		if _, even := c.placeStride(p.byImage); p.throughScratch {
			extra = launchTime + float64(c.dst.Len())/copiedInTime
		} else if !even {
			continue
		} else if out, _ := c.resultArray(&p); !out.Storable() {
			extra = float64(c.dst.Len()) / storedSinglyInTime
		}
		for range 2 {
			var time float64
			p.Plan, time = chooseTiles(p.shape, p.placesAreColumns, units)
			if time = time*c.raggedSlowdown(&p) + extra; time < least {
				best, least = p, time
			}
			p.placesAreColumns, p.shape.Rows, p.shape.Columns = true, p.shape.Columns, p.shape.Rows
		}
		if !p.byImage && extra == 0 {
			break // the others can only add work
		}
	}
	return best
}
