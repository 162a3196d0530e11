package conv

import (
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// A transposedConv is a call of ConvolveTransposed. A task is a block of one group's output channels, in one image.
type transposedConv struct {
	Problem
	Filters
	lane          tensor.DType
	whole         bool // a task's images and weights are each one matrix
	block, blocks int  // the channels in a block, and the blocks in a group
}

// ConvolveTransposed is a transposed convolution. It reports false where that would be slow, as for images beyond the cache,
// unless a weight is not finite: methods that pad the images would then make NaNs of the padding.
//
// The weights are [C, O/groups, KH, KW]. A matrix product gives a plane for each output channel and tap,
// and a channel's planes are then shifted and added (col2im).
func (s *Problem) ConvolveTransposed(f *Filters) bool {
	const fewestInputs, fewestPixels, mostTaps, blockRows, cacheBytes = 16, 128, 256, 96, 1 << 20
	lane, inputs, outputs := max(s.DType, tensor.F32), s.Src.Shape[1]/f.Groups, f.Weights.Shape[1]
	pixels, taps := s.Src.Shape[2]*s.Src.Shape[3], s.Kernel[0]*s.Kernel[1]
	_, even := s.Src.pixelStep()
	whole := even && f.Weights.denseFrom(1)
	slow := !whole || inputs < fewestInputs || taps > mostTaps || pixels < fewestPixels && s.Src.Shape[0] > 1 ||
		pixels == 0 || pixels > cacheBytes/lane.Size()/max(inputs/2, taps, blockRows/2) ||
		s.Strides[1] > s.Dst.Shape[3] || s.Dst.Shape[2] > cacheBytes/lane.Size()/s.Dst.Shape[3]
	if slow && (inputs == 0 || s.finite(&f.Weights)) {
		return false
	}
	t := &transposedConv{Problem: *s, Filters: *f, lane: lane, whole: whole}
	const fewestBlocks = 7 // for threads to share, though each packs the image again
	rows := min(max(outputs*taps/fewestBlocks, blockRows/2), blockRows, cacheBytes/lane.Size()/max(pixels, 1))
	t.blocks = numeric.CeilDiv(outputs, max(rows/taps, 1))
	t.block = numeric.CeilDiv(outputs, t.blocks)
	t.blocks = numeric.CeilDiv(outputs, t.block)

	const productsPerNanosecond = 40
	tasks := s.Dst.Shape[0] * f.Groups * t.blocks
	if parallel.Repays(time.Duration(float64(tasks) * float64(t.block*taps*pixels) * float64(inputs) / productsPerNanosecond)) {
		parallel.For(tasks, 1, t.runTasks)
	} else {
		t.runTasks(0, tasks)
	}
	return true
}

func (t *transposedConv) runTasks(first, end int) {
	w := borrowWorker()
	inputs, outputs := t.Src.Shape[1]/t.Groups, t.Weights.Shape[1]
	pixels, taps := t.Src.Shape[2]*t.Src.Shape[3], t.Kernel[0]*t.Kernel[1]
	plane := numeric.RoundUp(pixels*t.lane.Size(), cacheLine) | cacheLine
	planes := t.block * taps * plane
	w.staged.reserve(planes + (t.Dst.Shape[2]*t.phases()+1)*t.phaseWidth()*t.lane.Size())
	for task := first; task < end; task++ {
		image, group, channel := task/t.blocks/t.Groups, task/t.blocks%t.Groups, task%t.blocks*t.block
		channels := min(t.block, outputs-channel)
		t.multiply(w.staged.data, plane, image, group*inputs, channel, channels)
		for c := range channels {
			t.joinPlanes(&w.box, image, group*outputs+channel+c, simd.Place{Data: w.staged.at(c * taps * plane), Plane: plane}, w.staged.at(planes))
		}
	}
	w.release()
}

// multiply fills the planes, which are so many bytes apart, of some output channels.
func (t *transposedConv) multiply(planes unsafe.Pointer, plane, image, input, channel, channels int) {
	size, lane, width, taps := t.DType.Size(), t.lane.Size(), t.Src.Shape[3], t.Kernel[0]*t.Kernel[1]
	product := func(tap, y int) gemm.Product {
		return gemm.Product{
			M: channels, N: width, K: t.Src.Shape[1] / t.Groups, Alpha: 1,
			A: gemm.Matrix{Data: t.Weights.place(size, input, channel, tap/t.Kernel[1], tap%t.Kernel[1]).Data, DType: t.DType, Row: t.Weights.Strides[1], Col: t.Weights.Strides[0]},
			B: gemm.Matrix{Data: t.Src.place(size, image, input, y, 0).Data, DType: t.DType, Row: t.Src.Strides[1], Col: t.Src.Strides[3]},
			C: matrixAt(t.lane, unsafe.Add(planes, tap*plane+y*width*lane), taps*plane, lane),
		}
	}
	switch rows := t.Src.Shape[2]; {
	case rows*width == 0:
	case t.whole:
		p := product(0, 0)
		p.M, p.N, p.A.Row, p.C.Row = channels*taps, rows*width, 1, plane/lane
		p.B.Col, _ = t.Src.pixelStep()
		gemm.Multiply(t.Tier, &p)
	default:
		for i := range taps * rows {
			p := product(i/rows, i%rows)
			gemm.Multiply(t.Tier, &p)
		}
	}
}

// phases returns how many remainders the output's columns leave when divided by the stride.
func (t *transposedConv) phases() int { return min(t.Strides[1], t.Dst.Shape[3]) }

// phaseWidth returns the most columns of the output that lie whole strides apart.
func (t *transposedConv) phaseWidth() int { return numeric.CeilDiv(t.Dst.Shape[3], t.Strides[1]) }

// joinPlanes makes one channel of the output. The sums have a plane for each phase of the columns, so that taps add whole vectors.
func (t *transposedConv) joinPlanes(box *simd.Box, image, channel int, planes simd.Place, room unsafe.Pointer) {
	size, height, width, phases := t.lane.Size(), t.Dst.Shape[2], t.phaseWidth(), t.phases()
	sums := simd.Place{Data: room, Plane: height * width * size, Row: width * size, Step: size}
	if t.Bias == nil {
		clear(elements[byte](room, phases*sums.Plane))
	} else {
		biases := simd.Place{Data: unsafe.Add(room, phases*sums.Plane), Step: size}
		*box = simd.Box{Dst: biases, Src: simd.Place{Data: unsafe.Add(t.Bias, channel*t.BiasStride*t.DType.Size())}, Planes: 1, Rows: 1, Columns: width}
		box.Copy(t.Tier, t.lane, t.DType)
		*box = simd.Box{Dst: sums, Src: biases, Planes: phases, Rows: height, Columns: width}
		box.Copy(t.Tier, t.lane, t.lane)
	}
	planes.Row, planes.Step = t.Src.Shape[3]*size, size
	for ky := range t.Kernel[0] {
		fromY, toY, rows := t.reach(0, ky)
		for kx := range t.Kernel[1] {
			if fromX, toX, columns := t.reach(1, kx); rows > 0 && columns > 0 {
				*box = simd.Box{Dst: sums, Src: planes, Planes: 1, Rows: rows, Columns: columns}
				box.Dst.Data, box.Dst.Row = unsafe.Add(room, toX%phases*sums.Plane+toY*sums.Row+toX/phases*size), min(t.Strides[0], height)*sums.Row
				box.Src.Data = unsafe.Add(planes.Data, (ky*t.Kernel[1]+kx)*planes.Plane+fromY*planes.Row+fromX*size)
				box.Add(t.Tier, t.lane)
			}
		}
	}
	if t.Activation != nil {
		t.Activation[t.lane].Routine(t.Tier)(room, room, nil, nil, phases*height*width, false)
	}
	if t.DType == t.lane && width*phases == t.Dst.Shape[3] { // vectors can interleave whole rows
		to := &t.Dst.Strides
		movement.Copy(t.Tier, size, []int{height, width, phases},
			t.Dst.place(size, image, channel, 0, 0).Data, []int{to[2], phases * to[3], to[3]}, room, []int{width, 1, height * width})
		return
	}
	for phase := range phases {
		*box = simd.Box{
			Dst: t.Dst.place(t.DType.Size(), image, channel, 0, phase), Src: sums,
			Planes: 1, Rows: height, Columns: numeric.CeilDiv(t.Dst.Shape[3]-phase, phases),
		}
		box.Dst.Step, box.Src.Data = box.Dst.Step*phases, unsafe.Add(room, phase*sums.Plane)
		box.Copy(t.Tier, t.DType, t.lane)
	}
}

// reach returns the first pixel along an axis that a tap takes into the output, where that lands, and how many it takes.
func (t *transposedConv) reach(axis, tap int) (from, to, count int) {
	stride, shift := t.Strides[axis], tap*t.Dilations[axis]-t.Pads[axis]
	from = numeric.CeilDiv(max(-shift, 0), stride)
	to = from*stride + shift
	return from, to, min(t.Src.Shape[2+axis]-from, numeric.CeilDiv(max(t.Dst.Shape[2+axis]-to, 0), stride))
}
