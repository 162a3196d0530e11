package tensor

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// Values returns a row-major copy of t's elements, from any device or view. It waits for the work that writes them.
func Values[T Element](t *Tensor) ([]T, error) {
	if err := t.holds("Values", DTypeOf[T]()); err != nil {
		return nil, err
	}
	return read[T]("Values", t, t.Len())
}

// Item returns the element of a tensor that has exactly one.
func Item[T Element](t *Tensor) (item T, err error) {
	if err := t.holds("Item", DTypeOf[T]()); err != nil {
		return item, err
	}
	if t.Len() != 1 {
		return item, badArgument("Item", "shape %v has %d elements, want 1", t.Shape(), t.Len())
	}
	values, err := read[T]("Item", t, 1)
	if err != nil {
		return item, err
	}
	return values[0], nil
}

// Bytes is [Values] for any dtype, in the machine's byte order.
func (t *Tensor) Bytes() ([]byte, error) {
	if err := t.usable("Bytes"); err != nil {
		return nil, err
	}
	return read[byte]("Bytes", t, t.view().Size())
}

// Data returns the memory of a dense host tensor, with no copy, once queued work has finished with it.
// The slice stays valid for as long as the program holds it, even after t is released. If t lies in a mapped file,
// that means the file stays mapped until the process ends; [Values] has no such cost.
func Data[T Element](t *Tensor) ([]T, error) {
	if err := t.holds("Data", DTypeOf[T]()); err != nil {
		return nil, err
	}
	v := t.view()
	switch {
	case !v.Device.IsHost():
		return nil, badArgument("Data", "the tensor is on %s, want the host; use Values or To", v.Device)
	case !v.Dense:
		return nil, badArgument("Data", "the tensor is a strided view, want a dense one; use Values or ops.Copy")
	case v.Len == 0:
		return []T{}, nil
	}
	if err := v.Buffer.Expose(); err != nil {
		return nil, failed("Data", err)
	}
	return unsafe.Slice((*T)(v.Data), v.Len), nil
}

func (t *Tensor) holds(function string, dt DType) error {
	if err := t.usable(function); err != nil {
		return err
	}
	switch {
	case t.DType() == dt:
		return nil
	case PackedTypes.Has(t.DType()):
		return badArgument(function, "the tensor holds %v, not %v; ops.Cast gives its values as floats, and Bytes its storage", t.DType(), dt)
	case ComplexTypes.Has(t.DType()) || ComplexTypes.Has(dt):
		return badArgument(function, "the tensor holds %v, not %v", t.DType(), dt)
	}
	return badArgument(function, "the tensor holds %v, not %v; dtypes convert only by ops.Cast", t.DType(), dt)
}

// read copies t into a new slice of length elements, which is t's size in bytes.
func read[T any](function string, t *Tensor, length int) ([]T, error) {
	host := machine.Host()
	onHost := t.view().Like(host)
	values, err := hostmem.Make[T](length)
	if err != nil {
		return nil, failed(function, err)
	}
	if length > 0 {
		onHost.Attach(machine.WrapHost(unsafe.Pointer(&values[0]), onHost.Size()))
	}
	if err := view.ReadFor(function, &onHost, t.view()); err != nil {
		return nil, failed(function, err)
	}
	return values, nil
}
