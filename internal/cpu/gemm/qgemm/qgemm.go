// Package qgemm multiplies by weights that are quantized or of another dtype, and multiplies int8, on the CPU.
//
// Weights are read in place, in one of three ways:
//   - dots.go: a few rows of activations are rounded to int8, and meet the weights' blocks as they are.
//   - panels.go: for more rows, cache-sized panels of weights are requantized, so that one integer microkernel serves every format.
//   - converted.go: weights are converted exactly, in cache-sized panels that package gemm multiplies, or for one row in registers.
//
// The way depends on the shapes and the values, and no result on the number of threads.
// The inner loops are in internal/simd/gemm/qgemm. Callers must defer hostmem.Catch.
package qgemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// An Engine is the instructions that products may use.
type Engine struct {
	tier    isa.Tier
	dotTier isa.Tier
	kernels *simd.Kernels // nil where there are none for narrow integers

	// With more rows than these, panels are faster than dots, as measured on Zen 4 and on a Xeon.
	dotRows int
}

// Units are those for int8.
var Units = []isa.Unit{isa.DotProd, isa.I8MM, isa.AVXVNNI, isa.AVX512VNNI, isa.AMXInt8}

// NewEngine returns the engine of a tier, and of one of its Units or NoUnit.
func NewEngine(tier isa.Tier, unit isa.Unit) *Engine {
	e := &Engine{tier: tier, dotTier: tier, kernels: simd.For(tier, unit), dotRows: 24}
	switch unit {
	case isa.NoUnit:
		e.dotTier = isa.AVX2
	case isa.AMXInt8:
		e.dotRows = 12
	}
	return e
}

// DotRows returns the most rows for which the engine may not use its microkernel.
func (e *Engine) DotRows() int { return e.dotRows }

// slabRows bounds the rows of A that are prepared at once. It is a variable for tests.
var slabRows = 1152

// Multiply computes p, whose Alpha is 1 and whose Beta is 0. Either A and B are int8 and C is int32, or A and C have one
// float dtype and B has any float or packed one. The strides of a packed B count blocks.
// With rounds, A and a B of blocks may be rounded to 8 bits.
func (e *Engine) Multiply(p *gemm.Product, rounds bool) {
	if p.M == 0 || p.N == 0 {
		return
	}
	j := jobs.Get().(*job)
	j.Engine, j.Product, j.dtype = e, *p, gemm.WorkingType(p.C.DType)
	if p.K == 0 || gemm.WorkingType(p.B.DType) == j.dtype { // no weight needs converting
		if p.K == 0 {
			j.A.DType, j.B.DType = p.C.DType, p.C.DType
		}
		gemm.Multiply(e.tier, &j.Product)
	} else {
		slab := numeric.CeilDiv(p.M, numeric.CeilDiv(p.M, slabRows))
		for i := 0; i < p.M; i += slab {
			j.M, j.A, j.C = min(slab, p.M-i), p.A.From(i, 0), p.C.From(i, 0)
			if p.Other != nil {
				j.Other = unsafe.Add(p.Other, i*p.C.Row*p.C.DType.Size())
			}
			if !j.multiplyIntegers(rounds) {
				j.multiplyConverted()
			}
		}
	}
	j.release()
}

// multiplyIntegers reports whether it computed the product. It declines activations that are not finite or are near
// the ends of float32's range, so that those give what they give with exact precision.
func (j *job) multiplyIntegers(rounds bool) bool {
	switch {
	case j.kernels == nil:
		return false
	case j.dtype == tensor.I32:
		const leastCols, leastTerms = 8, 16 // below these a panel is mostly padding
		return j.N >= leastCols && j.K >= leastTerms && j.multiplyPanels()
	case !rounds || j.dtype != tensor.F32 || !tensor.BlockTypes.Has(j.B.DType):
		return false
	}
	// A format whose dots take one row at a time unpacks its weights again for each.
	if most := simd.FormatOf(j.B.DType).DotRows(j.K); most > 1 && j.M <= j.dotRows || most == 1 && j.M <= j.dotRows/2 {
		return j.multiplyDots()
	}
	return j.multiplyPanels()
}
