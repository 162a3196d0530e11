package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// A buffer is scratch memory that begins a cache line.
type buffer struct {
	data  unsafe.Pointer
	bytes int
}

// reserve makes room for some bytes, and for a vector that begins among them. It may lose the contents.
func (b *buffer) reserve(bytes int) {
	if bytes += cacheLine; bytes > b.bytes {
		memory := unsafe.Pointer(&hostmem.Scratch[byte](bytes + cacheLine)[0])
		b.data, b.bytes = unsafe.Add(memory, -uintptr(memory)%cacheLine), bytes
	}
}

func (b *buffer) at(bytes int) unsafe.Pointer { return unsafe.Add(b.data, bytes) }

func elements[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

// fillWithPadding sets the first bytes of b, at least one element.
func (w *worker) fillWithPadding(b *buffer, bytes int) {
	memory := elements[byte](b.data, bytes)
	switch {
	case w.padding == 0:
		clear(memory)
		return
	case w.lane == tensor.F32:
		*(*float32)(b.data) = float32(w.padding)
	default:
		*(*float64)(b.data) = w.padding
	}
	for done := w.laneSize; done < bytes; done *= 2 {
		copy(memory[done:], memory[:done])
	}
}

// stage copies the tile's pixels from some channels. The padding around them is in place already.
func (w *worker) stage(channels span) {
	rows, columns := &w.rows, &w.columns
	for rowPhase := range rows.phases {
		down, y := rows.inside(rowPhase, w.down, w.piece.down)
		for columnPhase := range columns.phases {
			across, x := columns.inside(columnPhase, w.across, w.piece.across)
			if down.count == 0 || across.count == 0 || channels.count == 0 {
				continue
			}
			first := (rowPhase*columns.phases+columnPhase)*w.phaseBytes + (down.first*w.pitch+across.first)*w.laneSize
			for image := range w.batch.count {
				src := w.Src.place(w.size, w.batch.first+image, channels.first, y, x)
				src.Row, src.Step = src.Row*rows.stride, src.Step*columns.stride
				dst := w.flat(w.staged.at(first), w.channelBytes, image)
				w.copy(w.lane, w.DType, dst, src, channels.count, down.count, across.count)
			}
		}
	}
}

// flat returns where an image of the tile lies among staged pixels, or among totals.
func (w *worker) flat(first unsafe.Pointer, plane, image int) simd.Place {
	return simd.Place{Data: unsafe.Add(first, image*w.extent*w.laneSize), Plane: plane, Row: w.pitch * w.laneSize, Step: w.laneSize}
}

func (w *worker) copy(to, from tensor.DType, dst, src simd.Place, planes, rows, columns int) {
	if dst.Row == columns*dst.Step && src.Row == columns*src.Step {
		rows, columns = 1, rows*columns
	}
	w.box = simd.Box{Dst: dst, Src: src, Planes: planes, Rows: rows, Columns: columns}
	w.box.Copy(w.Tier, to, from)
}

// findWeights points the microkernel at the current piece of some filters, which it converts or compacts if it must.
func (w *worker) findWeights(filters span) {
	piece, row := &w.piece, w.Weights.Strides[0]*w.size
	src := w.Weights.place(w.size, filters.first, piece.channels.first, piece.down.first, piece.across.first)
	if w.denseWeights && w.DType == w.lane {
		w.microkernel.Weights, w.microkernel.WeightsRow, w.microkernel.WeightsAhead = src.Data, row, filters.count*row
		return
	}
	count := w.microkernel.Count
	w.weights.reserve(filters.count * count * w.laneSize)
	w.microkernel.Weights, w.microkernel.WeightsRow = w.weights.data, count*w.laneSize
	if w.denseWeights {
		dst := simd.Place{Data: w.weights.data, Row: w.microkernel.WeightsRow, Step: w.laneSize}
		w.copy(w.lane, w.DType, dst, simd.Place{Data: src.Data, Row: row, Step: w.size}, 1, filters.count, count)
		return
	}
	dst := simd.Place{Plane: w.windowTaps() * w.laneSize, Row: piece.across.count * w.laneSize, Step: w.laneSize}
	for i := range filters.count {
		from := src
		dst.Data, from.Data = w.weights.at(i*w.microkernel.WeightsRow), unsafe.Add(src.Data, i*row)
		w.copy(w.lane, w.DType, dst, from, piece.channels.count, piece.down.count, piece.across.count)
	}
}

// findStart returns what the totals of some filters begin with.
func (w *worker) findStart(filters span) unsafe.Pointer {
	if w.Bias == nil {
		return w.starts.data
	}
	src := simd.Place{Data: unsafe.Add(w.Bias, filters.first*w.BiasStride*w.size), Step: w.BiasStride * w.size}
	if w.DType == w.lane && w.BiasStride == 1 {
		return src.Data
	}
	w.copy(w.lane, w.DType, simd.Place{Data: w.starts.data, Step: w.laneSize}, src, 1, 1, filters.count)
	return w.starts.data
}
