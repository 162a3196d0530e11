// Package reduce holds the inner loops of the reductions: passes over a tile of lines, for every tier.
//
// The passes are generated from the table in internal/simd/gen/cmd/reduce/passes.go.
// fallback.go shows what each computes; the order in which floats are added differs by tier.
package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// A Tile is some lines of equal length, and all that a pass needs to know about them. A pass uses only the fields
// that its comment names or implies: x is an element of Src, it writes to Dst, and it totals into Totals.
// The generator knows this layout.
type Tile struct {
	Src, Dst      Block // the same, or sharing no element
	Lines, Length int   // at least 1
	Start         int   // the position of each line's first element
	Resume        int   // 1 to go on from what Totals hold, or 0; only for passes that run across
	Ahead         int   // the bytes from each element of Src to memory that is worth prefetching

	Totals      [2]unsafe.Pointer // arrays with a value for each line
	Given       [3]unsafe.Pointer // likewise
	Scale, Bias unsafe.Pointer    // arrays with a value for each position

	Count, Epsilon Scalar
}

// A Block says where a tile's elements are: element j of line i is i*Line + j*Step bytes from Data.
// A pass can read the gaps between lines, but does not use what it finds. One that runs along needs Step to be an element's size,
// and one that runs across needs Line to be.
type Block struct {
	Data       unsafe.Pointer
	Line, Step int
}

// A Scalar is a number in both precisions.
type Scalar struct {
	double float64
	single float32
}

// ScalarOf returns value as a Scalar.
func ScalarOf(value float64) Scalar { return Scalar{value, float32(value)} }

// A Pass has routines for some dtypes. For a half type, only Src, Dst and the weights hold that, and all else is
// float32. The generic tier has no routines for those, so its callers cast them.
type Pass [tensor.F64 + 1]struct{ along, across *tiers }

// tiers holds functions of a *Tile.
type tiers = [isa.Count]func(tile unsafe.Pointer)

// Run applies p to a tile. Assembly cannot be preempted, so callers keep tiles modest.
func (p *Pass) Run(tier isa.Tier, dt tensor.DType, across bool, t *Tile) {
	routines := p[dt].along
	if across {
		routines = p[dt].across
	}
	if routines[tier] == nil {
		tier = isa.Generic
	}
	routines[tier](unsafe.Pointer(t))
}

// MaxTerms is the most terms that should go to one accumulator. Across, a line has one.
const MaxTerms = 256

// MaxLength returns the longest line of elements of some size that a pass can run along within MaxTerms.
func MaxLength(tier isa.Tier, size int) int {
	termBytes := [isa.Count]int{isa.Generic: size, isa.NEON: 4 * 16, isa.AVX2: 4 * 32, isa.AVX512: 4 * 64}
	return MaxTerms * termBytes[tier] / size
}

// A FiniteCheck tests arrays for infinities and NaN. It holds the arguments of assembly, which would escape from a stack.
type FiniteCheck struct {
	tile Tile
	sum  Scalar
}

// Passes reports whether n > 0 elements of float32 or float64 have a finite sum, which proves that each is finite.
func (c *FiniteCheck) Passes(tier isa.Tier, dt tensor.DType, data unsafe.Pointer, n int) bool {
	t := &c.tile
	c.sum, t.Totals[0] = Scalar{}, unsafe.Pointer(&c.sum.double)
	if dt == tensor.F32 {
		t.Totals[0] = unsafe.Pointer(&c.sum.single)
	}
	t.Src, t.Lines, t.Length = Block{Data: data, Step: dt.Size()}, 1, n
	Sum.Run(tier, dt, false, t)
	return numeric.IsFinite(c.sum.double + float64(c.sum.single))
}
