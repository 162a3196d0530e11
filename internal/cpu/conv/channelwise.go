package conv

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simdreduce "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// A channelwisePlan is a pool or a depthwise convolution of images that have their channels last, which it reads in place.
// A task is a part of a row of outputs. Taps that lie outside the image are skipped.
type channelwisePlan struct {
	Problem
	operation
	residual      residual
	rows, columns axis
	routine       simd.Routine
	fusesReLU     bool

	weights, starts buffer      // float32; the first by tap and then by channel
	nonFinite       atomic.Bool // whether some mean is, so that its sum may have overflowed

	body func(lo, hi int) // runTasks, made once so that a call allocates nothing
}

var channelwisePlans = sync.Pool{New: func() any { return new(channelwisePlan) }}

// hasVectorsAlongChannels reports whether the algorithms for channels last can take a dtype, and fill a vector with some channels.
func hasVectorsAlongChannels(tier isa.Tier, dt tensor.DType, channels int) bool {
	return tier != isa.Generic && dt != tensor.F64 && channels >= simd.Lanes(tier, tensor.F32)
}

// runChannelwise does an operation that has one filter or none for each channel, if the images suit. It reports whether it did.
// They do not if some weight is not finite, since its products with the padding are NaN and may not be skipped.
func (s *Problem) runChannelwise(op *operation) bool {
	channels, tier := s.Src.Shape[1], s.Tier
	if tier == isa.AVX512 && channels < simd.Lanes(tier, tensor.F32) { // narrower vectors are faster than masks
		tier = isa.AVX2
	}
	if !s.Src.channelsLast() || !hasVectorsAlongChannels(tier, s.DType, channels) || op.Groups != channels || s.Dst.Shape[1] != channels ||
		s.Kernel[0] > maxTerms/s.Kernel[1] || s.Src.Shape[2]*s.Src.Shape[3] == 0 {
		return false
	}
	p := channelwisePlans.Get().(*channelwisePlan)
	*p = channelwisePlan{
		Problem: *s, operation: *op, rows: s.axis(0, s.Kernel[0]), columns: s.axis(1, s.Kernel[1]), routine: op.fold.Channelwise(tier, s.DType),
		weights: p.weights, starts: p.starts, body: p.body,
	}
	done := p.prepare() && p.run()
	*p = channelwisePlan{weights: p.weights, starts: p.starts, body: p.body}
	channelwisePlans.Put(p)
	return done
}

// prepare converts the weights and the bias, and reports whether the weights are finite.
func (p *channelwisePlan) prepare() bool {
	channels, taps, size := p.Groups, p.Kernel[0]*p.Kernel[1], p.DType.Size()
	p.starts.reserve(channels * word)
	starts := elements[float32](p.starts.data, channels)
	for i := range starts {
		starts[i] = float32(p.padding)
	}
	if !p.hasWeights() {
		return true
	}
	w := channelwiseWorkers.Get().(*channelwiseWorker)
	defer channelwiseWorkers.Put(w)
	copier := gemm.Acquire(p.Tier, p.DType)
	defer copier.Release()
	if p.Bias != nil {
		copier.Copy(matrixAt(tensor.F32, p.starts.data, channels*word, word), matrixAt(p.DType, p.Bias, 0, p.BiasStride*size), 1, channels)
	}
	p.weights.reserve(taps * channels * word)
	run := p.Kernel[1]
	if p.Weights.denseFrom(2) {
		run = taps
	}
	for tap := 0; tap < taps; tap += run {
		src := p.Weights.place(size, 0, 0, tap/p.Kernel[1], 0)
		if p.Kernel[1] == 1 {
			src.Step = src.Row
		}
		copier.Copy(matrixAt(tensor.F32, p.weights.at(tap*channels*word), channels*word, word), matrixAt(p.DType, src.Data, src.Step, p.Weights.Strides[0]*size), run, channels)
	}
	return w.finite.Passes(p.Tier, tensor.F32, p.weights.data, taps*channels)
}

