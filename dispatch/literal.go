package dispatch

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A literal is a short host vector that belongs to the Call.
type literal struct {
	handle view.Handle
	values [view.MaxRank]int64
}

// A literalSet has a bit for each input that is a literal.
type literalSet uint32

const maxLiterals = 32

func (s literalSet) has(input int) bool { return uint(input) < maxLiterals && s&(1<<uint(input)) != 0 }

func (c *Call) addLiteral(values []int) {
	input := len(c.inputs)
	if len(values) > view.MaxRank || input >= maxLiterals || input == cap(c.inputs) || c.literals[input] == nil {
		c.addNewLiteral(values)
		return
	}
	l := c.literals[input]
	c.literalInputs |= 1 << uint(input)
	c.inputs = c.inputs[:input+1]
	c.inputs[input] = &l.handle
	v := l.handle.View()
	v.Shape[0], v.Len, v.DType, v.Width = len(values), len(values), uint8(tensor.I64), 8
	for i, value := range values {
		l.values[i] = int64(value)
	}
}

func (c *Call) addNewLiteral(values []int) {
	if len(values) > view.MaxRank || len(c.inputs) >= maxLiterals {
		wide := make([]int64, len(values))
		for i, value := range values {
			wide[i] = int64(value)
		}
		c.inputs = append(c.inputs, (*view.Handle)(tensor.Vector(wide)))
		return
	}
	l := new(literal)
	*l.handle.View() = *(*view.Handle)(tensor.Vector(l.values[:])).View()
	l.handle.Activate()
	c.literals[len(c.inputs)], c.inputs = l, slices.Grow(c.inputs, 1)
	c.addLiteral(values)
}

// narrowLiterals makes int32 of the literals whose type variable another input has bound to that.
// It follows the shape rule, which has more to say of a value that is out of range.
func (c *Call) narrowLiterals() error {
	for input := range c.inputs {
		if !c.literalInputs.has(input) || c.types[c.op.inputs[slot(c.op.inputs, input)].variable] != tensor.I32 {
			continue
		}
		l := c.literals[input]
		v := l.handle.View()
		for i, value := range l.values[:v.Len] {
			if value < math.MinInt32 || value > math.MaxInt32 {
				return c.badArgument("%s[%d] is %d, want an int32 as the other indices are", label(c.op.inputs, input), i, value)
			}
			(*[view.MaxRank]int32)(v.Data)[i] = int32(value)
		}
		v.DType, v.Width = uint8(tensor.I32), 4
	}
	return nil
}
