package conv

import (
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// A resizing is a call of Resize. Its tasks are bands of the output's rows.
type resizing struct {
	tier        isa.Tier
	dtype, lane tensor.DType // of the images, and of the sums
	dst, src    Array
	y, x        windowTable
	bands       int // in a plane

	runTasksFunc func(first, end int) // a method value, made once
}

// A windowTable has the window of each pixel along one axis of the output.
type windowTable struct {
	windows []simd.Window
	weights []uint64 // in the dtype of the sums
	pitch   int      // the bytes of weights for each window
	room    []float64
}

// A resizer is the state of one thread.
type resizer struct {
	*resizing
	buffers  [3][]uint64
	weighing simd.Weighing
	box      simd.Box
}

var (
	resizings = sync.Pool{New: func() any {
		r := new(resizing)
		r.runTasksFunc = r.runTasks
		return r
	}}
	resizers = sync.Pool{New: func() any { return new(resizer) }}
)

// Resize resamples images along their height and their width, one after the other. Vectors run along the rows for the first,
// and for the second a band of rows is transposed, so that no pixel is gathered. The caller must defer hostmem.Catch.
func Resize(tier isa.Tier, dt tensor.DType, dst, src Array, axes [2]loop.Resampling) {
	const bandRows, leastTask = 32, 16 << 10
	r := resizings.Get().(*resizing)
	r.tier, r.dtype, r.lane, r.dst, r.src = tier, dt, max(dt, tensor.F32), dst, src
	r.y.fill(&axes[0], r.lane)
	r.x.fill(&axes[1], r.lane)
	// What is transposed is the fewer of the input's rows and the output's. Narrow images have room for more of them.
	rows := min(axes[0].From, axes[0].To)
	r.bands = max(rows/max(bandRows, leastTask/(axes[1].From+axes[1].To)/bandRows*bandRows), 1)

	planes := dst.Shape[0] * dst.Shape[1]
	const pixelsPerNanosecond = 4
	pixels := axes[0].To*axes[1].To + min(axes[0].From, axes[0].To*axes[0].Taps())*axes[1].From
	if tasks := planes * r.bands; parallel.Repays(time.Duration(planes) * time.Duration(pixels) / pixelsPerNanosecond) {
		parallel.For(tasks, leastTask*r.bands/pixels, r.runTasksFunc)
	} else {
		r.runTasks(0, tasks)
	}
	r.dst, r.src = Array{}, Array{}
	resizings.Put(r)
}

func (t *windowTable) fill(axis *loop.Resampling, lane tensor.DType) {
	t.pitch = axis.Taps() * lane.Size()
	t.windows, t.weights = hostmem.Resize(t.windows, axis.To), hostmem.Resize(t.weights, axis.To*numeric.CeilDiv(t.pitch, 8))
	t.room = hostmem.Resize(t.room, axis.Taps())
	for i := range t.windows {
		first, weights := axis.Window(i, t.room[:0])
		t.windows[i] = simd.Window{First: first, Count: len(weights)}
		row := unsafe.Add(unsafe.Pointer(&t.weights[0]), i*t.pitch)
		if lane == tensor.F64 {
			copy(unsafe.Slice((*float64)(row), len(weights)), weights)
			continue
		}
		for j, narrow := 0, unsafe.Slice((*float32)(row), len(weights)); j < len(narrow); j++ {
			narrow[j] = float32(weights[j])
		}
	}
}

func (r *resizing) runTasks(first, end int) {
	w := resizers.Get().(*resizer)
	w.resizing = r
	height, channels := int64(r.dst.Shape[2]), r.dst.Shape[1]
	for task := first; task < end; task++ {
		plane, band := task/r.bands, int64(task%r.bands)
		w.resizeBand(plane/channels, plane%channels, int(band*height/int64(r.bands)), int((band+1)*height/int64(r.bands)))
	}
	w.resizing, w.weighing, w.box = nil, simd.Weighing{}, simd.Box{}
	resizers.Put(w)
}

// pixelRows is a band of an image, or a copy of one.
type pixelRows struct {
	simd.Place
	dtype         tensor.DType
	rows, columns int
}

func (b pixelRows) transposed() pixelRows {
	b.Row, b.Step, b.rows, b.columns = b.Step, b.Row, b.columns, b.rows
	return b
}

// buffer returns a dense band, in the dtype of the sums.
func (w *resizer) buffer(which, rows, columns int) pixelRows {
	size := w.lane.Size()
	w.buffers[which] = hostmem.Resize(w.buffers[which], numeric.CeilDiv(rows*columns*size+simd.Lanes(w.tier, w.lane)*size, 8))
	start := unsafe.Pointer(&w.buffers[which][0])
	aligned := unsafe.Add(start, -int(uintptr(start))&(simd.Lanes(w.tier, w.lane)*size-1))
	return pixelRows{simd.Place{Data: aligned, Row: columns * size, Step: size}, w.lane, rows, columns}
}

// isWeighable reports whether a band can be used where it lies.
func (w *resizer) isWeighable(b *pixelRows) bool { return b.dtype == w.lane && b.Step == w.lane.Size() }

func (w *resizer) copy(dst, src pixelRows) {
	w.box = simd.Box{Dst: dst.Place, Src: src.Place, Planes: 1, Rows: src.rows, Columns: src.columns}
	w.box.Copy(w.tier, dst.dtype, src.dtype)
}

func (w *resizer) resizeBand(image, channel, first, end int) {
	low, high := w.src.Shape[2], 0
	for _, window := range w.y.windows[first:end] {
		low, high = min(low, window.First), max(high, window.First+window.Count)
	}
	size := w.dtype.Size()
	src := pixelRows{w.src.place(size, image, channel, low, 0), w.dtype, high - low, w.src.Shape[3]}
	dst := pixelRows{w.dst.place(size, image, channel, first, 0), w.dtype, end - first, w.dst.Shape[3]}
	switch {
	case src.columns == dst.columns:
		w.resizeDown(dst, src, first, low)
	case w.dst.Shape[2] < w.src.Shape[2]:
		between := w.buffer(0, dst.rows, src.columns)
		w.resizeDown(between, src, first, low)
		w.resizeAcross(dst, between)
	default:
		between := w.buffer(0, src.rows, dst.columns)
		w.resizeAcross(between, src)
		w.resizeDown(dst, between, first, low)
	}
}

// resizeDown is given the numbers of the first rows of dst and src.
func (w *resizer) resizeDown(dst, src pixelRows, dstFirst, srcFirst int) {
	if !w.isWeighable(&src) {
		staged := w.buffer(1, src.rows, src.columns)
		w.copy(staged, src)
		src = staged
	}
	if w.isWeighable(&dst) {
		w.weigh(&w.y, dst, src, dstFirst, srcFirst)
		return
	}
	staged := w.buffer(2, dst.rows, dst.columns)
	w.weigh(&w.y, staged, src, dstFirst, srcFirst)
	w.copy(dst, staged)
}

func (w *resizer) resizeAcross(dst, src pixelRows) {
	from, to := w.buffer(1, src.columns, src.rows), w.buffer(2, dst.columns, dst.rows)
	w.copy(from.transposed(), src)
	w.weigh(&w.x, to, from, 0, 0)
	w.copy(dst.transposed(), to)
}

func (w *resizer) weigh(t *windowTable, dst, src pixelRows, dstFirst, srcFirst int) {
	w.weighing = simd.Weighing{
		Dst: dst.Data, DstRow: dst.Row, Src: src.Data, SrcRow: src.Row, FirstRow: srcFirst, Rows: dst.rows, Columns: dst.columns,
		Windows: &t.windows[dstFirst], Weights: unsafe.Add(unsafe.Pointer(&t.weights[0]), dstFirst*t.pitch), WeightsRow: t.pitch,
	}
	w.weighing.Run(w.tier, w.lane)
}