// run does the tasks. It reports false if the results must be computed again.
func (p *channelwisePlan) run() bool {
	p.residual = p.takeResidual()
	if p.fusesReLU = p.Activation == &elementwise.ReLU; p.fusesReLU {
		p.Activation = nil
	}
	p.columns.bands = cutEvenly(p.columns.outputs, budget.bandTotals/word/p.Groups)
	const writing, leastWork = 8, 2 * time.Microsecond
	perOutput := float64(p.Groups*(2*p.Kernel[0]*p.Kernel[1]+writing)) / float64(simd.Lanes(p.Tier, tensor.F32)*vectorsPerNanosecond)
	tasks, each := p.Dst.Shape[0]*p.rows.outputs*p.columns.bands.parts, perOutput*float64(p.columns.bands.size)
	if threadsFor(time.Duration(each*float64(tasks))) > 1 {
		if p.body == nil {
			p.body = p.runTasks
		}
		parallel.For(tasks, int(float64(leastWork)/each), p.body)
	} else {
		p.runTasks(0, tasks)
	}
	return !p.nonFinite.Load()
}

type channelwiseWorker struct {
	taps   []simd.Tap
	totals buffer
	call   simd.Channelwise
	finite simdreduce.FiniteCheck
}

var channelwiseWorkers = sync.Pool{New: func() any { return new(channelwiseWorker) }}

func (p *channelwisePlan) runTasks(lo, hi int) {
	w, copier := channelwiseWorkers.Get().(*channelwiseWorker), gemm.Acquire(p.Tier, p.DType)
	size, channels := p.DType.Size(), p.Groups
	for index := lo; index < hi; index++ {
		rest := index
		across, down := p.columns.bands.next(&rest), cutInto(p.rows.outputs, 1).next(&rest)
		dst := p.Dst.place(size, rest, 0, down.first, across.first)
		totals, inPlace := dst.Data, p.DType == tensor.F32 && dst.Plane == size && dst.Step == channels*size
		if !inPlace {
			w.totals.reserve(across.count * channels * word)
			totals = w.totals.data
		}
		w.fold(p, totals, rest, down.first, across)
		if p.Activation != nil {
			p.Activation[tensor.F32].Routine(p.Tier)(totals, totals, nil, nil, across.count*channels, false)
		}
		if p.averages && !w.finite.Passes(p.Tier, tensor.F32, totals, across.count*channels) {
			p.nonFinite.Store(true)
		}
		if !inPlace {
			copier.Copy(matrixAt(p.DType, dst.Data, dst.Step, dst.Plane), matrixAt(tensor.F32, totals, channels*word, word), across.count, channels)
		}
		p.residual.add(&p.Problem, rest, span{0, channels}, down, across)
	}
	w.call = simd.Channelwise{} // the pool must not keep operands alive
	copier.Release()
	channelwiseWorkers.Put(w)
}

// fold writes the totals of some outputs of row y, a zone that has the same taps inside the image at a time.
func (w *channelwiseWorker) fold(p *channelwisePlan, totals unsafe.Pointer, image, y int, outputs span) {
	rows, columns, c, size := &p.rows, &p.columns, &w.call, p.DType.Size()
	*c = simd.Channelwise{DstStep: p.Groups * word, Channels: p.Groups, Weights: p.weights.data, Start: p.starts.data}
	if !p.fusesReLU {
		c.Floor = float32(math.Inf(-1))
	}
	down := rows.tapsInside(y)
	for zone, across := range columns.zones(outputs) {
		w.taps, c.Src = w.taps[:0], nil
		if down.count*across.count > 0 {
			src := p.Src.place(size, image, 0, y*rows.stride-rows.pad+down.first*rows.dilation, zone.first*columns.stride-columns.pad+across.first*columns.dilation)
			c.Src, c.SrcStep = src.Data, columns.stride*src.Step
			for i := range down.count {
				for j := range across.count {
					tap := (down.first+i)*p.Kernel[1] + across.first + j
					w.taps = append(w.taps, simd.Tap{Pixel: i*rows.dilation*src.Row + j*columns.dilation*src.Step, Weights: tap * c.DstStep})
				}
			}
		}
		c.Dst, c.Outputs = unsafe.Add(totals, (zone.first-outputs.first)*c.DstStep), zone.count
		c.Taps, c.Count, c.Divisor = unsafe.SliceData(w.taps), len(w.taps), float32(len(w.taps))
		p.routine(unsafe.Pointer(c))
	}
}
