package dispatch

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// An Operand is an input, an output or scratch memory of a call. The element at index i is number
//
//	Offset() + i[0]*Strides()[0] + i[1]*Strides()[1] + …
//
// of Buffer(), counted in elements. Even a dense operand can have an offset.
// For a block dtype, the offset, the strides and the last index count blocks, and the last stride is 1.
// The slices that its methods return are not copies, and must not be changed.
type Operand struct{ handle view.Handle }

func asOperand(h *view.Handle) *Operand { return (*Operand)(unsafe.Pointer(h)) }

func (o *Operand) view() *view.View { return o.handle.View() }

// DType returns the type of the elements.
func (o *Operand) DType() tensor.DType { return tensor.DType(o.view().DType) }

// Rank returns the number of axes.
func (o *Operand) Rank() int { return o.view().Rank }

// Shape returns the dimensions.
func (o *Operand) Shape() []int { return o.view().Dims() }

// Strides returns the steps between neighbours on each axis, in elements or blocks.
// They can be negative, and in an input 0. On an axis of length 1 the stride means nothing.
func (o *Operand) Strides() []int { return o.view().Steps() }

// Len returns the number of elements.
func (o *Operand) Len() int { return o.view().Len }

// Dense reports whether the elements lie in row-major order with no gaps.
func (o *Operand) Dense() bool { return o.view().Dense }

// OnHost reports whether the elements are in host memory.
func (o *Operand) OnHost() bool { return o.view().Device == host }

// Buffer returns the memory that holds the elements. It can be nil if there are none.
func (o *Operand) Buffer() *device.Buffer { return (*device.Buffer)(o.view().Buffer) }

// Offset returns the place in Buffer() of the element at index 0, in elements or blocks.
func (o *Operand) Offset() int { return o.view().Offset }

// Pointer returns the address of a host operand's element at index 0. [Data] and [Span] are safer.
func (o *Operand) Pointer() unsafe.Pointer { return o.view().Data }

// Int returns the i'th value of a host operand that holds int32 or int64 and has rank 0 or 1.
// Where int is narrower than the value, it saturates.
func (o *Operand) Int(i int) int {
	v := o.view()
	if uint(i) >= uint(v.Len) {
		panic("dispatch: Operand.Int is out of range")
	}
	at := unsafe.Add(v.Data, i*v.Strides[0]*v.Width)
	if v.Width == 4 {
		return int(*(*int32)(at))
	}
	return int(min(max(*(*int64)(at), math.MinInt), math.MaxInt))
}

// Data returns the elements or blocks of a dense host operand, as any T of their size.
// It panics for any other operand.
func Data[T any](o *Operand) []T {
	if !o.Dense() {
		panic("dispatch: Data of a strided operand; use Span, or leave Kernel.Strided false")
	}
	data, _ := Span[T](o)
	return data
}

// Span is [Data] for any host operand. It returns the memory from the lowest element to the highest,
// and the place in it of the element at index 0.
func Span[T any](o *Operand) (data []T, origin int) {
	v := o.view()
	switch {
	case v.Device != host:
		panic("dispatch: the operand is not on the host; name it in Kernel.HostMemory")
	case int(unsafe.Sizeof(data[0])) != v.Width:
		panic(fmt.Sprintf("dispatch: %T does not fit an operand of %v", data, o.DType()))
	case v.Len == 0:
		return nil, 0
	}
	low, high := v.Span()
	return unsafe.Slice((*T)(unsafe.Add(v.Data, low*v.Width)), high-low+1), -low
}
