package gpu

import (
	"math/bits"

	"github.com/tenon/tenon/internal/core/loop"
)

// A Divisor lets a kernel divide by multiplying. It mirrors the struct in include/index.h.
type Divisor struct {
	value, magic, shift uint32
}

// NewDivisor prepares division by d, where 0 < d < 2³¹.
func NewDivisor(d int) Divisor {
	shift := bits.Len32(uint32(d - 1))
	// The multiplier 2^(32+shift)/d, rounded up, has 33 bits. The kernel adds the top one itself.
	magic := uint64(1)
	if excess := uint64(1)<<shift - uint64(d); excess != 0 {
		magic += excess << 32 / uint64(d)
	}
	return Divisor{value: uint32(d), magic: uint32(magic), shift: uint32(shift)}
}

// Value returns the number that d divides by.
func (d Divisor) Value() int { return int(d.value) }

// Axes is a shape in which a kernel locates positions. It mirrors the struct in include/index.h.
type Axes struct {
	rank uint32
	size [loop.MaxRank]Divisor // innermost first
}

// Set makes a the given row-major shape, which may have no axes.
func (a *Axes) Set(shape []int) {
	a.rank = uint32(len(shape))
	a.size[0] = NewDivisor(1)
	for axis, dim := range shape {
		a.size[len(shape)-1-axis] = NewDivisor(dim)
	}
}

// Strides are one operand's steps along some [Axes], innermost first.
type Strides [loop.MaxRank]int32

// Set makes s the given strides, which list the outermost axis first.
func (s *Strides) Set(strides []int) {
	for axis, stride := range strides {
		s[len(strides)-1-axis] = int32(stride)
	}
}
