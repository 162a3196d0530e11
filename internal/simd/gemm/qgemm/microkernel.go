package qgemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

const (
	// Group is the most terms that share a scale.
	Group = 256
	// DepthUnit divides the terms of every tile.
	DepthUnit = 64
)

// Kernels multiply rows of integer codes by panels of them. A panel has NR columns, and a word of each before the next word of any.
//
// Each Group of a panel has factors: a float32 scale for each column, and then an int32 that its sums start from.
type Kernels struct {
	Tier     isa.Tier
	MR, NR   int
	Code     tensor.DType // int8 or int16
	Word     int          // in bytes
	Unsigned bool         // whether the codes of the rows are 128 too high

	quantize      [3]*[isa.Count]quantizeRoutine // for groups of 64, 128 and 256
	scaled, exact microkernel
	interleave    func(dst, src unsafe.Pointer, rows, srcRow int)
	starts        func(factors, b unsafe.Pointer, depth int)
}

// For returns the kernels of a built unit for int8. With NoUnit it returns AVX2's, or nil for a tier without AVX2.
func For(tier isa.Tier, unit isa.Unit) *Kernels {
	if unit == isa.NoUnit && tier < isa.AVX2 {
		return nil
	}
	return &units[unit]
}

// FactorSize returns the bytes in a group's factors.
func (k *Kernels) FactorSize() int { return 8 * k.NR }

// Padded returns the length to which n floats are filled up with zeros for Quantize. The last group may be of 64 or 128.
func Padded(n int) int {
	if n = numeric.RoundUp(n, DepthUnit); n%Group == 3*DepthUnit {
		n += DepthUnit
	}
	return n
}

// Quantize turns a Padded row of float32 into codes, with a scale for each group. forRows is false for a column.
//
// Before it rounds to int8, it applies an orthogonal Hadamard transform to the elements of a group that are 16 apart.
// That leaves dot products as they are, and spreads outliers, so that one scale serves 256 values as well as it would 32.
func (k *Kernels) Quantize(codes, scales, src, scratch unsafe.Pointer, n, scaleStep int, forRows bool) {
	offset, whole := 0, n/Group
	if forRows && k.Unsigned {
		offset = 128
	}
	k.quantize[2][k.Tier](codes, scales, nil, src, scratch, whole, scaleStep, offset)
	if done := whole * Group; done < n {
		k.quantize[(n-done)/128][k.Tier](unsafe.Add(codes, done*k.Code.Size()), unsafe.Add(scales, whole*scaleStep), nil,
			unsafe.Add(src, 4*done), scratch, 1, 0, offset)
	}
}

// Interleave fills a panel from rows of NR int8s, a whole number of words deep.
func (k *Kernels) Interleave(panel, src unsafe.Pointer, rows, srcRow int) {
	k.interleave(panel, src, rows, srcRow)
}

// SetStarts completes the factors of some terms of a panel.
func (k *Kernels) SetStarts(factors, panel unsafe.Pointer, terms int) {
	if k.Unsigned {
		k.starts(factors, panel, terms)
	}
}

// A Tile is the product of some rows of A and a panel. Its rows are rounded up to a multiple of MR.
type Tile struct {
	Rows, Depth    int
	C, A           unsafe.Pointer
	CRow, ARow     int
	Panel, Factors unsafe.Pointer

	// Scales has a float32 for each row, and those of each further group are ScaleStep on. C then is float32, and is added to.
	// Without Scales the panel is one group of any depth, and C is int32.
	Scales    unsafe.Pointer
	ScaleStep int
	Add       bool // to an int32 C
}

// tileConfiguration makes each of AMX's eight tiles 16 rows of 64 bytes.
var tileConfiguration = func() (c [64]byte) {
	c[0] = 1
	for t := range 8 {
		c[16+2*t], c[48+t] = 64, 16
	}
	return c
}()

// Multiply computes a tile.
func (k *Kernels) Multiply(t *Tile, scratch unsafe.Pointer) {
	routine := k.exact
	if t.Scales != nil {
		routine = k.scaled
	}
	*(*[64]byte)(scratch) = tileConfiguration
	routine(t.C, t.A, t.Panel, t.Scales, t.Factors, scratch, t.Rows, t.Depth*k.Code.Size(), t.CRow, t.ARow, t.ScaleStep, t.Add)
}
