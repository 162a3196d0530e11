package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// After a ReLU, most pixels are often zero. Panels then go in pairs, an output at a time, and skip those pixels' products.
// The terms are summed in the same order either way, so the choice, which depends on the values, changes no bit.

const marksPerByte = 8

// mostDensity is the share of pixels that are not zero up to which skipping is faster, as measured on Zen 5 and Emerald Rapids.
var mostDensity = [isa.Count]float64{isa.AVX2: 0.55, isa.AVX512: 0.6}

// alwaysSparse lets tests reach this algorithm with any values and sizes.
var alwaysSparse = false

// suitsSparse reports whether the call can skip zeros, and has enough of them.
func (p *panelPlan) suitsSparse() bool {
	const leastProducts = 4 << 20 // in a call that repays the sample
	if p.lane != tensor.F32 || mostDensity[p.Tier] == 0 || p.filters.parts < 2 || p.channels.size%marksPerByte+p.channels.total%marksPerByte != 0 {
		return false
	}
	for _, a := range [...]*axis{&p.rows, &p.columns} { // the marks cover the padding too
		if a.dilation != 1 || a.pad > a.taps || a.stride > a.taps+1 || a.outputs > a.pixels+2*a.taps {
			return false
		}
	}
	products := float64(numeric.Product(p.Dst.Shape[:])) * float64(p.channels.total*p.taps)
	most := mostDensity[p.Tier]
	if gemm.LacksLoads && p.Tier == isa.AVX512 { // skipping takes a load for each product
		most = 0.4
	}
	if p.Packed == nil { // the weights are then not prefetched
		most *= 0.7
	}
	return alwaysSparse || products >= leastProducts && p.density() <= most
}

// density estimates the share of the pixels that are not zero.
func (p *panelPlan) density() float64 {
	const samples = 192
	// Steps of these irrational fractions, in 32 bits, spread the samples evenly over all four axes.
	steps, count := [...]uint32{0xdb4f0b91, 0xbbe05633, 0xa0f2ec75, 0x89e18285}, 0
	for i := range uint32(samples) {
		offset := 0
		for axis, step := range steps {
			offset += int(uint64(i*step)*uint64(p.Src.Shape[axis])>>32) * p.Src.Strides[axis]
		}
		high := *(*uint16)(unsafe.Add(p.Src.Data, (offset+1)*p.size-2)) // of any float, on x86
		count += int(min(high<<1, 1))
	}
	return float64(count) / samples
}

// marksLayout returns the rows of marks that a band has for an image, and the pixels in each, padding included.
func (w *panelWorker) marksLayout() (rows, pixels int) {
	columns := &w.columns
	return (w.down.count-1)*w.rows.stride + w.rows.taps, max((columns.outputs-1)*columns.stride+columns.taps, columns.pad+columns.pixels)
}

// marksOf returns the marks of some channels of the band.
func (w *panelWorker) marksOf(channels span) unsafe.Pointer {
	rows, pixels := w.marksLayout()
	return w.marks.at(w.batch.count * rows * pixels * channels.first / marksPerByte)
}

// mark sets a bit for each of some staged channels that is not zero. Earlier channels must be marked first.
func (w *panelWorker) mark(channels span) {
	rows, pixels := w.marksLayout()
	if channels.first == 0 {
		w.marks.zeros(w.batch.count*rows*pixels*w.channels.total/marksPerByte + 8)
	}
	above, each := w.seen.first-w.down.first*w.rows.stride+w.rows.pad, channels.count/marksPerByte
	marks, src, bytes := w.marksOf(channels), w.stagedOf(channels), w.columns.pixels*each
	for row := range w.batch.count * w.seen.count {
		at := (row/w.seen.count*rows+above+row%w.seen.count)*pixels + w.columns.pad
		simd.MarkNonZero[w.Tier](unsafe.Add(marks, at*each), unsafe.Add(src, row*bytes*marksPerByte*word), bytes)
	}
}

