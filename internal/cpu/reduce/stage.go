package reduce

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// A region is the elements of an operand that are staged together, in the order that they have in a buffer.
type region struct {
	data           unsafe.Pointer
	dtype          tensor.DType
	rank, count    int
	shape, strides [loop.MaxRank]int
}

// extend moves r to a box, and appends the box's axes.
func (r *region) extend(c *cut, b *box, operand int) {
	r.data = unsafe.Add(r.data, b.offsets[operand]*r.dtype.Size())
	r.count *= b.count
	for axis := c.axis; axis < c.Rank; axis++ {
		dim, stride := c.Shape[axis], c.Strides[operand][axis]
		if axis == c.axis {
			dim = b.length
		}
		switch {
		case dim == 1:
		case r.rank > 0 && r.strides[r.rank-1] == dim*stride:
			r.shape[r.rank-1] *= dim
			r.strides[r.rank-1] = stride
		default:
			r.shape[r.rank], r.strides[r.rank] = dim, stride
			r.rank++
		}
	}
}

// runs returns the length of r's runs of adjacent elements if it is one run, or evenly spaced long ones; else 0.
func (r *region) runs() int {
	const shortest = 32
	switch {
	case r.rank == 0 || r.rank == 1 && r.strides[0] == 1:
		return r.count
	case r.rank == 2 && r.strides[1] == 1 && r.shape[1] >= shortest:
		return r.shape[1]
	}
	return 0
}

// A direction is that of a transfer between an operand and a buffer.
type direction bool

const in, out direction = true, false

// order returns the destination, then the source.
func order[T any](d direction, buffered, placed T) (to, from T) {
	if d == in {
		return buffered, placed
	}
	return placed, buffered
}

// transfer copies a region to or from a buffer that holds it densely as another dtype, or the same.
func (w *worker) transfer(d direction, r *region, buffer unsafe.Pointer, buffered tensor.DType) {
	if r.dtype == buffered {
		w.rearrange(d, r, buffer)
		return
	}
	toType, fromType := order(d, buffered, r.dtype)
	routine := elementwise.Cast[toType][fromType].Routine(w.tier)
	cast := func(buffered, placed unsafe.Pointer, n int) {
		to, from := order(d, buffered, placed)
		routine(to, from, nil, nil, n, false)
	}
	run, raw := r.runs(), unsafe.Pointer(&w.buffers.raw)
	switch {
	case run > 0:
		for done, at := 0, 0; done < r.count; done, at = done+run, at+r.strides[0] {
			cast(unsafe.Add(buffer, done*buffered.Size()), unsafe.Add(r.data, at*r.dtype.Size()), run)
		}
	case d == in:
		w.rearrange(in, r, raw)
		cast(buffer, raw, r.count)
	default:
		cast(buffer, raw, r.count)
		w.rearrange(out, r, raw)
	}
}

// rearrange is transfer for a buffer of the region's own dtype.
func (w *worker) rearrange(d direction, r *region, buffer unsafe.Pointer) {
	to, from := order(d, buffer, r.data)
	if bytes := r.count * r.dtype.Size(); r.runs() == r.count {
		copy(unsafe.Slice((*byte)(to), bytes), unsafe.Slice((*byte)(from), bytes))
		return
	}
	var dense [loop.MaxRank]int
	for axis, stride := r.rank-1, 1; axis >= 0; axis-- {
		dense[axis], stride = stride, stride*r.shape[axis]
	}
	toStrides, fromStrides := order(d, dense[:r.rank], r.strides[:r.rank])
	movement.Copy(w.tier, r.dtype.Size(), r.shape[:r.rank], to, toStrides, from, fromStrides)
}

// transferTile stages an operand's current tile, or writes it back.
func (w *worker) transferTile(d direction, operand int) {
	r := region{data: w.data[operand], dtype: w.stored, count: 1}
	if operand == result {
		r.dtype = w.output
	}
	if w.across {
		r.extend(&w.reduced, &w.segment, operand)
	}
	if r.extend(&w.kept, &w.panel, operand); !w.across {
		r.extend(&w.reduced, &w.segment, operand)
	}
	w.transfer(d, &r, unsafe.Pointer(&w.buffers.tile), w.held)
}

