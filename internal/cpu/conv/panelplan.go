package conv

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A preference says when a convolution goes by panels, if it can.
type preference int

const (
	ifFaster preference = iota
	always
	never
)

// usePanels holds the preference of each tier. It is a variable so that tests and benchmarks can force either algorithm.
var usePanels = [isa.Count]preference{isa.Generic: never, isa.NEON: never}

// Costs are counted in the multiply-adds of single elements that AVX2 does in the same time.
const (
	transposeCost  = 8  // of an element that is transposed
	scatteringCost = 25 // of one that is moved alone
	runCost        = 3  // for each total, of beginning a run of taps
	planningCost   = 20000
)

// directOverheads are what the halo and unaligned loads add to the direct algorithm, on Zen 3 and on Emerald Rapids.
var directOverheads = [isa.Count]float64{isa.Generic: 1.1, isa.AVX2: 1.1, isa.AVX512: 1.05}

// A panelPlan is one convolution, cut into tasks: each applies a panel of filters to a band of rows of some images.
type panelPlan struct {
	Problem
	Filters
	residual       residual
	lane           tensor.DType
	size, laneSize int
	lanes          int
	cluster, width int // the most outputs in a cluster, and the filters in a panel
	taps           int // in a channel

	rows, columns             axis
	images, channels, filters cut   // the last two of one group
	places                    []int // where each weight of a whole piece is packed, and then each of the last piece
	fusesReLU                 bool

	use       int         // counts the calls that the plan has served, so that a worker knows what it has staged
	nonFinite atomic.Bool // by a weight that is not finite

	body func(lo, hi int) // runTasks, made once so that a call allocates nothing
}

var panelPlans = sync.Pool{New: func() any { return new(panelPlan) }}

// convolveByPanels is Convolve, if panels suit the call. It reports whether they did.
// They do not if some weight is not finite, since its products with the padding are NaN and may not be skipped.
func (s *Problem) convolveByPanels(f *Filters) bool {
	p := s.planPanels(f)
	if p == nil {
		return false
	}
	done := p.run()
	p.release()
	return done
}

// planPanels returns nil if panels do not suit the call's shapes.
func (s *Problem) planPanels(f *Filters) *panelPlan {
	const leastProducts = 16 * planningCost // in a call that repays the estimate
	products := float64(s.Dst.Shape[0]*s.Dst.Shape[1]*s.Dst.Shape[2]*s.Dst.Shape[3]) * float64(f.Weights.Shape[1]*s.Kernel[0]*s.Kernel[1])
	if usePanels[s.Tier] == never || usePanels[s.Tier] == ifFaster && products < leastProducts {
		return nil
	}
	cluster, width := simd.PanelShape(s.Tier, max(s.DType, tensor.F32))
	if s.Dst.Shape[1]/f.Groups < width || !f.Weights.denseFrom(1) {
		return nil
	}
	p := panelPlans.Get().(*panelPlan)
	*p = panelPlan{Problem: *s, Filters: *f, lane: max(s.DType, tensor.F32), cluster: cluster, width: width, places: p.places[:0], use: p.use + 1, body: p.body}
	p.size, p.laneSize, p.lanes = p.DType.Size(), p.lane.Size(), simd.Lanes(p.Tier, p.lane)
	if !p.cutFilters() || !p.cutBands() || usePanels[s.Tier] != always && p.cost() >= p.costOfDirect() {
		p.release()
		return nil
	}
	for _, channels := range p.pieceSizes() {
		for channel := range channels {
			for tap := range p.taps {
				p.places = append(p.places, (tap*channels+channel)*p.width*p.laneSize)
			}
		}
	}
	return p
}

func (p *panelPlan) release() {
	*p = panelPlan{places: p.places, use: p.use, body: p.body}
	panelPlans.Put(p)
}

// cutFilters cuts the filters into panels and pieces, and reports whether it could.
func (p *panelPlan) cutFilters() bool {
	const mostTaps = 128 // a larger window has too many ways to overhang the image
	channels := p.Weights.Shape[1]
	if p.taps = p.Kernel[0] * p.Kernel[1]; p.taps > min(mostTaps, maxTerms) || channels == 0 {
		return false
	}
	most := maxTerms / p.taps
	if channels > most && most > p.lanes {
		most -= most % p.lanes
	}
	p.channels, p.filters = cutInto(channels, most), cutInto(p.Dst.Shape[1]/p.Groups, p.width)
	return p.channels.parts <= maxTerms && p.pieceSizes()[1]*p.taps >= p.lanes
}

// pieceSizes returns the channels in a whole piece, and in the last.
func (p *panelPlan) pieceSizes() [2]int {
	return [...]int{p.channels.size, p.channels.part(p.channels.parts - 1).count}
}

