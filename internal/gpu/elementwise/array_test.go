package elementwise

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// An array is a view of memory that ends with its last element, so that a memory checker sees any overrun.
type array struct {
	offset  int
	strides []int

	byValue, isOutput bool // for an input: it is passed by value, or is the output's very view
}

var (
	value   = array{byValue: true}
	inPlace = array{isOutput: true}
)

// strided returns a view whose lowest element is number margin of its memory.
func strided(shape []int, margin int, strides ...int) array {
	a := array{offset: margin, strides: strides}
	for axis, stride := range strides {
		a.offset -= min(stride, 0) * (shape[axis] - 1)
	}
	return a
}

func dense(shape []int, margin int) array {
	strides := make([]int, len(shape))
	for axis, stride := len(shape)-1, 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strided(shape, margin, strides...)
}

// size returns the number of elements in the array's memory.
func (a array) size(shape []int) int {
	size := a.offset + 1
	for axis, stride := range a.strides {
		size += max(stride, 0) * (shape[axis] - 1)
	}
	return size
}

// at returns the bytes of the element at a row-major position.
func (a array) at(data []byte, width int, shape []int, position int) []byte {
	offset := a.offset
	for axis, stride := range slices.Backward(a.strides) {
		offset += position % shape[axis] * stride
		position /= shape[axis]
	}
	return data[offset*width:][:width]
}

// A subject is an op that is easy to compute on bytes, and in which every input matters.
type subject struct {
	name  string
	op    *Op
	dtype tensor.DType
	exact func(output []byte, inputs [][]byte)
}

func (s subject) widths() []int {
	r := s.op.routines[s.dtype]
	return r.widths[:1+r.family.inputs]
}

func subtraction(dt tensor.DType) subject {
	return subject{"Sub-" + dt.String(), ops["Sub"], dt, func(output []byte, in [][]byte) {
		borrow := 0
		for i := range output {
			difference := int(in[0][i]) - int(in[1][i]) + borrow
			output[i], borrow = byte(difference), difference>>8
		}
	}}
}

func choice(dt tensor.DType) subject {
	return subject{"Where-" + dt.String(), ops["Where"], dt, func(output []byte, in [][]byte) {
		if copy(output, in[2]); in[0][0] != 0 {
			copy(output, in[1])
		}
	}}
}

// resizing casts between unsigned types.
func resizing(from, to tensor.DType) subject {
	return subject{fmt.Sprint("Cast-", from, "-", to), castTo[to], from, func(output []byte, in [][]byte) {
		clear(output)
		copy(output, in[0])
	}}
}

// verify runs s on random bytes, and compares all the output's memory, inside the view and out.
// The first of arrays is the output, and those that s has no use for are ignored.
func (s subject) verify(t *testing.T, d *gputest.Device, shape []int, arrays ...array) {
	t.Helper()
	widths := s.widths()
	arrays = slices.Clone(arrays[:len(widths)])
	data, memory := make([][]byte, len(widths)), make([]driver.Memory, len(widths))
	var m Map
	for k, a := range arrays {
		if a.isOutput && widths[k] == widths[0] {
			arrays[k], data[k], memory[k] = arrays[0], data[0], memory[0]
		} else {
			data[k] = randomBytes(a.size(shape)*widths[k], k)
			memory[k] = gputest.Upload(t, d, data[k])
		}
		switch r := (driver.Region{Memory: memory[k], Offset: arrays[k].offset, Strides: arrays[k].strides}); {
		case k == 0:
			m.Output(gpu.Operand{Region: r, Shape: shape})
		case a.byValue:
			m.Value(data[k])
		default:
			m.Input(gpu.Operand{Region: r, Shape: shape[:len(r.Strides)]})
		}
	}
	want, inputs := slices.Clone(data[0]), make([][]byte, len(widths)-1)
	for position := range m.nest.Len() {
		for i := range inputs {
			inputs[i] = arrays[i+1].at(data[i+1], widths[i+1], shape, position)
		}
		s.exact(arrays[0].at(want, widths[0], shape, position), inputs)
	}
	check.OK(t, m.Run(d.Queue, s.op, s.dtype, d.Arena(t)))
	if got := gputest.Download[byte](t, d, memory[0], len(want)); !bytes.Equal(got, want) {
		i := 0
		for got[i] == want[i] {
			i++
		}
		t.Fatalf("%s of shape %v over %+v: byte %d of the output is %#x, want %#x", s.name, shape, arrays, i, got[i], want[i])
	}
}

// randomBytes returns bytes of which a quarter are zero, so that they serve as conditions too.
func randomBytes(size, seed int) []byte {
	random := rand.New(rand.NewPCG(uint64(size), uint64(seed)))
	data := make([]byte, size)
	for i := range data {
		if bits := random.Uint32(); bits>>8&3 != 0 {
			data[i] = byte(bits)
		}
	}
	return data
}
