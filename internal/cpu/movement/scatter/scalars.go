package scatter

import (
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/tensor"
)

type realNumber interface {
	constraints.Integer | constraints.Float
}

// scalarsInOrder is inOrder for rows of one element.
func (t *scatter) scalarsInOrder(l line) bool {
	switch dt := t.dtype; {
	case t.width == 16:
		return assignScalars[[2]uint64](t, l)
	case dt == tensor.I8:
		return combineScalars[int8](t, l)
	case dt == tensor.I16:
		return combineScalars[int16](t, l)
	case dt == tensor.I32:
		return combineScalars[int32](t, l)
	case dt == tensor.I64:
		return combineScalars[int64](t, l)
	case dt == tensor.F32 && t.Combine != loop.Assign:
		return combineScalars[float32](t, l)
	case dt == tensor.F64 && t.Combine != loop.Assign:
		return combineScalars[float64](t, l)
	case t.width == 1:
		return combineScalars[uint8](t, l)
	case t.width == 2:
		return combineScalars[uint16](t, l)
	case t.width == 4:
		return combineScalars[uint32](t, l)
	}
	return combineScalars[uint64](t, l)
}

func assignScalars[T any](t *scatter, l line) bool {
	for i := range t.Count {
		index, ok := t.index(i)
		if !ok {
			return false
		}
		*(*T)(unsafe.Add(l.dst, index*t.Stride)) = *(*T)(unsafe.Add(l.updates, i*t.UpdateStep))
	}
	return true
}

func combineScalars[T realNumber](t *scatter, l line) bool {
	if t.IndexWidth == 8 {
		return combineLine[T, int64](t, l)
	}
	return combineLine[T, int32](t, l)
}

// combineLine has short loops, with everything in registers, so that the CPU can overlap many cache misses.
func combineLine[T realNumber, I int32 | int64](t *scatter, l line) bool {
	indices, count, dim, stride, indexStep, updateStep := t.indices, t.Count, int64(t.Dim), t.Stride, t.IndexStep, t.UpdateStep
	each := func(apply func(to *T, update T)) bool {
		for i := range count {
			index := int64(*(*I)(unsafe.Add(indices, i*indexStep)))
			if index += index >> 63 & dim; uint64(index) >= uint64(dim) {
				return false
			}
			apply((*T)(unsafe.Add(l.dst, int(index)*stride)), *(*T)(unsafe.Add(l.updates, i*updateStep)))
		}
		return true
	}
	// In a run of equal indices, a maximum would wait for each store before it, though few of them change anything.
	var last *T
	switch t.Combine {
	case loop.Add:
		return each(func(to *T, update T) { *to += update })
	case loop.Max:
		return each(func(to *T, update T) {
			if stays := to == last && update <= *to; !stays {
				*to, last = max(*to, update), to
			}
		})
	case loop.Min:
		return each(func(to *T, update T) {
			if stays := to == last && update >= *to; !stays {
				*to, last = min(*to, update), to
			}
		})
	}
	return each(func(to *T, update T) { *to = update })
}

// chunkLength returns the number of updates for each table of a histogram.
func (t *scatter) chunkLength() int { return max(1<<16, 8*min(t.Dim, math.MaxInt/16)) }

// histogram adds a line of scalars. Floats are summed in float64.
func (t *scatter) histogram(l line) bool {
	switch {
	case t.half:
		return histogram[uint16, float64](t, l)
	case t.dtype == tensor.F32:
		return histogram[float32, float64](t, l)
	case t.dtype == tensor.F64:
		return histogram[float64, float64](t, l)
	case t.width == 1:
		return histogram[uint8, uint64](t, l)
	case t.width == 2:
		return histogram[uint16, uint64](t, l)
	case t.width == 4:
		return histogram[uint32, uint64](t, l)
	}
	return histogram[uint64, uint64](t, l)
}

func histogram[T realNumber, Sum float64 | uint64](t *scatter, l line) bool {
	// Neighbouring updates go to different copies of a small table, so that equal indices do not wait for each other.
	copies, chunk := 1, t.chunkLength()
	if t.Dim <= 1024 && t.Count >= 16*t.Dim {
		copies = 4
	}
	chunks, size := numeric.CeilDiv(t.Count, chunk), numeric.RoundUp(copies*t.Dim, 16)
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.words = hostmem.Resize(w.words, chunks*size)
	tables := unsafe.Slice((*Sum)(unsafe.Pointer(&w.words[0])), len(w.words))
	if chunks == 1 {
		if !fillTable[T](t, l, tables, copies, 0, t.Count) {
			return false
		}
	} else if !fillTables[T](t, l, tables, size, copies) {
		return false
	}
	for from := size; from < len(tables); from += size {
		for i, sum := range tables[from:][:size] {
			tables[i] += sum
		}
	}
	for index := range t.Dim {
		sum := tables[index]
		for c := 1; c < copies; c++ {
			sum += tables[c*t.Dim+index]
		}
		if sum != 0 || !math.Signbit(float64(sum)) { // an element with no update keeps its very bits
			addScalar[T](t, unsafe.Add(l.dst, index*t.Stride), sum)
		}
	}
	return true
}

