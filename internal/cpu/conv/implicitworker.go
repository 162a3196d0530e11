package conv

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	cpumovement "github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// An implicitWorker runs tasks of an implicitPlan on one thread.
type implicitWorker struct {
	*implicitPlan
	planUse int
	block   span // the filters whose weights and bias are ready
	copier  *gemm.Worker

	staged, row, weights, turned, bias, sums, laterSums, results buffer

	product matrix.Tile
	packer  matrix.Packer
}

// An implicitTask applies some filters of a group to a tile of one image.
type implicitTask struct {
	image, group          int
	down, across, filters span
}

// task returns the task of an index. Those with the same filters are neighbours. After the last comes the first again.
func (p *implicitPlan) task(index int) (t implicitTask) {
	t.across, t.down, t.image = p.columns.bands.next(&index), p.rows.bands.next(&index), cutInto(p.Dst.Shape[0], 1).next(&index).first
	t.filters, t.group = p.filters.next(&index), cutInto(p.Groups, 1).next(&index).first
	t.filters.first += t.group * p.filters.total
	return t
}

var implicitWorkers = sync.Pool{New: func() any { return new(implicitWorker) }}

func (p *implicitPlan) runTasks(lo, hi int) {
	w := implicitWorkers.Get().(*implicitWorker)
	if w.implicitPlan != p || w.planUse != p.use {
		w.begin(p)
	}
	w.copier = gemm.Acquire(p.Tier, p.DType)
	for t, next := range withNext(lo, hi, p.task) {
		w.apply(t, next)
	}
	w.copier.Release()
	w.packer.Forget()
	w.product.B = nil // the pool must not keep packed weights alive
	implicitWorkers.Put(w)
}

func (w *implicitWorker) begin(p *implicitPlan) {
	w.implicitPlan, w.planUse, w.block = p, p.use, span{}
	// Staging never writes the padding of channels and of runs.
	w.staged.zeros(p.rows.phases*p.phaseBytes + w.stripRows()*p.outputBytes)
	if !p.overlaps {
		w.row.zeros(p.rowPixels(p.columns.bands.size) * p.pixelBytes)
	}
	w.sums.reserve(w.stripRows() * p.sumsRow())
	w.bias.reserve(p.filters.size * word)
}

func (b *buffer) zeros(bytes int) {
	b.reserve(bytes)
	clear(elements[byte](b.data, bytes))
}

// sumsRow returns the bytes from one output's sums to the next's.
func (p *implicitPlan) sumsRow() int {
	return numeric.RoundUp(numeric.RoundUp(p.filters.size, p.kernels.NR)*word, cacheLine) | cacheLine
}

// matrixAt returns a matrix whose distances are given in bytes.
func matrixAt(dt tensor.DType, data unsafe.Pointer, row, col int) gemm.Matrix {
	return gemm.Matrix{Data: data, DType: dt, Row: row / dt.Size(), Col: col / dt.Size()}
}

func (w *implicitWorker) apply(t, next implicitTask) {
	if t.filters != w.block {
		w.prepareFilters(t.filters)
	}
	w.stage(t)
	outputs := (t.down.count-1)*w.pitch + t.across.count
	w.prefetch(t, next, outputs)

	// Results go straight to a destination that has its channels last, and otherwise are transposed or converted afterwards.
	dst := w.Dst.place(w.size, t.image, t.filters.first, t.down.first, t.across.first)
	to, lane := dst, w.kernels.DType
	inPlace := dst.Plane == w.size && w.DType == lane
	if !inPlace {
		to.Step = numeric.RoundUp(t.filters.count*w.laneSize, cacheLine) | cacheLine
		to.Row = t.across.count * to.Step
		w.results.reserve(t.down.count * to.Row)
		to.Data = w.results.data
	}
	for first := 0; first < outputs; first += w.stripRows() {
		count := min(w.stripRows(), outputs-first)
		bias := w.activate(w.multiply(first, count, t.filters), count, t.filters.count)
		for y := first / w.pitch; y*w.pitch < first+count; y++ {
			lo, hi := max(first, y*w.pitch), min(first+count, y*w.pitch+t.across.count)
			w.kernels.Store(unsafe.Add(to.Data, y*to.Row+min(lo-y*w.pitch, t.across.count-1)*to.Step), w.sums.at((lo-first)*w.sumsRow()), bias,
				hi-lo, t.filters.count, to.Step, w.sumsRow(), w.Activation == &elementwise.ReLU)
		}
	}
	if !inPlace {
		rows, run := t.down.count, t.across.count
		if dst.Row == run*dst.Step {
			rows, run = 1, rows*run
		}
		for y := range rows {
			w.copier.Copy(matrixAt(w.DType, unsafe.Add(dst.Data, y*dst.Row), dst.Step, dst.Plane), matrixAt(lane, unsafe.Add(to.Data, y*to.Row), to.Step, w.laneSize), run, t.filters.count)
		}
	}
	w.residual.add(&w.Problem, t.image, t.filters, t.down, t.across)
}

