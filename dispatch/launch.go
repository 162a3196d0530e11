package dispatch

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
)

// Launch queues a function of a program of one's own, in PTX or OpenCL C, on the kernel's stream.
// The program is compiled the first time, or found in the cache on disk.
//
// An argument is one of:
//   - an *Operand on the device, or the [Call.FaultFlag], passed as a pointer to the start of its buffer:
//     pass an operand's Offset too. A nil or empty one is a null pointer;
//   - an *Operand of rank 0 on the host, passed by value;
//   - a number of fixed size, such as an int32 or a float32, or an array or struct of them, passed by value.
func (c *Call) Launch(program driver.Source, function string, grid driver.Grid, args ...any) error {
	d := c.kernelStream().Device()
	f, err := d.Function(program, function)
	if err != nil {
		return err
	}
	packed := machine.NewArgs()
	defer packed.Free()
	for i, arg := range args {
		if err := addArgument(packed, arg); err != nil {
			return fmt.Errorf("launch %s: argument %d %w", function, i, err)
		}
	}
	launcher, ok := c.kernelStream().Driver().(driver.Launcher)
	if !ok {
		return fmt.Errorf("launch %s: the streams of %s launch nothing", function, d)
	}
	if err := launcher.Launch(f, grid, packed.List()); err != nil {
		return fmt.Errorf("launch %s on %s: %w", function, d, err)
	}
	return nil
}

// addArgument must not let arg escape, not even into an error, or callers would allocate every number that they pass.
func addArgument(packed *machine.Args, arg any) error {
	switch arg := arg.(type) {
	case *device.Buffer:
		packed.Pointer(arg.Driver())
		return nil
	case *Operand:
		return addOperand(packed, arg)
	}
	size := fixedSize(arg)
	if size == 0 {
		return errs.Argumentf("is a %v, want an *Operand or a value of fixed size such as an int32", reflect.TypeOf(arg))
	}
	// The second word of an interface points to its value, if that holds no pointer. Package reflect could only copy it to the heap.
	value := (*[2]unsafe.Pointer)(unsafe.Pointer(&arg))[1]
	packed.Value(unsafe.Slice((*byte)(value), size))
	return nil
}

func addOperand(packed *machine.Args, o *Operand) error {
	switch {
	case o == nil || o.Len() == 0:
		packed.Pointer(nil)
	case !o.OnHost():
		packed.Pointer(o.Buffer().Driver())
	case o.Rank() == 0:
		packed.Value(o.view().Bytes())
	default:
		return errs.Argumentf("is on the host and has shape %v, want rank 0 to pass it by value", slices.Clone(o.Shape()))
	}
	return nil
}

// fixedSize returns the bytes of a value that can be passed to a kernel, and 0 for any other.
func fixedSize(arg any) int {
	switch arg.(type) {
	case nil:
		return 0
	case bool, int8, uint8:
		return 1
	case int16, uint16:
		return 2
	case int32, uint32, float32:
		return 4
	case int64, uint64, float64:
		return 8
	}
	if t := reflect.TypeOf(arg); hasFixedSize(t) {
		return int(t.Size())
	}
	return 0
}

// hasFixedSize reports whether a type is made of numbers whose size is the same on every machine.
func hasFixedSize(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Bool, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64,
		reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return true
	case reflect.Array:
		return hasFixedSize(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !hasFixedSize(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return false
}
