package attention

import (
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A layout places four axes in memory.
type layout int

const (
	dense      layout = iota
	permuted          // heads within tokens, narrowed from more tokens and from aligned rows
	unaligned         // dense rows at odd places
	transposed        // the last two axes swapped, and the columns reversed
	layouts
)

func (l layout) place(shape []int) (r driver.Region, size int) {
	heads, rows, columns := shape[1], shape[2], shape[3]
	switch l {
	case permuted:
		pitch := columns&^7 + 8
		r = driver.Region{Offset: 8, Strides: []int{(rows + 3) * heads * pitch, pitch, heads * pitch, 1}}
	case unaligned:
		pitch := columns + 1 | 1
		r = driver.Region{Offset: 1, Strides: []int{heads * rows * pitch, rows * pitch, pitch, 1}}
	case transposed:
		r = driver.Region{Offset: max(columns-1, 0) * rows, Strides: []int{heads * rows * columns, rows * columns, 1, -rows}}
	default:
		r = driver.Region{Strides: []int{heads * rows * columns, rows * columns, columns, 1}}
	}
	size = r.Offset + 1
	for axis, dim := range shape {
		size += max(dim-1, 0) * max(r.Strides[axis], 0)
	}
	return r, size
}

// An array is an [gpu.Operand] with a copy on the host. Its gaps have every bit set, which makes them NaNs.
type array struct {
	gpu.Operand
	data   []byte
	values []float64 // as first stored, in row-major order
}

const gap = 0xff

func newArray(t testing.TB, d *gputest.Device, dt tensor.DType, l layout, shape []int, value func(index [4]int) float64) *array {
	a := hostArray(dt, l, shape, value)
	if len(a.values) > 0 {
		a.Memory = gputest.Upload(t, d, a.data)
	}
	return a
}

func hostArray(dt tensor.DType, l layout, shape []int, value func(index [4]int) float64) *array {
	region, size := l.place(shape)
	a := &array{Operand: gpu.Operand{Region: region, Shape: shape, DType: dt}, data: make([]byte, size*dt.Size())}
	for i := range a.data {
		a.data[i] = gap
	}
	a.each(func(index [4]int) {
		a.set(index, value(index))
		a.values = append(a.values, a.at(index[:]...))
	})
	return a
}

func (a *array) each(visit func(index [4]int)) {
	for b := range a.Shape[0] {
		for h := range a.Shape[1] {
			for row := range a.Shape[2] {
				for column := range a.Shape[3] {
					visit([4]int{b, h, row, column})
				}
			}
		}
	}
}

func (a *array) row(b, h, row int) []float64 {
	return a.values[((b*a.Shape[1]+h)*a.Shape[2]+row)*a.Shape[3]:][:a.Shape[3]]
}

// element broadcasts.
func (a *array) element(index [4]int) []byte {
	offset, width := a.Offset, a.DType.Size()
	for axis, i := range index {
		if a.Shape[axis] > 1 {
			offset += i * a.Strides[axis]
		}
	}
	return a.data[offset*width:][:width]
}

func (a *array) set(index [4]int, x float64) {
	if e := a.element(index); a.DType == tensor.Bool {
		e[0] = byte(x)
	} else {
		check.SetFloat(a.DType, unsafe.Pointer(&e[0]), x)
	}
}

func (a *array) at(index ...int) float64 {
	e := a.element([4]int(index))
	if a.DType == tensor.Bool {
		return float64(e[0])
	}
	return check.Float(a.DType, unsafe.Pointer(&e[0]))
}