// multiply sets the sums of a strip of outputs, and returns them.
func (w *implicitWorker) multiply(first, count int, filters span) unsafe.Pointer {
	u, t, weights := w.kernels, &w.product, w.weights.data
	if w.Packed != nil {
		weights = w.Packed.at(w.panelOf(filters.first) * w.panelBytes)
	}
	t.Rows, t.Cols, t.ARow = numeric.RoundUp(count, u.MR), numeric.RoundUp(filters.count, u.NR), w.outputBytes
	t.BStep, t.BNext, t.C, t.CRow = u.NR*word, w.panelBytes, w.sums.data, w.sumsRow()
	for i, pass := range w.passes {
		if pass.restarts {
			w.addLaterSums()
			w.laterSums.reserve(w.stripRows() * t.CRow)
			t.C = w.laterSums.data
		}
		t.Depth, t.A = pass.words.count, w.staged.at(first*w.outputBytes+pass.words.first*word)
		t.B = unsafe.Add(weights, (pass.runs.first*w.runWords+pass.words.first)*t.BStep)
		u.MultiplyRuns(t, w.offsets[pass.runs.first:][:pass.runs.count], i > 0 && !pass.restarts)
	}
	w.addLaterSums()
	return w.sums.data
}

// addLaterSums adds the last product to the sums, unless it went there.
func (w *implicitWorker) addLaterSums() {
	if t := &w.product; t.C != w.sums.data {
		elementwise.Add[tensor.F32].Routine(w.Tier)(w.sums.data, w.sums.data, t.C, nil, t.Rows*t.CRow/word, false)
	}
}

// activate applies an activation that Store cannot, and returns the bias that is still to be added, or nil.
func (w *implicitWorker) activate(sums unsafe.Pointer, outputs, filters int) (bias unsafe.Pointer) {
	if w.Bias != nil {
		bias = w.bias.data
	}
	if w.Activation == nil || w.Activation == &elementwise.ReLU {
		return bias
	}
	add, activation := elementwise.Add[tensor.F32].Routine(w.Tier), w.Activation[tensor.F32].Routine(w.Tier)
	for i := range outputs {
		row := unsafe.Add(sums, i*w.sumsRow())
		if bias != nil {
			add(row, row, bias, nil, filters, false)
		}
		activation(row, row, nil, nil, filters, false)
	}
	return nil
}

// prefetch has the microkernel fetch where a task's results go, and the pixels of the next.
func (w *implicitWorker) prefetch(t, next implicitTask, outputs int) {
	w.product.ClearPrefetch()
	steps := w.kernels.Steps(outputs, t.filters.count, w.Kernel[0]*w.runWords) / 3
	box := func(a *Array, image int, channels, down, across span) {
		at := uintptr(a.Data) + uintptr(a.offset(image, channels.first, down.first, across.first)*w.size)
		pixels := (down.count-1)*a.Shape[3] + across.count
		switch {
		case down.count == 0 || across.count == 0 || a.Strides[2] != a.Shape[3]*a.Strides[3] || down.count > 1 && 2*across.count < a.Shape[3]:
		case a.Strides[1] == 1:
			w.product.Prefetch(at, pixels, channels.count*w.size, a.Strides[3]*w.size, steps)
		case a.Strides[3] == 1:
			w.product.Prefetch(at, channels.count, pixels*w.size, a.Strides[1]*w.size, steps)
		}
	}
	box(&w.Dst, t.image, t.filters, t.down, t.across)
	if w.residual.data != nil {
		box(&Array{w.residual.data, w.Dst.Shape, w.Dst.Strides}, t.image, t.filters, t.down, t.across)
	}
	box(&w.Src, next.image, span{next.group * w.channels, w.channels}, w.rows.covered(next.down.first, next.down.count), w.columns.covered(next.across.first, next.across.count))
}

// stage copies the pixels under a tile, with zeros for the padding.
func (w *implicitWorker) stage(t implicitTask) {
	rows, columns := &w.rows, &w.columns
	origin, pixels, rowBytes := t.across.first*columns.stride-columns.pad, w.rowPixels(t.across.count), w.pitch*w.outputBytes
	across := columns.within(origin, 1, pixels)
	for phase := range rows.phases {
		down, y := rows.inside(phase, t.down, span{0, rows.taps})
		for entry := range t.down.count + rows.halo() {
			to := w.staged.at(phase*w.phaseBytes + entry*rowBytes)
			row, length := to, pixels*w.pixelBytes
			if entry < down.first || entry >= down.first+down.count || across.count == 0 {
				if !w.overlaps {
					length = rowBytes
				}
				clear(elements[byte](to, length))
				continue
			}
			if !w.overlaps {
				row = w.row.data
			}
			clear(elements[byte](row, across.first*w.pixelBytes))
			clear(elements[byte](row, length)[(across.first+across.count)*w.pixelBytes:])
			src := w.Src.place(w.size, t.image, t.group*w.channels, y+(entry-down.first)*rows.stride, origin+across.first)
			pixels := matrixAt(w.kernels.DType, unsafe.Add(row, across.first*w.pixelBytes), w.pixelBytes, w.laneSize)
			w.copier.Copy(pixels, matrixAt(w.DType, src.Data, src.Step, src.Plane), across.count, w.channels)
			if !w.overlaps {
				w.copyRuns(to, row, t.across.count)
			}
		}
	}
}