// applySparse is apply for two panels.
func (w *panelWorker) applySparse(t, following panelTask) {
	stages, marks, pair := w.enter(t.band), t.band != w.marked, w.pairOf(t)
	w.marked = t.band
	w.partial.reserve(2 * w.bandOutputs() * w.width * word)
	for i, panel := range pair {
		w.loadBias(i, panel.filters)
	}
	for piece := range w.channels.parts {
		channels := w.channels.part(piece)
		if stages {
			w.stage(channels)
		}
		if marks {
			w.mark(channels)
		}
		next, nextChannels := pair, w.channels.part((piece+1)%w.channels.parts)
		if piece == w.channels.parts-1 {
			next = w.pairOf(following)
		}
		s := &w.sparse
		if *s = (simd.Sparse{}); w.Packed != nil {
			s.Ahead, s.SecondAhead = uintptr(w.Packed.piece(w.panelPlan, next[0], nextChannels)), uintptr(w.Packed.piece(w.panelPlan, next[1], nextChannels))
			s.AheadBytes = numeric.RoundUp(numeric.CeilDiv(nextChannels.count*w.taps*w.width*word, w.sweeps(channels).parts*w.rows.taps*w.batch.count*w.down.count*w.columns.outputs), cacheLine)
		}
		w.sweep(channels, [...]unsafe.Pointer{w.weightsOf(0, pair[0], channels), w.weightsOf(1, pair[1], channels)})
	}
	for i, panel := range pair {
		w.finish(i, panel.filters)
	}
}

// pairOf returns a task for each panel of t. If it has just one, that is both.
func (p *panelPlan) pairOf(t panelTask) [2]panelTask {
	pair, panels := [...]panelTask{t, t}, cutInto(t.filters.count, p.width)
	for i := range pair {
		pair[i].filters = panels.part(i % panels.parts)
		pair[i].filters.first += t.filters.first
	}
	return pair
}

// sweeps cuts the terms of a row of the window, for some channels, into those of a call.
func (p *panelPlan) sweeps(channels span) cut {
	terms := p.columns.taps * channels.count
	return cutInto(terms, numeric.RoundUp(cutEvenly(terms, simd.MostSparseTerms).size, marksPerByte))
}

// sweep adds a piece to the totals. Each part of its weights meets the whole band while it is in the first-level cache.
func (w *panelWorker) sweep(channels span, weights [2]unsafe.Pointer) {
	s, rows, columns, parts := &w.sparse, &w.rows, &w.columns, w.sweeps(channels)
	marks, each, pixelBytes, outputBytes := w.marksOf(channels), channels.count/marksPerByte, channels.count*word, w.width*word
	markRows, markPixels := w.marksLayout()
	s.Rows, s.Columns, s.MarksStep, s.MarksRow = w.down.count, columns.outputs, columns.stride*each, rows.stride*markPixels*each
	s.SourceStep, s.SourceRow = columns.stride*pixelBytes, rows.stride*columns.pixels*pixelBytes
	if channels.first == 0 {
		s.Start = w.starts.data
	}
	if channels.first+channels.count == w.channels.total && w.fusesReLU {
		s.ReLU = 1
	}
	for i, calls := 0, rows.taps*parts.parts; i < calls; i++ {
		y, terms := i/parts.parts, parts.part(i%parts.parts)
		first := (y*parts.total + terms.first) * outputBytes
		s.Terms, s.Continues, s.Weights, s.SecondWeights = 1<<terms.count-1, min(i, 1), unsafe.Add(weights[0], first), unsafe.Add(weights[1], first)
		for image := range w.batch.count {
			corner := (image*w.seen.count+w.down.first*rows.stride-rows.pad-w.seen.first+y)*columns.pixels - columns.pad
			s.Source = uintptr(w.stagedOf(channels)) + uintptr(corner*pixelBytes+terms.first*word)
			s.Marks = unsafe.Add(marks, (image*markRows+y)*markPixels*each+terms.first/marksPerByte)
			before := image * s.Rows * s.Columns * outputBytes
			if s.Partial = w.partial.at(2 * before); i == calls-1 {
				s.Sums, s.SecondSums = unsafe.Add(w.totalsOf(0), before), unsafe.Add(w.totalsOf(1), before)
			}
			s.Run(w.Tier)
		}
	}
}
