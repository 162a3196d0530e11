package gemm

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// layerParams mirrors Layer in kernels/gemv.h.
type layerParams struct {
	weights, pitch                        int64
	out, outLine, outStep, bias, biasStep int64
	format, n                             uint32
	activation                            gpu.Activation
	combine                               numeric.Combine
	firstGroup, rows                      uint32
	rowBytes, step, stepBytes, chunkSteps uint32
	stages, stagePitch                    uint32
}

// gemvParams mirrors Gemv in kernels/gemv.h.
type gemvParams struct {
	layers                     [MaxLayers]layerParams
	x, xLine, scale, other, up int64
	dtype, m, k, chunk         uint32
	gated, frozen              uint32
	sums, ring                 uint32
	epsilon                    float32
}

// maxChunk keeps each accumulator's sum short.
const maxChunk = 1 << 14

// smallShare is the most bytes of weights for each compute unit that one group takes as quickly as several.
const smallShare = 32 << 10

type gemvGrid struct {
	kernel         *gpu.Kernel
	groups, shared int
}

// HasAsyncCopies reports whether a device runs the quicker build of a [Gemv].
func HasAsyncCopies(q *gpu.Queue) bool {
	return q.IsCUDA() && slices.Contains(q.DeviceInfo().Features, "sm_80")
}

// plan fills in p, and reports whether the kernel takes g.
func (p *gemvParams) plan(g *Gemv, q *gpu.Queue) (grid gemvGrid, ok bool) {
	info, v := q.DeviceInfo(), portableGemv
	if HasAsyncCopies(q) {
		v = asyncGemv
	}
	if !g.readable() || info.SharedMemory < 32<<10 || info.MaxGroupSize < v.groupSize {
		return grid, false
	}
	*p = gemvParams{
		x: int64(g.X.Origin), xLine: int64(g.X.Line), scale: int64(g.Scale.Origin), other: int64(g.OtherShift),
		dtype: uint32(g.X.DType), m: uint32(g.M), k: uint32(g.K), epsilon: float32(g.Epsilon),
		gated: uint32(numeric.OneIf(g.Gated)), frozen: uint32(numeric.OneIf(g.Constant)),
	}
	cycles, bytes := 0.0, 0.0
	for i := range g.Count {
		p.layers[i].describe(&g.Layers[i], g.K)
		cycles += float64(g.M) * gpu.TileCycles(1, 1, g.Layers[i].N, g.K)
		bytes += float64(g.M) * float64(g.Layers[i].N) * float64(p.layers[i].rowBytes)
	}
	layers := p.layers[:g.Count]
	if layers[0].combine = g.Combine; g.Gated {
		layers, layers[0].combine, p.up = layers[:1], numeric.ActivateThenMultiply, layers[1].weights
	}
	if grid.kernel = v.exact; g.quantizes() {
		grid.kernel = v.quantized
	}
	// A device puts groups wherever there is room, so they are spread evenly only if they fill every place.
	// But small layers leave places, where the next kernel can start early.
	places := v.resident
	if bytes <= float64(q.ComputeUnits())*smallShare {
		places = 1
	}
	for resident := v.resident; resident > 0; resident-- {
		room := v.sharedBytes
		if room == 0 {
			const reserved = 3 << 10 // for CUDA itself, and the kernel's static arrays
			room = min(info.SharedMemory, info.UnitSharedMemory/resident) - reserved
		}
		wanted := max(q.ComputeUnits()*min(places, resident)/g.M, 1)
		grid.groups = g.M * p.divide(layers, wanted, v.maxTiles)
		if grid.shared, ok = p.layOut(layers, v, room, g.quantizes()); ok && (p.chunk >= min(p.k, maxChunk) || resident == 1 || v == portableGemv) {
			break
		}
	}
	if v.sharedBytes > 0 {
		grid.shared = 0
	}
	budget := gpu.Budget(info)
	return grid, ok && (g.Scale.DType == 0 || p.chunk >= p.k) && (budget == 0 || cycles <= budget)
}

func (p *layerParams) describe(l *Layer, k int) {
	dt := l.Weights.DType
	size := dt.Size()
	*p = layerParams{
		weights: int64(l.Weights.Origin * size), pitch: int64(l.Weights.Line * size),
		out: int64(l.Out.Origin), outLine: int64(l.Out.Line), outStep: int64(l.Out.Step), bias: int64(l.Bias.Origin), biasStep: int64(l.Bias.Step),
		format: uint32(dt), n: uint32(l.N), activation: l.Activation, rowBytes: uint32(k / dt.BlockLen() * size),
	}
}

