package attention

import (
	"math"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A hopperCall is a call as kernels/hopper.cu takes it, with or without pages, and the shape that is chosen for it.
type hopperCall struct {
	hopperParams
	batches     int  // of q; with pages, 1
	maskInPairs bool // its rows are dense, and made of aligned pairs
	shape       *hopper
	groups      int
}

// hopperParams and schedule mirror the structs in kernels/hopper_tiles.h.
type hopperParams struct {
	pagedParams
	schedule
}

type schedule struct {
	pack, packs, tileQueries    gpu.Divisor
	tiles, units, band, boxKeys uint32
	_                           uint32
}

func denseOnHopper(c *Call) (h hopperCall) {
	batches, keys, queries := int32(c.Q.Shape[0]), int32(c.keys()), int32(c.queries())
	h.pagedParams = pagedParams{
		params: operandParams(c), tableStep: 1, pageSize: gpu.NewDivisor(max(c.keys(), 1)),
		pageCount: batches, capacity: keys, queries: queries, allQueries: queries,
	}
	if h.batches = int(batches); c.Causal {
		h.causal = 1
	}
	if m := &h.mask; h.maskKind != maskNone {
		odd := (m.strides[batchAxis] | m.strides[headAxis] | m.strides[rowAxis] | int64(keys)) % 2
		h.maskInPairs = m.strides[rank-1] == 1 && odd == 0 && c.Mask.Misalignment()%(2*int(m.width)) == 0
	}
	return h
}

func pagedOnHopper(p *pagedParams, scale float64) hopperCall {
	h := hopperCall{hopperParams: hopperParams{pagedParams: *p}, batches: 1}
	h.scale = scaleBits(scale, false)
	return h
}

func (h *hopperCall) hasTables() bool { return h.starts.words != 0 }

// suitsHopper reports whether the kernel can run h in some shape.
func (e Engine) suitsHopper(h *hopperCall) bool {
	if !e.Hopper || !e.suitsTensorCores(&h.pagedParams) || h.out.inChunks == 0 || h.keys == 0 || h.q.columns == 0 {
		return false
	}
	for _, v := range [...]*view{&h.q, &h.k, &h.v} {
		for _, stride := range v.strides[:rowAxis+1] {
			if !gpu.MappableStride(int(stride) * int(v.width)) {
				return false
			}
		}
	}
	// Without a mask the scale waits for the exponent, so it must keep the order of the products.
	scale := math.Float32frombits(uint32(h.scale))
	if h.maskKind == maskNone && !(scale > 1e-9 && scale < 1e9) || h.maskKind != maskNone && !h.maskInPairs {
		return false
	}
	// The keys are never split. The rounding of bfloat16 hides the error of a longer sum than that of float16 does.
	longest := gpu.TileAccumLength(2)
	if h.q.dtype() == tensor.BF16 {
		longest *= 8
	}
	return int(h.keys) <= longest && gpu.Budget(e.Queue.DeviceInfo()) == 0
}

// planHopper reports whether the kernel should take h, and if so schedules it in the quickest shape.
func (e Engine) planHopper(h *hopperCall) bool {
	forced, groups := gpu.HopperForced(), e.Queue.ComputeUnits()
	if !e.suitsHopper(h) || !forced && (h.head() <= 32 || h.keys <= 64) {
		return false
	}
	var best *hopper
	least := math.Inf(1)
	for i := range hoppers {
		shape := &hoppers[i]
		if best != nil && shape.head > best.head || !h.fit(shape, groups) {
			continue
		}
		time := h.estimate(groups)
		if forced { // so that small calls reach every shape
			time = float64((int(h.keys+h.queries) + i) % len(hoppers))
		}
		if time < least {
			best, least = shape, time
		}
	}
	if best == nil || !h.fit(best, groups) {
		return false
	}
	// With few tiles, the other kernels start sooner on few keys, and split many.
	return forced || 3*int(h.tiles) >= groups || h.keys > 256 && h.keys <= 2048
}

// estimate returns the microseconds that h takes as it is scheduled. With pages it supposes that the sequences are alike, and fill them.
func (h *hopperCall) estimate(groups int) float64 {
	const tileTime = 2 // beside its steps
	queries, each := int(h.queries)/max(int(h.sequences), 1), h.tileQueries.Value()
	tiles := int(h.units) * max(int(h.sequences), 1) * numeric.CeilDiv(queries, each)
	longest := float64(numeric.CeilDiv(int(h.keys), h.shape.keys))*h.shape.stepTime + tileTime
	if h.causal == 0 {
		return float64(numeric.CeilDiv(tiles, groups)) * longest
	}
	skipped := float64(max(min(queries, int(h.keys))-each, 0)) / 2 / float64(h.shape.keys) // steps, on average
	return max(float64(tiles)/float64(groups)*(longest-skipped*h.shape.stepTime), longest)
}

// fit schedules h for a shape and a number of groups, and reports whether that shape takes it.
func (h *hopperCall) fit(shape *hopper, groups int) bool {
	// The swizzle repeats after 8 rows, so a box of keys must start at a multiple of that.
	box := shape.keys
	for h.hasTables() && box > 0 && (h.pageSize.Value()%box != 0 || shape.keys%box != 0) {
		box -= 8
	}
	if box == 0 || h.head() > shape.head || h.maskKind != maskNone && !shape.masks {
		return false
	}
	pack := h.bestPack(shape.rows())
	packs, blocks := h.heads()/pack, h.blocksOf(shape.rows()/pack)
	units := h.batches * packs
	h.shape, h.blocks, h.groups = shape, gpu.NewDivisor(blocks), min(groups, units*blocks)
	h.schedule = schedule{
		pack: gpu.NewDivisor(pack), packs: gpu.NewDivisor(packs), tileQueries: gpu.NewDivisor(shape.rows() / pack),
		tiles: uint32(units * blocks), units: uint32(units), band: uint32(h.bandOf(units, blocks, groups)), boxKeys: uint32(box),
	}
	return true
}

// bestPack returns the number of heads that fills tiles of so many rows best, and among equals the most.
func (h *hopperCall) bestPack(rows int) (best int) {
	ratio, fewest := h.gqaRatio.Value(), math.MaxInt
	for pack := min(ratio, rows); pack > 0; pack-- {
		if ratio%pack != 0 {
			continue
		}
		if tiles := ratio / pack * h.blocksOf(rows/pack); tiles < fewest {
			best, fewest = pack, tiles
		}
	}
	return best
}

// blocksOf returns how many blocks of so many queries a unit has. With pages, each sequence may end with a ragged one.
func (h *hopperCall) blocksOf(queries int) int {
	if h.hasTables() {
		return int(h.queries)/queries + int(h.sequences) + withoutKeys
	}
	return numeric.CeilDiv(int(h.queries), queries)
}

// bandOf returns how many units go through their blocks side by side. Under a causal mask a band is long enough to give
// each group several of its tiles, whose lengths then even out.
func (h *hopperCall) bandOf(units, blocks, groups int) int {
	switch {
	case h.hasTables():
		return units
	case h.causal == 0:
		return 1
	}
	const turns = 6
	return numeric.CeilDiv(units, max(units*blocks/(turns*groups), 1))
}

func (e Engine) runHopper(h *hopperCall, c *PagedCall, mask driver.Memory) error {
	f, err := e.Queue.Function(h.shape.kernels[c.Q.DType])
	if err != nil {
		return err
	}
	var maps [3]gpu.TensorMap
	for i, t := range h.tilings(c) {
		if err := e.Queue.MapTensor(&maps[i], &t); err != nil {
			return err
		}
	}
	return gpu.LaunchMapped(e.Queue, f, h.groups, h.shape.sharedBytes(), maps[:], &h.hopperParams,
		c.Out.Memory, nil, c.Q.Memory, c.K.Memory, c.V.Memory, mask, c.Pages.Memory, c.Starts.Memory, c.Lengths.Memory, c.Fault)
}

// tilings describes q, k and v to the copy engine.
func (h *hopperCall) tilings(c *PagedCall) [3]gpu.Tiling {
	type axis struct{ of, length, box int }
	tiling := func(m driver.Memory, v *view, axes ...axis) gpu.Tiling {
		t := gpu.Tiling{Memory: m, Offset: int(v.offset) * int(v.width), Width: int(v.width), Rank: rank, Swizzle: 128}
		t.Shape[0], t.Box[0] = int(v.columns), 64
		for i, a := range axes {
			t.Shape[1+i], t.Strides[1+i], t.Box[1+i] = a.length, int(v.strides[a.of]), a.box
		}
		return t
	}
	cache := [...]axis{{rowAxis, h.pageSize.Value(), int(h.boxKeys)}, {headAxis, h.keyHeads.Value(), 1}, {batchAxis, int(h.pageCount), 1}}
	return [...]gpu.Tiling{
		tiling(c.Q.Memory, &h.q, axis{headAxis, h.heads(), h.pack.Value()}, axis{rowAxis, int(h.queries), h.tileQueries.Value()}, axis{batchAxis, h.batches, 1}),
		tiling(c.K.Memory, &h.k, cache[:]...), tiling(c.V.Memory, &h.v, cache[:]...),
	}
}
