// Package attention runs scaled dot-product attention on GPUs, with an online softmax and so with no matrix of scores.
//
// A unit is one key head of one batch. Its rows are the queries of all the heads that share it, ordered by query,
// so that grouped heads read their keys once. A group of work-items takes a block of rows, by one of three methods:
//
//	stream  a few rows, at the speed of memory
//	mma     float16 and bfloat16 on CUDA's tensor cores, for heads of up to 256
//	tiled   everything else
//
// When the blocks are too few to fill the device, or the keys too many for an accumulator, the keys are split as well.
// A second launch joins the splits in a fixed order, so the same call always gives the same bits.
//
// The same kernels read a cache in pages: see [Engine.AttendPaged]. Two more take float16 and bfloat16 on CUDA:
//
//	decode  one query for each sequence; on Hopper a cluster joins the splits, so the call is one launch
//	hopper  many queries, with wgmma and TMA, in the manner of FlashAttention-3; it never splits the keys
//
// Every view is read in place. An output whose sum is not finite is computed again by a slow path. That saves one whose
// values overflowed, and one that tensor cores spoiled by multiplying a hidden NaN by its weight of 0.
package attention

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// MaxCount bounds the keys, the size of a head, and the queries of all heads and batches together.
// Offsets have 64 bits, so nothing bounds a tensor's span.
const MaxCount = 1 << 30

// An Engine queues the work of one call.
type Engine struct {
	Queue   *gpu.Queue
	Scratch gpu.Arena

	// TensorCores may be set for a CUDA device with the feature sm_80.
	TensorCores bool

	// Hopper may be set, beside TensorCores, for one with [gpu.HopperFeature].
	Hopper bool
}

// A Call has the operands of opdef.Attention. Out is not empty, and overlaps no input.
type Call struct {
	Out, Q, K, V gpu.Operand
	Mask         gpu.Operand // the zero value for none
	Scale        float64
	Causal       bool
}

// Attend queues c.
func (e Engine) Attend(c *Call) error {
	if p, ok := e.asPages(c); ok {
		return e.attendPaged(&PagedCall{Out: c.Out, Q: c.Q, K: c.K, V: c.V, Scale: c.Scale}, &p)
	}
	if p := denseOnHopper(c); e.planHopper(&p) {
		return e.runHopper(&p, &PagedCall{Out: c.Out, Q: c.Q, K: c.K, V: c.V}, c.Mask.Memory)
	}
	plan, err := e.plan(c)
	if err != nil {
		return err
	}
	if plan.oversized(c) {
		return e.inPieces(*c)
	}
	return e.run(c, &plan)
}

// mergeSubgroup is the work-items that kernels/merge.cl gives to an element.
const mergeSubgroup = 8

func (e Engine) run(c *Call, plan *plan) error {
	p := newParams(c, plan)
	if plan.splits == 1 {
		return e.launch(c, plan, &p, nil)
	}
	merge, err := e.Queue.Function(merges[c.Q.DType])
	if err != nil {
		return err
	}
	rows := c.units() * c.rows()
	partials, err := e.Scratch.Alloc(plan.partials(c) * max(c.Q.DType.Size(), 4))
	if err != nil {
		return err
	}
	if err := e.launch(c, plan, &p, partials); err != nil {
		return err
	}
	columns := numeric.CeilDiv(merge.GroupSize, mergeSubgroup)
	return gpu.Launch(e.Queue, merge, rows*numeric.CeilDiv(c.width(), columns), &p, c.Out.Memory, partials)
}

func (e Engine) launch(c *Call, plan *plan, p *params, partials driver.Memory) error {
	grid := gpu.LongGrid{
		Groups: plan.groups(c), Shared: plan.sharedBytes,
		Cycles: 2 * gpu.TileCycles(c.Q.DType.Size(), plan.blockRows, plan.splitKeys, c.head()), // the scores, then the values
	}
	return gpu.LaunchLong(e.Queue, plan.function, grid, p, &p.firstGroup,
		c.Out.Memory, partials, c.Q.Memory, c.K.Memory, c.V.Memory, c.Mask.Memory)
}

func (c *Call) units() int    { return c.K.Shape[0] * c.K.Shape[1] }
func (c *Call) gqaRatio() int { return c.Q.Shape[1] / c.K.Shape[1] }
func (c *Call) queries() int  { return c.Q.Shape[2] }
func (c *Call) rows() int     { return c.queries() * c.gqaRatio() }
func (c *Call) keys() int     { return c.K.Shape[2] }
func (c *Call) width() int    { return c.V.Shape[3] }
func (c *Call) head() int     { return max(c.Q.Shape[3], c.width()) }
