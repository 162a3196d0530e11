package gemm

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

// An Engine queues products on a stream.
type Engine struct {
	Queue   *gpu.Queue
	Scratch gpu.Arena

	// TensorCores says that the device is CUDA's, with capability 8.0 or more, and the dtype a half type.
	TensorCores bool

	// Hopper says besides that the device has [gpu.HopperFeature], whose kernels then take the products that suit them.
	Hopper bool

	// These are for a product that overlaps others: see [Engine.MultiplyLayers].
	await wgmma.Await
	units int // its part of the compute units, or 0 for all
}

// Multiply queues p, which it may change. The result shares no element with the other operands.
func (e Engine) Multiply(p *Product) error {
	for pieces := gpu.Split(&p.Batch, gpu.IndexLimit()); pieces.Next(&p.Batch); {
		if err := e.multiplyPiece(*p); err != nil {
			return err
		}
	}
	return nil
}

func (e Engine) multiplyPiece(p Product) error {
	if e.Hopper = e.Hopper && p.SuitsWgmma(e.Queue.DeviceInfo()) == nil; e.Hopper {
		return e.packAndMultiply(&p)
	}
	if p.IsSmallLayer() {
		return e.dots(&p)
	}
	if e.isSkinny(&p) {
		return e.skinny(&p)
	}
	if p.Across(Out) {
		p.Transpose()
	}
	if e.TensorCores && p.K > 0 && p.packable() {
		return e.packAndMultiply(&p)
	}
	return e.tiled(&p)
}

// matrixParams mirrors Matrix in kernels/product.h.
type matrixParams struct {
	origin, line, step int64
	across, aligned    uint32
}

// params mirrors Product in kernels/product.h.
type params struct {
	matrices              [3]matrixParams
	bias                  matrixParams
	other                 int64
	m, n, k               uint32
	activation            gpu.Activation
	combine               numeric.Combine
	splits, splitDepth    uint32
	laneBits              uint32
	down, across, batches gpu.Divisor
	batch                 gpu.Axes
	batchStrides          [3]gpu.Strides
	firstGroup            uint32
	prefetchStep          uint32
}

func (a *params) set(p *Product) {
	for i, m := range p.Matrices {
		across := p.Across(i)
		aligned := p.Aligned(i) && (i != Out || !across) // results are stored along their rows only
		a.matrices[i] = matrixParams{int64(p.Batch.Offsets[i]), int64(m.Line), int64(m.Step), uint32(numeric.OneIf(across)), uint32(numeric.OneIf(aligned))}
		a.batchStrides[i].Set(p.Batch.Strides[i][:p.Batch.Rank])
	}
	if a.other, a.combine = int64(p.OtherShift), p.Combine; p.Combine != numeric.Alone &&
		gpu.Misalignment(p.Other, (p.Batch.Offsets[Out]+p.OtherShift)*p.DType.Size()) != 0 {
		a.matrices[Out].aligned = 0
	}
	a.bias = matrixParams{origin: int64(p.BiasOrigin), line: int64(p.Bias.Line), step: int64(p.Bias.Step)}
	a.m, a.n, a.k, a.activation = uint32(p.M), uint32(p.N), uint32(p.K), p.Activation
	a.batches = gpu.NewDivisor(p.Batch.Len())
	a.batch.Set(p.Batch.Shape[:p.Batch.Rank])
}

// A plan is how one kernel covers a product with blocks.
type plan struct {
	function      *gpu.Function
	height, width int          // of a block
	laneBits      int          // a block has 2^laneBits work-items
	splits        int          // about how many splits k gets; 0 is 1
	grain         int          // splits start at multiples of this, or of splitGrain if it is 0
	longest       int          // the most steps of k in a split: a multiple of splitGrain
	shared        int          // bytes of dynamic shared memory
	prefetchStep  int          // as in params
	packed        packedParams // if B is packed weights
}

const (
	// Splits of k start at whole panels and vectors of every kernel.
	splitGrain = 64

	// maxSplits limits the splits that are made only to fill the device, because one work-item adds all those of a sum.
	maxSplits = 128
)

// splitsToFill returns how many splits of k it takes to raise the units of work from have to about want. No split is shorter
// than leastDepth.
func splitsToFill(have, want, k, leastDepth int) int {
	return max(min(want/have, k/leastDepth, maxSplits), 1)
}

func (e Engine) launch(p *Product, pl plan) (err error) {
	split := splitK{depth: p.K, splits: max(pl.splits, numeric.CeilDiv(p.K, pl.longest), 1)}
	if split.splits > 1 {
		split.depth = numeric.RoundUp(numeric.CeilDiv(p.K, split.splits), max(pl.grain, splitGrain))
		split.splits = numeric.CeilDiv(p.K, split.depth)
	}
	if split.splits > 1 {
		split.results = min(p.blocks(1, 1), max(gpu.PartialLimit()/split.splits, vectorHalves*vectorHalves))
		if split.partial, err = e.Scratch.Alloc(split.splits * split.results * max(p.DType.Size(), 4)); err != nil {
			return err
		}
	}
	return e.launchSplit(p, &pl, &split)
}

// A splitK is how k is divided.
type splitK struct {
	splits, depth int
	partial       driver.Memory // if there are several splits
	results       int           // how many results partial has room for
}

// launchSplit halves p, which it changes, until its partial sums fit.
func (e Engine) launchSplit(p *Product, pl *plan, split *splitK) error {
	if split.splits > 1 && p.blocks(1, 1) > split.results {
		rest := p.halve(Out)
		if err := e.launchSplit(p, pl, split); err != nil {
			return err
		}
		*p = rest
		return e.launchSplit(p, pl, split)
	}
	var a params
	a.set(p)
	a.prefetchStep = uint32(pl.prefetchStep)
	a.splits, a.splitDepth, a.laneBits = uint32(split.splits), uint32(split.depth), uint32(pl.laneBits)
	if err := e.cover(p, &a, *pl, split.splits, split.depth, split.partial); err != nil || split.splits == 1 {
		return err
	}
	adder, err := e.Queue.Function(sumSplits[p.DType])
	if err != nil {
		return err
	}
	return e.cover(p, &a, plan{function: adder, height: 1, width: 1}, 1, split.splits, split.partial)
}

// cover launches a plan's kernel for every block of some splits, each of so many terms.
func (e Engine) cover(p *Product, a *params, pl plan, splits, terms int, partial driver.Memory) error {
	a.down, a.across = gpu.NewDivisor(numeric.CeilDiv(p.M, pl.height)), gpu.NewDivisor(numeric.CeilDiv(p.N, pl.width))
	perGroup := pl.function.GroupSize >> pl.laneBits
	grid := gpu.LongGrid{
		Groups: numeric.CeilDiv(splits*p.blocks(pl.height, pl.width), perGroup), Shared: pl.shared,
		Cycles: float64(perGroup) * gpu.TileCycles(p.DType.Size(), pl.height, pl.width, terms),
	}
	memory := []driver.Memory{p.Matrices[Out].Memory, partial, p.Matrices[A].Memory, p.Matrices[B].Memory, p.Bias.Memory, p.Other}
	if pl.packed.format == 0 {
		return gpu.LaunchLong(e.Queue, pl.function, grid, a, &a.firstGroup, memory...)
	}
	both := struct {
		params
		packedParams
	}{*a, pl.packed}
	return gpu.LaunchLong(e.Queue, pl.function, grid, &both, &both.firstGroup, memory...)
}
