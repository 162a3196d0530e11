package conv

import (
	"sync"
	"time"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

const word = matrix.Word

const implicitWeights = 1 << 20 // the most bytes in a block of filters

// An implicitPlan is one convolution as a matrix product, cut into tasks: each applies a block of filters to a tile of one image.
//
// The left factor has a row for each output, with a run of words for each row of the window. That run is the pixels under
// it, with their channels innermost. Staged rows lie pitch outputs apart, so that all of a tile's outputs are evenly spaced.
type implicitPlan struct {
	Problem
	Filters
	residual       residual
	kernels        *matrix.Kernels
	size, laneSize int // of a stored element, and of a staged one
	rows, columns  axis
	filters        cut // of one group, into blocks

	channels, pixelBytes int // of one group; a pixel is padded to whole words
	runWords             int // padding included

	// If overlaps is set, neighbouring windows share their staged pixels, and some outputs past each row are computed in vain.
	// Otherwise each output has a copy of its run.
	overlaps               bool
	outputBytes, pitch     int // from one output's run to the next's, and the outputs from one row to the next
	phaseBytes, panelBytes int
	offsets                []int
	passes                 []implicitPass

	use  int              // counts the calls that the plan has served, so that a worker knows what it has packed
	body func(lo, hi int) // runTasks, made once so that a call allocates nothing
}

// An implicitPass is one call of the microkernel.
type implicitPass struct {
	runs, words span // the words are those of each run
	restarts    bool // whether it begins another sum, since the last has all the terms that it may
}

var implicitPlans = sync.Pool{New: func() any { return new(implicitPlan) }}

// alwaysImplicit lets tests reach this algorithm with the smallest convolutions.
var alwaysImplicit = false

// planImplicit returns nil if there are no kernels, or the call would not gain by them.
func (s *Problem) planImplicit(f *Filters, u *matrix.Kernels) *implicitPlan {
	const mostBytes = 128 << 10 // under one window, staged
	channels, filters := f.Weights.Shape[1], s.Dst.Shape[1]/f.Groups
	if u == nil || channels == 0 || s.Src.Shape[2]*s.Src.Shape[3] == 0 {
		return nil
	}
	laneSize := u.DType.Size()
	pixelBytes := numeric.RoundUp(channels*laneSize, word)
	rows, columns, runWords := s.axis(0, s.Kernel[0]), s.axis(1, s.Kernel[1]), u.Words(s.Kernel[1]*pixelBytes/laneSize)
	if columns.reach() > mostBytes/pixelBytes || s.Kernel[0] > min(mostBytes/(runWords*word), maxTerms/2) || !alwaysImplicit && !s.gainsBy(u, filters, channels, runWords) {
		return nil
	}
	p := implicitPlans.Get().(*implicitPlan)
	*p = implicitPlan{
		Problem: *s, Filters: *f, kernels: u, size: s.DType.Size(), laneSize: laneSize, rows: rows, columns: columns,
		channels: channels, pixelBytes: pixelBytes, runWords: runWords, offsets: p.offsets[:0], passes: p.passes[:0], use: p.use + 1, body: p.body,
	}
	p.panelBytes = (s.Kernel[0]*runWords+u.KR)*u.NR*word | cacheLine // packing a tap may write some rows too many
	p.filters = cutInto(filters, numeric.RoundUp(cutEvenly(filters, max(implicitWeights/p.panelBytes, 1)*u.NR).size, u.BlockCols))
	return p
}

// gainsBy compares the cost of an image, in vector multiply-adds, with that of the direct algorithm.
func (s *Problem) gainsBy(u *matrix.Kernels, filters, channels, runWords int) bool {
	const callCost, outputCost, moveCost, gatherCost = 1000, 20, 8, 3
	outputs, lanes := s.Dst.Shape[2]*s.Dst.Shape[3], float64(u.NR)
	terms, vectors := float64(s.Kernel[0]*runWords*word/u.DType.Size()), float64(numeric.CeilDiv(filters, u.NR))
	implicit := callCost + float64(numeric.RoundUp(outputs, u.MR))*(vectors*terms/float64(u.Speedup)+outputCost+moveCost*float64(channels)/lanes)
	implicit += moveCost * vectors * terms / float64(s.Dst.Shape[0])
	direct := float64(filters) * float64(channels*s.Kernel[0]*s.Kernel[1]) / lanes
	if s.Src.channelsLast() {
		direct += gatherCost * float64(channels*s.Strides[0]*s.Strides[1])
	}
	if s.Dst.channelsLast() {
		direct += gatherCost * float64(filters)
	}
	return implicit < float64(outputs)*direct
}

// float32Kernels returns the kernels for a product of float32 if the layout suits that better than the direct algorithm, or nil.
func (s *Problem) float32Kernels() *matrix.Kernels {
	if s.DType == tensor.F64 || !s.Src.channelsLast() && !s.Dst.channelsLast() && !alwaysImplicit {
		return nil
	}
	return matrix.Float32(s.Tier)
}

func (p *implicitPlan) release() {
	*p = implicitPlan{offsets: p.offsets, passes: p.passes, use: p.use, body: p.body}
	implicitPlans.Put(p)
}

// convolveImplicit is Convolve, if the call gains by some kernels. It reports whether it did.
func (s *Problem) convolveImplicit(f *Filters, u *matrix.Kernels) bool {
	p := s.planImplicit(f, u)
	if p == nil {
		return false
	}
	p.residual = p.takeResidual()
	threads := threadsFor(p.duration())
	p.cutTiles(threads)
	p.listPasses()
	if threads > 1 {
		if p.body == nil {
			p.body = p.runTasks
		}
		parallel.For(p.tasks(), 1, p.body)
	} else {
		p.runTasks(0, p.tasks())
	}
	p.release()
	return true
}

func (p *implicitPlan) duration() time.Duration {
	outputs := float64(p.Dst.Shape[0]*p.Dst.Shape[1]) * float64(p.rows.outputs*p.columns.outputs)
	return time.Duration(outputs * float64(p.Kernel[0]*p.runWords*word/p.laneSize/p.kernels.Speedup+16) / float64(p.kernels.NR*vectorsPerNanosecond))
}

// stripRows returns how many outputs are multiplied and finished together.
func (p *implicitPlan) stripRows() int {
	const least = 24 // which blocks of 6 rows and of 8 both fill
	return numeric.RoundUp(least, p.kernels.BlockRows)
}

func (p *implicitPlan) tiles() int {
	return p.Dst.Shape[0] * p.rows.bands.parts * p.columns.bands.parts
}
func (p *implicitPlan) tasks() int { return p.Groups * p.filters.parts * p.tiles() }

// rowPixels returns the pixels under some outputs of a row, padding included.
func (p *implicitPlan) rowPixels(outputs int) int {
	return (outputs-1)*p.columns.stride + p.columns.reach()
}

// cutTiles lays out the tiles, and cuts them and the filters so that some threads finish soonest. None of that changes a bit.
func (p *implicitPlan) cutTiles(threads int) {
	rows, columns, room := &p.rows, &p.columns, budget.implicitStage
	if rows.halo() > rows.taps*rows.outputs || rows.phases*(1+rows.halo()) > 4*rows.taps {
		rows.phases = rows.taps
	}
	widest := max(p.runWords*word, min(columns.stride, room)*p.pixelBytes)
	columns.bands = cutEvenly(columns.outputs, room/widest/(rows.phases*(1+rows.halo())))
	p.outputBytes, p.pitch = p.runWords*word, columns.bands.size
	if columns.dilation == 1 && columns.stride <= columns.taps && p.Kernel[1]*p.pixelBytes == p.outputBytes {
		pixels := p.rowPixels(columns.bands.size)
		if columns.bands.parts == 1 { // a row's padding also serves the next
			pixels -= max(0, min(columns.pad, pixels-columns.pad-columns.pixels))
		}
		pitch := max(numeric.CeilDiv(pixels, columns.stride), p.pitch)
		// A copy of a word takes as long as its products with so many filters.
		if copying := p.kernels.Speedup; (pitch-p.pitch)*p.Kernel[0]*p.filters.size <= p.pitch*copying*rows.phases*4 {
			p.overlaps, p.outputBytes, p.pitch = true, columns.stride*p.pixelBytes, pitch
		}
	}
	most := min(room/(rows.phases*p.pitch*p.outputBytes)-rows.halo(), room/(p.filters.size*p.laneSize*columns.bands.size))
	rows.bands = cutEvenly(rows.outputs, most)
	if threads > 1 {
		p.partition(threads)
	}
	// The last outputs of a strip, which may be past the tile, read past its pixels too.
	p.phaseBytes = numeric.RoundUp((rows.bands.size+rows.halo())*p.pitch*p.outputBytes+p.runWords*word, cacheLine)
}

// partition makes the bands of rows and the blocks of filters smaller, if the threads then finish sooner.
// Each block stages the pixels again, and each thread packs or fetches the blocks that it has tasks of.
func (p *implicitPlan) partition(threads int) {
	u, rows := p.kernels, &p.rows
	staging, packing := 2*u.Speedup, 8*u.Speedup // in filters, and in outputs
	best, bands, filters, tallest := 0, rows.bands, p.filters, rows.bands
	for {
		for rows.bands = tallest; ; rows.bands = cutEvenly(rows.outputs, rows.bands.size-1) {
			each := numeric.CeilDiv(p.tasks(), threads)
			outputs := numeric.RoundUp(rows.bands.size*p.pitch, u.MR)
			task := outputs*p.filters.size + (rows.bands.size+rows.halo())*p.pitch*staging
			// Threads that run at different speeds end about a quarter of a task apart.
			if cost := (4*each+1)*task/4 + numeric.CeilDiv(each, p.tiles())*p.filters.size*packing; best == 0 || cost < best {
				best, bands, filters = cost, rows.bands, p.filters
			}
			if rows.bands.size == 1 || each > 8 {
				break
			}
		}
		if p.filters.size <= u.BlockCols {
			break
		}
		p.filters = cutInto(p.filters.total, numeric.RoundUp(p.filters.size/2, u.BlockCols))
	}
	rows.bands, p.filters = bands, filters
}

// listPasses cuts a filter into calls: some whole runs, or a part of one.
func (p *implicitPlan) listPasses() {
	u, rows := p.kernels, &p.rows
	for y := range rows.taps {
		p.offsets = append(p.offsets, y%rows.phases*p.phaseBytes+y/rows.phases*rows.shift*p.pitch*p.outputBytes)
	}
	most := u.PassWords
	runs := cutEvenly(rows.taps, most/p.runWords)
	words := cutInto(p.runWords, numeric.RoundUp(cutEvenly(p.runWords, most).size, u.KR))
	for index, calls, total := 0, 0, 0; index < runs.parts*words.parts; index++ {
		pass := implicitPass{runs: runs.part(index / words.parts), words: words.part(index % words.parts)}
		added := pass.runs.count * pass.words.count
		if calls, total = calls+1, total+added; calls > maxTerms || total > u.TotalWords {
			pass.restarts, calls, total = true, 1, added
		}
		p.passes = append(p.passes, pass)
	}
}