// block returns where the passes find an operand's current tile. A staged source and result share their buffer.
func (w *worker) block(operand int) simd.Block {
	if !w.direct[operand] {
		return w.denseBlock(unsafe.Pointer(&w.buffers.tile), w.width)
	}
	return simd.Block{
		Data: unsafe.Add(w.data[operand], (w.panel.offsets[operand]+w.segment.offsets[operand])*w.width),
		Line: w.kept.step(operand) * w.width, Step: w.reduced.step(operand) * w.width,
	}
}

// denseBlock lays the current tile out in a buffer.
func (w *worker) denseBlock(buffer unsafe.Pointer, size int) simd.Block {
	if w.across {
		return simd.Block{Data: buffer, Line: size, Step: w.panel.count * size}
	}
	return simd.Block{Data: buffer, Line: w.segment.count * size, Step: size}
}

// fetch makes the source's current tile the Src of the next pass.
func (w *worker) fetch() {
	if !w.direct[source] && !w.staged {
		if w.transferTile(in, source); w.isRedo() && w.divisor != 1 {
			w.divide(unsafe.Pointer(&w.buffers.tile), w.panel.count*w.segment.count, w.divisor)
		}
		w.staged = true
	}
	w.tile.Src = w.block(source)
	w.tile.Ahead = w.ahead()
}

// produce applies a pass that writes the result's current tile.
func (w *worker) produce(pass *simd.Pass) {
	w.tile.Dst = w.block(result)
	w.apply(pass)
	w.flush()
}

// flush writes the result's current tile back, if it is staged.
func (w *worker) flush() {
	if !w.direct[result] {
		w.transferTile(out, result)
		w.staged = false
	}
}

// hasEvenWeights reports whether each segment has one scale and one bias, as a part of a channel of GroupNorm does.
func (p *plan) hasEvenWeights() bool {
	return p.op.centres && p.held == tensor.F32 &&
		p.reduced.flat() && p.reduced.step(scales) == 0 && (p.data[biases] == nil || p.reduced.step(biases) == 0)
}

// fetchWeights gives the tile the scale and the bias of its segment.
func (w *worker) fetchWeights() {
	if w.weighted == w.segmentIndex {
		return
	}
	w.weighted, w.tile.Scale = w.segmentIndex, w.weights(scales, unsafe.Pointer(&w.buffers.scale))
	if w.data[biases] != nil {
		w.tile.Bias = w.weights(biases, unsafe.Pointer(&w.buffers.bias))
	} else {
		w.tile.Bias = unsafe.Pointer(&minusZero)
	}
}

// minusZero is the bias that changes nothing, for even weights that have none.
var minusZero = math.Float32frombits(1 << 31)

func (w *worker) weights(operand int, buffer unsafe.Pointer) unsafe.Pointer {
	r := region{data: w.data[operand], dtype: w.stored, count: 1}
	if r.extend(&w.reduced, &w.segment, operand); w.hasEvenWeights() {
		r.rank, r.count = 0, 1
	}
	if w.stored == w.held && r.runs() == r.count {
		return r.data
	}
	w.transfer(in, &r, buffer, w.held)
	return buffer
}

// writeResults writes the result of each line of the current panel, from values of a type to the result's own.
func (w *worker) writeResults(values unsafe.Pointer, from, to tensor.DType) {
	r := region{data: w.data[result], dtype: to, count: 1}
	r.extend(&w.kept, &w.panel, result)
	w.transfer(out, &r, values, from)
}

// These are the usual visits of a sweep.

func read(w *worker, pass *simd.Pass) {
	w.fetch()
	w.apply(pass)
}

func rewrite(w *worker, pass *simd.Pass) {
	w.fetch()
	w.produce(pass)
}
