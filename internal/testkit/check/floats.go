package check

import (
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// Float returns the element of a float dtype at an address.
func Float(dt tensor.DType, p unsafe.Pointer) float64 {
	switch dt {
	case tensor.F16:
		return float64((*tensor.Float16)(p).Float32())
	case tensor.BF16:
		return float64((*tensor.BFloat16)(p).Float32())
	case tensor.F32:
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

// SetFloat rounds a value to a float dtype, and stores it at an address.
func SetFloat(dt tensor.DType, p unsafe.Pointer, value float64) {
	switch dt {
	case tensor.F16:
		*(*tensor.Float16)(p) = tensor.NewFloat16(value)
	case tensor.BF16:
		*(*tensor.BFloat16)(p) = tensor.NewBFloat16(value)
	case tensor.F32:
		*(*float32)(p) = float32(value)
	default:
		*(*float64)(p) = value
	}
}