// fillTables gives each chunk of the updates a table of some size.
func fillTables[T realNumber, Sum float64 | uint64](t *scatter, l line, tables []Sum, size, copies int) bool {
	var failed atomic.Bool
	chunk := t.chunkLength()
	parallel.For(len(tables)/size, 1, func(first, end int) {
		for c := first; c < end; c++ {
			if !fillTable[T](t, l, tables[c*size:][:size], copies, c*chunk, min(t.Count, (c+1)*chunk)) {
				failed.Store(true)
			}
		}
	})
	return !failed.Load()
}

// fillTable sets 1 or 4 copies of a table to the sums of the updates from first to end.
func fillTable[T realNumber, Sum float64 | uint64](t *scatter, l line, table []Sum, copies, first, end int) bool {
	nothing := Sum(math.Copysign(0, -1))
	for i := range table {
		table[i] = nothing
	}
	if !t.half && t.UpdateStep == t.width && t.IndexStep == t.IndexWidth {
		updates, apart := unsafe.Slice((*T)(l.updates), end)[first:], t.Dim*(copies/4)
		if t.IndexWidth == 8 {
			first += addDense(table, t.Dim, apart, unsafe.Slice((*int64)(t.indices), end)[first:], updates)
		} else {
			first += addDense(table, t.Dim, apart, unsafe.Slice((*int32)(t.indices), end)[first:], updates)
		}
	}
	for i := first; i < end; i++ {
		index, ok := t.index(i)
		if !ok {
			return false
		}
		table[i&(copies-1)*t.Dim+index] += readScalar[T, Sum](t, unsafe.Add(l.updates, i*t.UpdateStep))
	}
	return true
}

// addDense is fillTable's loop for the usual layout. It stops at or before a negative or bad index, and returns how far it got.
func addDense[T realNumber, Sum float64 | uint64, I int32 | int64](table []Sum, dim, apart int, indices []I, updates []T) int {
	t0, t1, t2, t3 := &table[0], &table[apart], &table[2*apart], &table[3*apart]
	at, values := unsafe.Pointer(&indices[0]), unsafe.Pointer(&updates[0])
	i, end := 0, len(indices)&^3
	for ; i < end; i += 4 {
		four, u := (*[4]I)(unsafe.Add(at, i*int(unsafe.Sizeof(I(0))))), (*[4]T)(unsafe.Add(values, i*int(unsafe.Sizeof(T(0)))))
		a, b, c, d := uint64(four[0]), uint64(four[1]), uint64(four[2]), uint64(four[3])
		if a >= uint64(dim) || b >= uint64(dim) || c >= uint64(dim) || d >= uint64(dim) {
			break
		}
		*(*Sum)(unsafe.Add(unsafe.Pointer(t0), 8*a)) += Sum(u[0])
		*(*Sum)(unsafe.Add(unsafe.Pointer(t1), 8*b)) += Sum(u[1])
		*(*Sum)(unsafe.Add(unsafe.Pointer(t2), 8*c)) += Sum(u[2])
		*(*Sum)(unsafe.Add(unsafe.Pointer(t3), 8*d)) += Sum(u[3])
	}
	return i
}

// readScalar takes a T of uint16 for a 16-bit float.
func readScalar[T realNumber, Sum float64 | uint64](t *scatter, p unsafe.Pointer) Sum {
	if unsafe.Sizeof(T(0)) == 2 && t.half {
		return Sum(t.readHalf(p))
	}
	return Sum(*(*T)(p))
}

func (t *scatter) readHalf(p unsafe.Pointer) float32 {
	if t.dtype == tensor.F16 {
		return numeric.F16To32(*(*uint16)(p))
	}
	return numeric.BF16To32(*(*uint16)(p))
}

// addScalar adds sum to the element at p, and rounds once.
func addScalar[T realNumber, Sum float64 | uint64](t *scatter, p unsafe.Pointer, sum Sum) {
	switch sum += readScalar[T, Sum](t, p); t.dtype {
	case tensor.F16:
		*(*uint16)(p) = numeric.F16From64(float64(sum))
	case tensor.BF16:
		*(*uint16)(p) = numeric.BF16From64(float64(sum))
	default:
		*(*T)(p) = T(sum)
	}
}

// sumScalars adds a line's updates of one index, in float64.
func sumScalars[T uint16 | float32 | float64](t *scatter, dst, updates unsafe.Pointer, segment []entry) {
	total := math.Copysign(0, -1)
	for ; len(segment) > 0; segment = segment[min(accumLength, len(segment)):] {
		sum := math.Copysign(0, -1)
		for _, e := range segment[:min(accumLength, len(segment))] {
			sum += readScalar[T, float64](t, unsafe.Add(updates, e.position*t.UpdateStep))
		}
		total += sum
	}
	addScalar[T](t, dst, total)
}