// cutBands chooses the rows and images of a band, and reports whether a row fits.
func (p *panelPlan) cutBands() bool {
	p.rows, p.columns = p.axis(0, p.Kernel[0]), p.axis(1, p.Kernel[1])
	rows, columns, outputs := &p.rows, &p.columns, budget.bandTotals/(p.width*p.laneSize)
	if rows.pixels == 0 || columns.pixels == 0 || columns.outputs > 2*outputs {
		return false
	}
	most, staged := max(outputs/columns.outputs, 1), budget.bandStage/p.laneSize/p.channels.total/columns.pixels // in rows
	if staged < rows.pixels {
		most = min(most, (staged-rows.reach())/rows.stride+1)
	}
	rows.bands, p.images = cutEvenly(rows.outputs, most), cutEvenly(p.Dst.Shape[0], min(most/rows.outputs, staged/rows.pixels))
	return staged >= min(rows.reach(), rows.pixels)
}

func (p *panelPlan) bands() int       { return p.images.parts * p.rows.bands.parts }
func (p *panelPlan) bandOutputs() int { return p.images.size * p.rows.bands.size * p.columns.outputs }
func (p *panelPlan) panels() int      { return numeric.CeilDiv(p.filters.size, p.width) } // in a task
func (p *panelPlan) tasks() int       { return p.bands() * p.Groups * p.filters.parts }

// moveCostFactor returns the cost of moving an element, relative to AVX2. Wider vectors speed up the arithmetic, which is
// the unit of cost, but not the moves.
func (p *panelPlan) moveCostFactor() float64 { return float64(p.lanes*p.laneSize) / 32 }

// cost estimates the cost of one group. It must not depend on the threads, since the algorithms give different bits.
func (p *panelPlan) cost() float64 {
	rows, columns, images, channels := &p.rows, &p.columns, float64(p.Dst.Shape[0]), float64(p.channels.total)
	products := images * channels * rows.products() * columns.products()
	packing := float64(p.bands()) * channels * float64(p.taps*transposeCost)
	finishing := images * float64(rows.outputs) * float64(columns.outputs) * float64(runCost*(p.Kernel[0]+2))
	staging := images * channels * float64(rows.pixels) * float64(columns.pixels) * transposeCost
	if p.channels.size < p.lanes {
		staging *= float64(scatteringCost) / transposeCost
	}
	filters := float64(p.filters.parts * p.width)
	return filters*products + p.moveCostFactor()*(filters*(packing+finishing)+staging+planningCost/float64(p.Groups))
}

// costOfDirect is cost for the direct algorithm.
func (p *panelPlan) costOfDirect() float64 {
	outputs := float64(numeric.RoundUp(p.Dst.Shape[0]*p.rows.outputs*p.columns.outputs, p.lanes))
	staging := p.moveCostFactor() * float64(stagingCost*p.rows.phases*p.columns.phases*min(p.columns.stride, 2))
	return outputs * float64(p.channels.total) * (directOverheads[p.Tier]*float64(p.filters.total*p.taps) + staging)
}

// shrinkBands makes the bands smaller if the threads then finish sooner, although each band packs the weights again.
func (p *panelPlan) shrinkBands(threads int) {
	best, images, rows := 0, p.images, p.rows.bands
	for {
		// Threads that run at different speeds end about a quarter of a task apart.
		if cost := (4*numeric.CeilDiv(p.tasks(), threads) + 1) * (p.bandOutputs() + 2*transposeCost); best == 0 || cost < best {
			best, images, rows = cost, p.images, p.rows.bands
		}
		smaller := &p.images
		if smaller.size == 1 {
			smaller = &p.rows.bands
		}
		if smaller.size == 1 {
			break
		}
		*smaller = cutEvenly(smaller.total, smaller.size-1)
	}
	p.images, p.rows.bands = images, rows
}

// run does the tasks. It reports false if the results must be computed again, because some weight is not finite.
func (p *panelPlan) run() bool {
	p.residual = p.takeResidual()
	if p.fusesReLU = p.Activation == &elementwise.ReLU; p.fusesReLU {
		p.Activation = nil
	}
	duration := time.Duration(p.cost() * float64(p.Groups) / float64(p.lanes*vectorsPerNanosecond))
	if p.suitsSparse() {
		p.filters = cutInto(p.filters.total, 2*p.width)
	}
	if threads := threadsFor(duration); threads > 1 {
		p.shrinkBands(threads)
		if p.body == nil {
			p.body = p.runTasks
		}
		parallel.For(p.tasks(), 1, p.body)
	} else {
		p.runTasks(0, p.tasks())
	}
	return !p.nonFinite.Load()
}
