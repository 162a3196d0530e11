package gemm

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
)

// packLimit is the most elements of a factor that are packed at once. Tests lower it.
var packLimit = 32 << 20

const (
	vectorHalves = gpu.VectorBytes / halfBytes
	packGrain    = 64 // a block of a factor has a multiple of this many lines
)

// packable reports whether the factors are aligned, or short enough to be packed in blocks.
func (p *Product) packable() bool {
	return numeric.RoundUp(p.K, vectorHalves) <= packLimit/packGrain || p.Aligned(A) && p.Aligned(B)
}

// packedSize returns the elements that a factor takes when packed, and 0 if it needs no packing.
func (p *Product) packedSize(factor int) int {
	if p.Aligned(factor) {
		return 0
	}
	lines, steps := p.Size(factor)
	size := numeric.RoundUp(lines, vectorHalves) * numeric.RoundUp(steps, vectorHalves)
	for axis, dim := range p.Batch.Shape[:p.Batch.Rank] {
		if p.Batch.Strides[factor][axis] != 0 {
			size *= dim
		}
	}
	return size
}

// A packer gives tensor cores aligned copies of the factors that need them.
type packer struct {
	Engine
	scratch [3]driver.Memory // by factor
}

func (e Engine) packAndMultiply(p *Product) (err error) {
	pk := packer{Engine: e}
	for factor := A; factor <= B; factor++ {
		if size := p.packedSize(factor); size > 0 {
			if pk.scratch[factor], err = e.Scratch.Alloc(min(size, packLimit) * halfBytes); err != nil {
				return err
			}
		}
	}
	return pk.multiply(*p, A)
}

// multiply packs the given factor and any later one. It halves the product until each fits its scratch memory.
func (pk *packer) multiply(p Product, factor int) error {
	if factor > B {
		return pk.tensor(&p)
	}
	size := p.packedSize(factor)
	if size > packLimit {
		rest := p.halve(factor)
		if err := pk.multiply(p, factor); err != nil {
			return err
		}
		return pk.multiply(rest, factor)
	}
	if size > 0 {
		if err := pk.pack(&p, factor); err != nil {
			return err
		}
	}
	return pk.multiply(p, factor+1)
}

// pack replaces a factor with a copy in the same order, whose runs are padded to whole vectors.
func (pk *packer) pack(p *Product, factor int) error {
	lines, steps := p.Size(factor)
	old, rank := p.Matrices[factor], p.Batch.Rank
	packed := Matrix{pk.scratch[factor], numeric.RoundUp(steps, vectorHalves), 1}
	if p.Across(factor) {
		packed.Line, packed.Step = 1, numeric.RoundUp(lines, vectorHalves)
	}
	var shape, from, to [loop.MaxRank]int
	shape[rank], from[rank], to[rank] = lines, old.Line, packed.Line
	shape[rank+1], from[rank+1], to[rank+1] = steps, old.Step, packed.Step
	size := numeric.RoundUp(lines, vectorHalves) * numeric.RoundUp(steps, vectorHalves)
	for axis := rank - 1; axis >= 0; axis-- {
		if shape[axis], from[axis] = 1, p.Batch.Strides[factor][axis]; from[axis] != 0 {
			shape[axis], to[axis] = p.Batch.Shape[axis], size
			size *= shape[axis]
		}
	}
	src := driver.Region{Memory: old.Memory, Offset: p.Batch.Offsets[factor], Strides: from[:rank+2]}
	p.Matrices[factor], p.Batch.Offsets[factor] = packed, 0
	copy(p.Batch.Strides[factor][:], to[:rank])
	return movement.Copy(pk.Queue, halfBytes, shape[:rank+2], driver.Region{Memory: packed.Memory, Strides: to[:rank+2]}, src)
}
