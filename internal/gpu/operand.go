package gpu

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// VectorBytes is the size and alignment of the widest access that a work-item makes.
const VectorBytes = 16

// An Operand is any view of an array on the device. Its memory is nil if it is empty or omitted.
// Its shape and strides belong to the caller, and must not be changed in place.
type Operand struct {
	driver.Region
	Shape []int
	DType tensor.DType
}

// Len returns the number of elements.
func (o *Operand) Len() int { return o.LenFrom(0) }

// LenFrom returns the number of elements in the axes from the given one on.
func (o *Operand) LenFrom(axis int) int { return numeric.Product(o.Shape[axis:]) }

// Narrow returns the view of count indices of an axis, from first on.
func (o *Operand) Narrow(axis, first, count int) Operand {
	part := *o
	part.Offset += first * o.Strides[axis]
	part.Shape = slices.Clone(o.Shape)
	part.Shape[axis] = count
	return part
}

// Misalignment returns how far the first element lies past a multiple of [VectorBytes].
func (o *Operand) Misalignment() int { return Misalignment(o.Memory, o.Offset*o.DType.Size()) }

// Misalignment returns how far byte number offset of m lies past a multiple of [VectorBytes].
func Misalignment(m driver.Memory, offset int) int {
	if wrapped, ok := m.(driver.Addressed); ok {
		_, address := wrapped.Address()
		offset += int(address % VectorBytes)
	}
	return offset & (VectorBytes - 1)
}