// setStep gives a stage so many pieces of each row, and returns its size. A piece is what a work-item takes at once,
// as in kernels/gemv_dot.h.
func (p *layerParams) setStep(pieces int) (stage int) {
	dt, step := tensor.DType(p.format), pieces*runLength
	if tensor.BlockTypes.Has(dt) {
		step *= 4
	}
	p.step, p.stepBytes = uint32(step), uint32(step/dt.BlockLen()*dt.Size())
	p.stagePitch = uint32(stagedPitch(int(min(p.stepBytes, p.rowBytes))))
	return gemvTileRows * int(p.stagePitch)
}

// divide gives each layer some groups, so that the busiest has the fewest bytes, and returns how many there are.
// They are more than wanted only if a group has no room for the tiles.
func (p *gemvParams) divide(layers []layerParams, wanted, maxTiles int) (groups int) {
	tileRows, total := p.tileRows(), 0.0
	for i := range layers {
		total += float64(numeric.CeilDiv(int(layers[i].n), tileRows)) * float64(layers[i].rowBytes)
	}
	for share := int(min(total/float64(wanted), math.MaxInt32/2)); ; {
		next := math.MaxInt
		groups = 0
		for i := range layers {
			l := &layers[i]
			tiles := min(max(share/int(l.rowBytes), 1), maxTiles)
			l.firstGroup, l.rows = uint32(groups), uint32(tiles*tileRows)
			if groups += numeric.CeilDiv(int(l.n), tiles*tileRows); tiles < maxTiles {
				next = min(next, (tiles+1)*int(l.rowBytes))
			}
		}
		if share = next; groups <= wanted || next == math.MaxInt {
			break
		}
	}
	for i := len(layers); i < MaxLayers; i++ {
		p.layers[i].firstGroup = math.MaxUint32
	}
	return groups
}

// tileRows counts the results of a tile. A gated one has two rows of weights for each.
func (p *gemvParams) tileRows() int { return gemvTileRows >> p.gated }

func (p *gemvParams) tiles(l *layerParams) int { return numeric.CeilDiv(int(l.rows), p.tileRows()) }

// layOut divides room in shared memory among x, the sums and the ring, and returns how much of it they take.
func (p *gemvParams) layOut(layers []layerParams, v *gemvVariant, room int, quantized bool) (shared int, ok bool) {
	const (
		maxStages, maxCopies = 4, 9 // as in kernels/gemv_ring.h
		maxRepeats           = 4    // the pieces that a work-item takes from one stage
	)
	pieces, runBytes := v.groupSize/(gemvTileRows/2), 4*runLength
	if quantized {
		runBytes = runLength + 8
	}
	sums, stage := 0, 0
	for i := range layers {
		sums, stage = max(sums, p.tiles(&layers[i])*gemvTileRows*4), max(stage, layers[i].setStep(pieces))
	}
	grain := 4 * runLength * pieces // the longest step
	chunk := min((room-sums-2*stage)/runBytes*runLength/grain*grain, maxChunk, numeric.RoundUp(int(p.k), 2*runLength))
	if chunk <= 0 {
		return 0, false
	}
	p.chunk, p.sums = uint32(chunk), uint32(chunk/runLength*runBytes)
	p.ring = p.sums + uint32(sums)
	for i := range layers {
		// Longer steps mean fewer barriers.
		l, repeats := &layers[i], maxRepeats
		for stage = l.setStep(repeats * pieces); repeats > 1; stage = l.setStep(repeats * pieces) {
			if int(l.stepBytes) <= maxCopies*v.groupSize && 2*stage <= room-int(p.ring) && (p.chunk >= p.k || p.chunk%l.step == 0) {
				break
			}
			repeats /= 2
		}
		l.chunkSteps = uint32(numeric.CeilDiv(chunk, int(l.step)))
		stages := max(min((room-int(p.ring))/stage, p.tiles(l)*int(l.chunkSteps), maxStages), 2)
		l.stages, shared = uint32(stages), max(shared, int(p.ring)+stages*stage)
	}
	return shared, true
}
