package qgemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// Model returns kernels with k's shapes whose microkernels are in Go, and whose other routines are those of a tier that has
// vectors. It shows what the microkernels compute, and lets tests pack and plan for a unit that the CPU lacks.
func (k Kernels) Model(tier isa.Tier) *Kernels {
	k.Tier = tier
	terms := k.Word / k.Code.Size()
	at := func(term, col int) int { return (term/terms*k.NR+col)*terms + term%terms }
	code := func(p unsafe.Pointer, i int) int32 {
		if k.Code == tensor.I16 {
			return int32(*(*int16)(unsafe.Add(p, 2*i)))
		}
		return int32(*(*int8)(unsafe.Add(p, i)))
	}
	start := func(factors unsafe.Pointer, col int) *int32 { return (*int32)(unsafe.Add(factors, 4*(k.NR+col))) }
	dot := func(a, b, factors unsafe.Pointer, col, lo, hi int) (sum int32) {
		mask := int32(-1)
		if k.Unsigned {
			sum, mask = *start(factors, col), 0xff
		}
		for term := lo; term < hi; term++ {
			sum += code(a, term) & mask * code(b, at(term, col))
		}
		return sum
	}
	k.exact = func(c, a, b, scales, factors, _ unsafe.Pointer, rows, depth, cRow, aRow, scaleStep int, add bool) {
		depth /= k.Code.Size()
		for n := range (rows + k.MR - 1) / k.MR * k.MR * k.NR {
			i, col := n/k.NR, n%k.NR
			row, out := unsafe.Add(a, i*aRow), unsafe.Add(c, i*cRow+4*col)
			if scales == nil {
				if !add {
					*(*int32)(out) = 0
				}
				*(*int32)(out) += dot(row, b, factors, col, 0, depth)
				continue
			}
			for g := 0; g*Group < depth; g++ {
				own := unsafe.Add(factors, g*k.FactorSize())
				sum := dot(row, b, own, col, g*Group, min((g+1)*Group, depth))
				*(*float32)(out) += float32(sum) * floats(own, k.NR)[col] * *(*float32)(unsafe.Add(scales, g*scaleStep+4*i))
			}
		}
	}
	k.scaled = k.exact
	k.starts = func(factors, b unsafe.Pointer, depth int) {
		for col := range k.NR {
			*start(factors, col) = 0
			for term := range depth {
				*start(factors, col) -= 128 * code(b, at(term, col))
			}
		}
	}
	k.interleave = func(dst, src unsafe.Pointer, rows, srcRow int) {
		for n := range rows * k.NR {
			term, col := n/k.NR, n%k.NR
			if value := *(*int8)(unsafe.Add(src, term*srcRow+col)); k.Code == tensor.I16 {
				*(*int16)(unsafe.Add(dst, 2*at(term, col))) = int16(value)
			} else {
				*(*int8)(unsafe.Add(dst, at(term, col))) = value
			}
		}
	}
	return &k
}
