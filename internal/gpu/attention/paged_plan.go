package attention

import (
	"math/bits"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A plan for pages is byQuery if each block of rows has the heads of one query, and its slices are then that query's blocks.
// Otherwise a block has rows of one sequence. Its splits are the most that a sequence may use: one for each splitKeys keys.

// withoutKeys counts the sequences that stand for the queries before the first real one, and after the last.
const withoutKeys = 2

// pagedBlocks returns the number of blocks that kernels/pages.h numbers in a launch.
func (p *plan) pagedBlocks(c *pagedParams) int {
	if p.byQuery {
		return int(c.queries)
	}
	return int(c.queries)*c.gqaRatio.Value()/p.blockRows + int(c.sequences) + withoutKeys
}

// NeedsFloat64 reports whether [Engine.AttendPaged] computes in float64, which it also does where a score is a long sum.
func NeedsFloat64(q, cache tensor.DType, depth int) bool {
	return q == tensor.F64 || cache == tensor.F64 || depth > 4*gpu.AccumLength
}

// decoding reports whether the sequences have so few queries that it costs less for each to read the keys than to fill out tiles.
func (c *pagedParams) decoding() bool { return int(c.queries) <= 2*int(c.sequences) }

func (e Engine) planPaged(c *pagedParams) (plan, error) {
	if NeedsFloat64(c.q.dtype(), c.k.dtype(), int(c.q.columns)) {
		return e.planPagedTiled(c, &pagedDeep, tensor.F64)
	}
	decoding := c.decoding()
	if e.suitsTensorCores(c) {
		if d := e.decoderFor(c); d != nil && decoding {
			return e.planDecoder(c, d)
		}
		for i := range pagedMMAs {
			if m := &pagedMMAs[i]; c.head() <= m.head && m.sharedBytes() <= e.Queue.DeviceInfo().SharedMemory {
				return e.planPagedMMA(c, m)
			}
		}
	}
	if decoding {
		if p, err := e.planPagedStream(c); err != nil || p.subgroup <= p.function.GroupSize {
			return p, err
		}
	}
	return e.planPagedTiled(c, &pagedTiled, tensor.F32)
}

func (e Engine) suitsTensorCores(c *pagedParams) bool {
	return e.TensorCores && c.q.dtype() == c.k.dtype() && gpu.HalfTypes.Has(c.q.dtype()) && c.q.inChunks&c.k.inChunks&c.v.inChunks != 0
}

func (e Engine) decoderFor(c *pagedParams) *decoder {
	if !c.countsInChunks(&c.k) || !c.countsInChunks(&c.v) {
		return nil
	}
	for i := range decoders {
		if d := &decoders[i]; c.head() <= d.head && d.sharedBytes(decoderRows, e.Hopper) <= e.Queue.DeviceInfo().SharedMemory {
			return d
		}
	}
	return nil
}

// countsInChunks reports whether 32 bits can number the chunks of a cache's head.
func (c *pagedParams) countsInChunks(cache *view) bool {
	page, slot := cache.strides[batchAxis], cache.strides[rowAxis]
	span := int64(c.pageCount)*page + int64(c.pageSize.Value())*slot + int64(cache.columns)
	return page >= 0 && slot >= 0 && span*int64(cache.width)/gpu.VectorBytes < 1<<32
}

func (e Engine) planDecoder(c *pagedParams, d *decoder) (p plan, err error) {
	set, rows := d.kernels, min(c.gqaRatio.Value(), decoderRows)
	if e.Hopper {
		set = d.clustered
	}
	p = plan{
		blockRows: decoderRows, slices: numeric.CeilDiv(c.gqaRatio.Value(), decoderRows), byQuery: true, wide: tensor.F32,
		sharedBytes: d.sharedBytes(rows, false),
	}
	if p.function, err = e.Queue.Function(set[c.k.dtype()]); err != nil {
		return p, err
	}
	e.splitPaged(c, &p, d.resident, decoderWarps*decoderKeys, decoderWarps*gpu.TileAccumLength(2))
	// Where there is room, more groups check the tables while the others work.
	if groups := (p.pagedBlocks(c) + 1) * c.keyHeads.Value() * p.slices * p.splits; c.starts.words != 0 && 4*groups <= 3*e.Queue.ComputeUnits() {
		p.checkBlocks = 1
	}
	if !e.Hopper || p.splits == 1 {
		return p, nil
	}
	// A cluster saves the second launch. That counts for less than more splits would once a group may have this much to read.
	const maxClusterBytes = 2 << 20
	clusters := p.pagedBlocks(c) * c.keyHeads.Value() * p.slices
	long := int(c.keys)/gpu.MaxCluster*int(c.k.columns+c.v.columns)*2 > maxClusterBytes
	few := 3*clusters*gpu.MaxCluster < e.Queue.ComputeUnits()
	if long && few || int(c.keys) > gpu.MaxCluster*p.longest || gpu.Budget(e.Queue.DeviceInfo()) > 0 {
		p.function, err = e.Queue.Function(d.kernels[c.k.dtype()])
		return p, err
	}
	for p.splits = min(p.splits, gpu.MaxCluster); p.splits > 1; p.splits-- {
		f, err := p.function.InClusters(p.splits, d.sharedBytes(decoderRows, true))
		if err != nil {
			return p, err
		}
		if f.Resident >= clusters || int(c.keys) > (p.splits-1)*p.longest {
			p.function, p.sharedBytes, p.inCluster = &f.Function, d.sharedBytes(rows, true), true
			break
		}
	}
	return p, nil
}

// minPagedSplit is the fewest keys that pay for a split's share of a merge.
const minPagedSplit = 256

func (e Engine) planPagedMMA(c *pagedParams, m *mma) (p plan, err error) {
	p = plan{sharedBytes: m.sharedBytes(), blockRows: m.rows(), slices: 1, wide: tensor.F32}
	if p.function, err = e.Queue.Function(m.kernels[c.k.dtype()]); err == nil {
		e.splitPaged(c, &p, m.resident, minPagedSplit, gpu.TileAccumLength(2))
	}
	return p, err
}

// planPagedStream returns the plan of the streaming kernel. The caller must check that its subgroup fits in a group.
func (e Engine) planPagedStream(c *pagedParams) (p plan, err error) {
	chunks := numeric.CeilDiv(c.head(), gpu.VectorBytes/int(c.k.width))
	p = plan{
		subgroup: 1 << bits.Len(uint(chunks-1)), blockRows: pagedStream.rows, byQuery: true, wide: tensor.F32,
		slices: numeric.CeilDiv(c.gqaRatio.Value(), pagedStream.rows),
	}
	if p.function, err = e.Queue.Function(pagedStream.kernels[c.k.dtype()]); err == nil {
		// This kernel takes few keys at a time, so even short splits pay. Each subgroup has sums of its own.
		e.splitPaged(c, &p, 4, minPagedSplit/4, gpu.AccumLength*max(p.function.GroupSize/p.subgroup, 1))
	}
	return p, err
}

func (e Engine) planPagedTiled(c *pagedParams, t *tiled, wide tensor.DType) (p plan, err error) {
	f, err := e.Queue.Function(t.kernels[wide])
	if err == nil {
		p = t.plan(f, int(c.v.columns))
		p.wide = wide
		e.splitPaged(c, &p, 3, minPagedSplit, gpu.TileAccumLength(int(c.q.width)))
	}
	return p, err
}

// splitPaged allows splits of at least shortest keys until each compute unit has up to resident groups,
// and otherwise only where they would be longer than longest.
func (e Engine) splitPaged(c *pagedParams, p *plan, resident, shortest, longest int) {
	const maxSplits = 128
	groups := p.pagedBlocks(c) * c.keyHeads.Value() * p.slices
	wanted := min(e.Queue.GroupsToFill(p.function, resident, p.sharedBytes)/groups, maxSplits, numeric.CeilDiv(int(c.keys), shortest))
	p.splits, p.splitKeys, p.longest = max(wanted, numeric.CeilDiv(int(c.keys), longest), 1), longest, longest
	if wanted > 1 {
		p.splitKeys = min(shortest, longest)
	}
}
