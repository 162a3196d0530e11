package attention

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A PagedCall has the operands of opdef.PagedAttention. Out is not empty, and overlaps no input.
type PagedCall struct {
	Out, Q, K, V           gpu.Operand
	Pages, Starts, Lengths gpu.Operand
	Fault                  driver.Memory // where to report bad data, or nil
	Scale                  float64
	Causal                 bool
}

// AttendPaged queues c. The launches depend only on its shapes, so a graph of them serves any sequences.
// They have groups enough for the worst case, and those that the sequences do not need end at once.
func (e Engine) AttendPaged(c *PagedCall) error {
	p := newPagedParams(c)
	if h := pagedOnHopper(&p, c.Scale); !p.decoding() && e.planHopper(&h) {
		return e.runHopper(&h, c, nil)
	}
	return e.attendPaged(c, &p)
}

func (e Engine) attendPaged(c *PagedCall, p *pagedParams) error {
	plan, err := e.planPaged(p)
	if err != nil {
		return err
	}
	return e.runPaged(c, p, &plan)
}

// asPages reports whether the decoding kernel should take c. To that kernel each batch is a sequence in one page,
// whose tables are arithmetic and need no memory.
func (e Engine) asPages(c *Call) (p pagedParams, ok bool) {
	if !e.Hopper || c.queries() != 1 || c.Mask.Memory != nil || c.keys() == 0 {
		return p, false
	}
	batches, keys := int32(c.Q.Shape[0]), int32(c.keys())
	p = pagedParams{
		params: operandParams(c),
		starts: indices{step: 1}, lengths: indices{offset: int64(keys)}, tableStep: 1, pageSize: gpu.NewDivisor(c.keys()),
		sequences: batches, pageCount: batches, capacity: keys, queries: batches, allQueries: batches,
	}
	p.out.strides[rowAxis], p.q.strides[rowAxis] = p.out.strides[batchAxis], p.q.strides[batchAxis]
	return p, e.suitsTensorCores(&p) && e.decoderFor(&p) != nil
}

// runPaged goes through the queries in pieces if their partials would be too many.
func (e Engine) runPaged(c *PagedCall, p *pagedParams, plan *plan) (err error) {
	step := int(p.allQueries)
	var partials driver.Memory
	if plan.splits > 1 && !plan.inCluster {
		each := p.heads() * plan.splits * (peakAndTotal + int(p.out.columns))
		step = min(step, max(gpu.PartialLimit()/each, 1))
		if partials, err = e.Scratch.Alloc(step * each * plan.wide.Size()); err != nil {
			return err
		}
	}
	p.scale, p.subgroup = scaleBits(c.Scale, plan.wide == tensor.F64), uint32(plan.subgroup)
	p.splits, p.splitKeys = gpu.NewDivisor(plan.splits), int32(plan.splitKeys)
	for first := 0; first < int(p.allQueries) && err == nil; first += step {
		p.narrow(first, min(step, int(p.allQueries)-first))
		if err = e.launchPaged(c, p, plan, partials); err == nil && partials != nil {
			err = e.mergePaged(c, p, plan, partials)
		}
	}
	return err
}

func (e Engine) launchPaged(c *PagedCall, p *pagedParams, plan *plan, partials driver.Memory) error {
	blocks := plan.pagedBlocks(p)
	p.blocks, p.slices = gpu.NewDivisor(blocks), gpu.NewDivisor(plan.slices)
	grid := gpu.LongGrid{
		Groups: (blocks + plan.checkBlocks) * p.keyHeads.Value() * plan.slices * plan.splits, Shared: plan.sharedBytes,
		Cycles: 2 * gpu.TileCycles(plan.wide.Size(), plan.blockRows, max(plan.splitKeys, int(p.keys)/plan.splits), p.head()),
	}
	return gpu.LaunchLong(e.Queue, plan.function, grid, p, &p.firstGroup,
		c.Out.Memory, partials, c.Q.Memory, c.K.Memory, c.V.Memory, nil, c.Pages.Memory, c.Starts.Memory, c.Lengths.Memory, c.Fault)
}

func (e Engine) mergePaged(c *PagedCall, p *pagedParams, plan *plan, partials driver.Memory) error {
	merge, err := e.Queue.Function(pagedMerges[plan.wide])
	if err != nil {
		return err
	}
	runs := p.heads() * numeric.CeilDiv(int(p.out.columns), numeric.CeilDiv(merge.GroupSize, mergeSubgroup))
	each := min(max(e.Queue.ItemsToFill()/merge.GroupSize/int(p.queries), 1), runs)
	p.slices = gpu.NewDivisor(each)
	return gpu.Launch(e.Queue, merge, int(p.queries)*each, p, c.Out.Memory, partials, c.Pages.Memory, c.Starts.Memory, c.Lengths.Memory)
}

// pagedParams and indices mirror the structs in kernels/task.h.
type pagedParams struct {
	params
	pages, starts, lengths          indices
	tableStep                       int64
	pageSize                        gpu.Divisor
	sequences, pageCount, capacity  int32
	firstQuery, queries, allQueries int32
	causal                          uint32
}

type indices struct {
	offset, step int64
	words, _     uint32
}

func newPagedParams(c *PagedCall) pagedParams {
	slots, keyHeads, queries := c.K.Shape[1], c.K.Shape[2], c.Q.Shape[0]
	p := pagedParams{
		params: params{
			out: headsInside(&c.Out), q: headsInside(&c.Q), k: headsInside(&c.K), v: headsInside(&c.V),
			keyHeads: gpu.NewDivisor(keyHeads), gqaRatio: gpu.NewDivisor(c.Q.Shape[1] / keyHeads),
		},
		pages: indicesOf(&c.Pages), starts: indicesOf(&c.Starts), lengths: indicesOf(&c.Lengths),
		tableStep: int64(c.Pages.Strides[0]) * int64(c.Pages.DType.Size()/4), pageSize: gpu.NewDivisor(max(slots, 1)),
		sequences: int32(c.Pages.Shape[0]), pageCount: int32(c.K.Shape[0]), capacity: int32(c.Pages.Shape[1] * slots),
		queries: int32(queries), allQueries: int32(queries),
	}
	if p.pageCount > 0 {
		p.keys = p.capacity
	}
	if c.Causal {
		p.causal = 1
	}
	return p
}

// headsInside is viewOf for an operand whose axis of heads comes after that of its rows.
func headsInside(a *gpu.Operand) view {
	v := viewOf(a)
	v.strides[headAxis], v.strides[rowAxis] = v.strides[rowAxis], v.strides[headAxis]
	return v
}

// indicesOf describes the last axis of a.
func indicesOf(a *gpu.Operand) indices {
	if a.Memory == nil {
		return indices{}
	}
	words := int64(a.DType.Size() / 4)
	return indices{offset: int64(a.Offset) * words, step: int64(a.Strides[len(a.Strides)-1]) * words, words: uint32(words)}
}

// narrow makes p describe count queries from first on.
func (p *pagedParams) narrow(first, count int) {
	step := int64(first) - int64(p.firstQuery)
	p.q.offset += step * p.q.strides[rowAxis]
	p.out.offset += step * p.out.strides[rowAxis]
	p.firstQuery, p.queries, p.unitRows = int32(first), int32(count), int32(count*p.gqaRatio.Value())
	p.rows = p.unitRows
}

func (p *pagedParams) heads() int { return p.keyHeads.Value() * p.gqaRatio.Value() }
func (p *pagedParams) head() int  { return int(max(p.q.columns, p.v.columns)) }
