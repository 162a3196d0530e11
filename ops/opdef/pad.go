package opdef

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// PadParams give the widths to add to each axis, and what goes there.
type PadParams struct {
	Before []int  `attr:"before"`
	After  []int  `attr:"after"`
	Mode   string `attr:"mode,optional"`  // "constant", "reflect" or "edge"
	Value  any    `attr:"value,optional"` // as the caller gave it; see Element

	element [2]uint64
	width   int
}

// Element returns the bytes of Value, converted to the input's dtype.
func (p *PadParams) Element() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&p.element)), p.width)
}

// Pad takes input.
var Pad = dispatch.Define(dispatch.Definition[PadParams]{
	Name: "Pad", Inputs: oneInput, Outputs: oneOutput, Types: anyType,
	Defaults: PadParams{Mode: "constant"},
	Check:    checkPad,
})

func checkPad(c *dispatch.Check, p *PadParams) error {
	var space dims
	shape := shapeOf(c.Input(0), &space)
	if err := onePerAxis("before", p.Before, len(shape)); err != nil {
		return err
	}
	if err := onePerAxis("after", p.After, len(shape)); err != nil {
		return err
	}
	if p.Mode != "constant" && p.Mode != "reflect" && p.Mode != "edge" {
		return fmt.Errorf("mode is %q, want constant, reflect or edge", p.Mode)
	}
	for axis, dim := range shape {
		if p.Before[axis] > math.MaxInt-dim-p.After[axis] {
			return errTooLong(axis)
		}
		shape[axis] += p.Before[axis] + p.After[axis]
		if dim == 0 && shape[axis] > 0 && p.Mode != "constant" {
			return fmt.Errorf("axis %d is empty, so mode %s has nothing to extend it with", axis, p.Mode)
		}
	}
	c.AddOutput(shape...)
	return p.convertValue(c.Input(0).DType())
}

// convertValue follows Cast.
func (p *PadParams) convertValue(dt tensor.DType) error {
	p.width = dt.Size()
	switch v := p.Value.(type) {
	case bool:
		if v {
			p.setFloat(dt, 1)
		}
	case int64:
		setInteger(p, dt, v)
	case uint64:
		setInteger(p, dt, v)
	case float64:
		p.setFloat(dt, v)
	case complex128:
		switch dt {
		case tensor.C64:
			*(*complex64)(unsafe.Pointer(&p.element)) = complex64(v)
		case tensor.C128:
			*(*complex128)(unsafe.Pointer(&p.element)) = v
		default:
			return fmt.Errorf("value is %v, want a real number for an input of %v", v, dt)
		}
	}
	return nil
}

func (p *PadParams) setFloat(dt tensor.DType, v float64) {
	if math.Float64bits(v) != 0 {
		converted, _ := tensor.ScalarOf(dt, v).Bytes() // a new host scalar can be read
		copy(p.Element(), converted)
	}
}

func setInteger[T int64 | uint64](p *PadParams, dt tensor.DType, v T) {
	switch {
	case tensor.IntTypes.Has(dt):
		p.element[0] = uint64(v) // little-endian, so the low bytes are the wrapped value
	case dt == tensor.F64 || dt == tensor.C128:
		p.setFloat(dt, float64(v))
	default:
		p.setFloat(dt, numeric.OddFloat(v))
	}
}
