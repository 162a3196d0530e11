package dispatch

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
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
	packed := make([]driver.Arg, len(args))
	for i, arg := range args {
		if packed[i], err = packArgument(arg); err != nil {
			return fmt.Errorf("launch %s: argument %d %w", function, i, err)
		}
	}
	launcher, ok := c.kernelStream().Driver().(driver.Launcher)
	if !ok {
		return fmt.Errorf("launch %s: the streams of %s launch nothing", function, d)
	}
	if err := launcher.Launch(f, grid, packed); err != nil {
		return fmt.Errorf("launch %s on %s: %w", function, d, err)
	}
	return nil
}

func packArgument(arg any) (driver.Arg, error) {
	switch arg := arg.(type) {
	case *device.Buffer:
		return driver.Arg{Memory: arg.Driver()}, nil
	case *Operand:
		switch {
		case arg == nil || arg.Len() == 0:
			return driver.Arg{}, nil
		case !arg.OnHost():
			return driver.Arg{Memory: arg.Buffer().Driver()}, nil
		case arg.Rank() == 0:
			return driver.Arg{Value: arg.view().Bytes()}, nil
		}
		return driver.Arg{}, errs.Argumentf("is on the host and has shape %v, want rank 0 to pass it by value", arg.Shape())
	}
	t := reflect.TypeOf(arg)
	if t == nil || t.Size() == 0 || !hasFixedSize(t) {
		return driver.Arg{}, errs.Argumentf("is a %T, want an *Operand or a value of fixed size such as an int32", arg)
	}
	value := reflect.New(t)
	value.Elem().Set(reflect.ValueOf(arg))
	return driver.Arg{Value: unsafe.Slice((*byte)(value.UnsafePointer()), t.Size())}, nil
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
		for field := range t.Fields() {
			if !hasFixedSize(field.Type) {
				return false
			}
		}
		return true
	}
	return false
}