// copyRuns gives each of some outputs the pixels of a row that lie under its window.
func (w *implicitWorker) copyRuns(to, row unsafe.Pointer, outputs int) {
	columns, taps := &w.columns, 1
	if columns.dilation == 1 {
		taps = columns.taps
	}
	for x := 0; x < columns.taps; x += taps {
		movement.Rows(w.Tier, &movement.Block{
			Dst: unsafe.Add(to, x*w.pixelBytes), DstStep: w.outputBytes, Src: unsafe.Add(row, x*columns.dilation*w.pixelBytes), SrcStep: columns.stride * w.pixelBytes,
			Run: taps * w.pixelBytes, Count: outputs,
		})
	}
}

// panelOf returns the index of the panel that begins with a filter, among those of all groups.
func (p *implicitPlan) panelOf(filter int) int {
	return filter/p.filters.total*numeric.CeilDiv(p.filters.total, p.kernels.NR) + filter%p.filters.total/p.kernels.NR
}

func (w *implicitWorker) prepareFilters(filters span) {
	if w.block = filters; w.Bias != nil {
		bias := matrixAt(w.DType, unsafe.Add(w.Bias, filters.first*w.BiasStride*w.size), 0, w.BiasStride*w.size)
		w.copier.Copy(gemm.Matrix{Data: w.bias.data, DType: tensor.F32, Row: filters.count, Col: 1}, bias, 1, filters.count)
	}
	if w.Packed == nil {
		w.weights.reserve(numeric.CeilDiv(filters.count, w.kernels.NR) * w.panelBytes)
		w.pack(w.weights.data, filters)
	}
}

// pack makes the panels of some filters. Their rows go by the window's row, then its column, and then the channel.
func (w *implicitWorker) pack(dst unsafe.Pointer, filters span) {
	u, step := w.kernels, w.kernels.NR*word
	for j := 0; j < filters.count; j += u.NR {
		panel, n := unsafe.Add(dst, j/u.NR*w.panelBytes), min(u.NR, filters.count-j)
		if n < u.NR { // stale subnormals past the last filter would be slow to multiply
			clear(elements[byte](panel, w.panelBytes))
		}
		src, strides, dt := w.turn(filters.first+j, n)
		for y := range w.Kernel[0] {
			run := unsafe.Add(panel, y*w.runWords*step)
			for x := range w.Kernel[1] {
				to, from := unsafe.Add(run, x*w.pixelBytes/word*step), unsafe.Add(src, (y*strides[2]+x*strides[3])*dt.Size())
				if u.DType == tensor.F32 {
					w.copier.Copy(matrixAt(u.DType, to, step, word), gemm.Matrix{Data: from, DType: dt, Row: strides[1], Col: strides[0]}, w.channels, n)
				} else {
					w.packer.Pack(u, matrix.Panels{Data: to, Step: step}, matrix.Halves{Data: from, Row: strides[1] * w.size, Col: strides[0] * w.size}, w.channels, n)
				}
			}
			clear(elements[byte](run, w.runWords*step)[w.Kernel[1]*w.pixelBytes/word*step:])
		}
	}
}

// turn returns n filters that have their channels innermost: as they are, or else a copy that has the filters innermost.
func (w *implicitWorker) turn(first, n int) (_ unsafe.Pointer, strides [4]int, _ tensor.DType) {
	src, lanes, lane := w.Weights.place(w.size, first, 0, 0, 0).Data, w.kernels.NR, w.kernels.DType
	if w.Weights.Strides[1] == 1 {
		return src, w.Weights.Strides, w.DType
	}
	taps := w.Kernel[0] * w.Kernel[1]
	w.turned.reserve(w.channels * taps * lanes * w.laneSize)
	if strides = [...]int{1, taps * lanes, w.Kernel[1] * lanes, lanes}; w.Weights.denseFrom(1) {
		w.copier.Copy(gemm.Matrix{Data: w.turned.data, DType: lane, Row: lanes, Col: 1}, gemm.Matrix{Data: src, DType: w.DType, Row: 1, Col: w.Weights.Strides[0]}, w.channels*taps, n)
		return w.turned.data, strides, lane
	}
	cpumovement.Copy(w.Tier, w.size, []int{n, w.channels, w.Kernel[0], w.Kernel[1]}, w.turned.data, strides[:], src, w.Weights.Strides[:])
	return w.turned.data, strides, w.DType
}

// packAll packs every filter, for a Packed.
func (p *implicitPlan) packAll() *Packed {
	all, w := new(Packed), &implicitWorker{implicitPlan: p, copier: gemm.Acquire(p.Tier, p.DType)}
	defer w.copier.Release()
	all.reserve(p.panelOf(p.Dst.Shape[1]) * p.panelBytes)
	for first := 0; first < p.Dst.Shape[1]; first += p.filters.total {
		w.pack(all.at(p.panelOf(first)*p.panelBytes), span{first, p.filters.total})
	}
	return all
}
