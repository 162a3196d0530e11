package tensor

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/view"
)

// describe returns a dense view with no storage.
func describe(function string, d *device.Device, dt DType, shape []int) (view.View, error) {
	v := view.View{Device: (*machine.Device)(d), DType: uint8(dt), Width: dt.Size()}
	switch {
	case d.Stream() == nil:
		return v, badArgument(function, "the device is nil")
	case v.Width == 0:
		return v, badArgument(function, "the dtype is %v, want one of %v", dt, validTypes)
	}
	if err := v.SetDense(shape); err != nil {
		return v, failed(function, err)
	}
	return v, nil
}

// wrap returns a tensor over a user's memory.
func wrap(v *view.View, data unsafe.Pointer) *Tensor {
	if v.Len > 0 {
		v.Attach(machine.WrapHost(data, v.Size()))
	}
	return (*Tensor)(view.NewHandle(v))
}

// FromSlice returns a host tensor that shares data, which is in row-major order. With no shape it has rank 0.
func FromSlice[T Element](data []T, shape ...int) (*Tensor, error) {
	v, err := describe("FromSlice", device.Host(), DTypeOf[T](), shape)
	if err != nil {
		return nil, err
	}
	if v.Len != len(data) {
		return nil, badArgument("FromSlice", "the data has %d elements, want %d for shape %v", len(data), v.Len, view.Printable(shape))
	}
	return wrap(&v, unsafe.Pointer(unsafe.SliceData(data))), nil
}

// FromBytes is [FromSlice] for elements in the machine's byte order. A bool is the byte 0 or 1,
// and a block dtype has its blocks as in a GGUF file.
// It shares data, unless data is not aligned for dt: then it copies.
func FromBytes(dt DType, data []byte, shape ...int) (*Tensor, error) {
	v, err := describe("FromBytes", device.Host(), dt, shape)
	if err != nil {
		return nil, err
	}
	if v.Size() != len(data) {
		return nil, badArgument("FromBytes", "the data has %d bytes, want %d for %v%v", len(data), v.Size(), dt, view.Printable(shape))
	}
	if dt == Bool {
		if i := slices.IndexFunc(data, func(b byte) bool { return b > 1 }); i >= 0 {
			return nil, badArgument("FromBytes", "byte %d is %d, want 0 or 1 for a bool", i, data[i])
		}
	}
	start := unsafe.Pointer(unsafe.SliceData(data))
	if uintptr(start)%uintptr(dt.alignment()) == 0 {
		return wrap(&v, start), nil
	}
	if err := v.Alloc(machine.Host().Stream()); err != nil {
		return nil, failed("FromBytes", err)
	}
	copy(v.Bytes(), data)
	return (*Tensor)(view.NewHandle(&v)), nil
}

// Vector returns a host tensor of rank 1 that shares data.
func Vector[T Element](data []T) *Tensor {
	t, _ := FromSlice(data, len(data)) // a slice's length is a valid shape
	return t
}

// Scalar returns a host tensor of rank 0. Ops take one beside inputs on any device, with no transfer.
func Scalar[T Element](v T) *Tensor {
	t, _ := FromSlice([]T{v}) // one element fits rank 0
	return t
}

// ScalarOf is [Scalar] for a dtype chosen at run time. It converts v as ops.Cast does.
// If dt is packed or not valid it returns nil, which every op refuses.
func ScalarOf(dt DType, v float64) *Tensor {
	switch dt {
	case Bool:
		return Scalar(v != 0)
	case I8:
		return Scalar(numeric.Saturate[int8](v))
	case I16:
		return Scalar(numeric.Saturate[int16](v))
	case I32:
		return Scalar(numeric.Saturate[int32](v))
	case I64:
		return Scalar(numeric.Saturate[int64](v))
	case U8:
		return Scalar(numeric.Saturate[uint8](v))
	case U16:
		return Scalar(numeric.Saturate[uint16](v))
	case U32:
		return Scalar(numeric.Saturate[uint32](v))
	case U64:
		return Scalar(numeric.Saturate[uint64](v))
	case F16:
		return Scalar(NewFloat16(v))
	case BF16:
		return Scalar(NewBFloat16(v))
	case F32:
		return Scalar(float32(v))
	case F64:
		return Scalar(v)
	case C64:
		return Scalar(complex(float32(v), 0))
	case C128:
		return Scalar(complex(v, 0))
	}
	return nil
}

// Zeros returns a host tensor of zeros. With no shape it has rank 0.
func Zeros(dt DType, shape ...int) (*Tensor, error) { return zeros("Zeros", device.Host(), dt, shape) }

// ZerosOn is [Zeros] on a device.
func ZerosOn(d *device.Device, dt DType, shape ...int) (*Tensor, error) {
	return zeros("ZerosOn", d, dt, shape)
}

func zeros(function string, d *device.Device, dt DType, shape []int) (*Tensor, error) {
	v, err := describe(function, d, dt, shape)
	if err != nil {
		return nil, err
	}
	h, s := view.NewHandle(&v), v.Device.Stream()
	if err = h.View().Alloc(s); err == nil {
		err = view.Zero(s, h.View())
	}
	if err != nil {
		h.Release()
		return nil, failed(function, err)
	}
	return (*Tensor)(h), nil
}

// Spec returns a tensor with no storage, for asking ops.Explain about a call. Views of it can be taken.
func Spec(d *device.Device, dt DType, shape ...int) (*Tensor, error) {
	v, err := describe("Spec", d, dt, shape)
	if err != nil {
		return nil, err
	}
	return (*Tensor)(view.NewSpec(&v)), nil
}
