package reduce_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A layout is a set of ways in which a view differs from a dense array.
type layout int

const (
	shifted    layout = 1 << iota // starts one element into its memory
	padded                        // has gaps between the indices of each axis but the last
	stepped                       // has gaps along the last axis
	flipped                       // runs backwards along every axis
	transposed                    // has its first axis innermost
	repeated                      // has stride 0 along its first axis, if it is a source

	dense layout = 0
)

var oddLayouts = []layout{shifted, padded, stepped, flipped, transposed, repeated, padded | flipped | transposed}

// place returns the region of a view, and the number of elements in its memory, which it ends with.
func (l layout) place(shape []int) (r driver.Region, size int) {
	r.Strides, size = make([]int, len(shape)), 1
	stride := 1
	if l&stepped != 0 {
		stride = 2
	}
	for i := range shape {
		axis := len(shape) - 1 - i
		if l&transposed != 0 {
			axis = i
		}
		if axis == 0 && l&repeated != 0 {
			continue
		}
		reach := max(shape[axis]-1, 0) * stride
		r.Strides[axis], size = stride, size+reach
		if l&flipped != 0 {
			r.Strides[axis], r.Offset = -stride, r.Offset+reach
		}
		if stride *= shape[axis]; l&padded != 0 {
			stride += 3
		}
	}
	if l&shifted != 0 {
		r.Offset, size = r.Offset+1, size+1
	}
	return r, size
}

// eachElement calls visit with the bytes of each element of a, in row-major order.
func eachElement(a gpu.Operand, memory []byte, visit func(element []byte)) {
	width := a.DType.Size()
	var walk func(axis, at int)
	walk = func(axis, at int) {
		if axis == len(a.Shape) {
			visit(memory[at*width:][:width])
			return
		}
		for i := range a.Shape[axis] {
			walk(axis+1, at+i*a.Strides[axis])
		}
	}
	walk(0, a.Offset)
}

// poison fills the gaps of every view. It makes floats NaN and integers large.
const poison = 0x7f

func poisoned(dt tensor.DType, size int) []byte {
	element := append(bytes.Repeat([]byte{0xff}, dt.Size()-1), poison)
	return bytes.Repeat(element, size)
}

// An operand is a view on the device.
type operand struct {
	gpu.Operand
	size int // of its memory, in elements
}

// upload lays x out on the device, and returns what the view then holds, which differs where it repeats.
func upload(t *testing.T, d *gputest.Device, x *tensor.Tensor, l layout) (operand, *tensor.Tensor) {
	o := operand{Operand: gpu.Operand{Shape: x.Shape(), DType: x.DType()}}
	o.Region, o.size = l.place(o.Shape)
	memory, data := poisoned(o.DType, o.size), check.Must(x.Bytes())
	eachElement(o.Operand, memory, func(element []byte) { data = data[copy(element, data):] })
	o.Memory = gputest.Upload(t, d, memory)
	return o, o.collect(memory)
}

func newOutput(t *testing.T, d *gputest.Device, like *tensor.Tensor, l layout) operand {
	o := operand{Operand: gpu.Operand{Shape: like.Shape(), DType: like.DType()}}
	o.Region, o.size = (l &^ repeated).place(o.Shape)
	o.Memory = gputest.Upload(t, d, poisoned(o.DType, o.size))
	return o
}

func (o operand) collect(memory []byte) *tensor.Tensor {
	data := make([]byte, 0, len(memory))
	eachElement(o.Operand, memory, func(element []byte) { data = append(data, element...) })
	return check.Must(tensor.FromBytes(o.DType, data, o.Shape...))
}

// download returns what o holds, and whether the gaps in it are untouched.
func (o operand) download(t *testing.T, d *gputest.Device) (x *tensor.Tensor, clean bool) {
	memory := gputest.Download[byte](t, d, o.Memory, o.size*o.DType.Size())
	x, blank := o.collect(memory), poisoned(o.DType, 1)
	eachElement(o.Operand, memory, func(element []byte) { copy(element, blank) })
	return x, slices.Equal(memory, poisoned(o.DType, o.size))
}
