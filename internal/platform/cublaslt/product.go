package cublaslt

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/platform/cuda"
)

// Library is cuBLASLt as a [gemm.Library].
type Library struct{}

var (
	errBatch     = errors.New("the batch has no single stride")
	errStrides   = errors.New("an operand has neither dense rows nor dense columns")
	errBias      = errors.New("the bias, or the rows that it is added to, are not dense")
	errRounds    = errors.New("it may round halves before it adds their bias, unless all are in whole vectors")
	errOldRounds = errors.New("before version 13 it may round halves before it adds their bias")

	errLong = errors.New("it may give one accumulator all the terms of a long sum")

	errSmall     = errors.New("the product is too small to repay the library's overhead")
	errSkinny    = errors.New("a skinny product runs at memory speed without it")
	errSmallEach = errors.New("a batch of small products runs as fast without it")
	errUnaligned = errors.New("it is slow on unaligned halves")
	errShallow   = errors.New("a shallow product gains more from fusing its activation")
)

var eager atomic.Bool

// Eager makes the library take all that it can, however slowly, until restore is called. Tests reach it so with small
// products. The error says why the library is not there.
func Eager() (restore func(), err error) {
	old := eager.Swap(true)
	return func() { eager.Store(old) }, load()
}

// Accepts implements [gemm.Library]. It loads the library only for a product that would use it.
func (Library) Accepts(p gemm.Product) error {
	if err := worthwhile(&p); err != nil && !eager.Load() {
		return err
	}
	if _, err := problemOf(&p); err != nil {
		return err
	}
	if err := load(); err != nil {
		return err
	}
	return suitsVersion(&p, major)
}

// suitsVersion keeps a layer of halves from version 12, some of whose tensor-core kernels round twice.
func suitsVersion(p *gemm.Product, major uintptr) error {
	if major < 13 && p.HasBias && gemm.HalfTypes.Has(p.DType) {
		return errOldRounds
	}
	return nil
}

// worthwhile says why Tenon's own kernels are at least as fast. Its limits suit an H100.
func worthwhile(p *gemm.Product) error {
	halves := gemm.HalfTypes.Has(p.DType)
	leastWork, skinny, narrow := float64(1<<24), 4, min(p.M, p.N)
	if halves {
		leastWork, skinny, narrow = 1<<27, 1, max(narrow, 64) // a few rows cost as much as a whole tile
	}
	switch {
	case float64(p.Batch.Len())*float64(narrow)*float64(max(p.M, p.N))*float64(p.K) < leastWork, p.IsSmallLayer():
		return errSmall
	case min(p.M, p.N) <= skinny:
		return errSkinny
	case max(p.M, p.N, p.K) <= 16, halves && max(p.M, p.N, p.K) <= 64:
		return errSmallEach
	case !halves:
		return nil
	case !aligned(p):
		return errUnaligned
	case p.Activation == gpu.ReLU && p.K <= 512, p.Activation != gpu.NoActivation && p.K <= 128:
		return errShallow
	}
	return nil
}

func aligned(p *gemm.Product) bool {
	return p.Aligned(gemm.A) && p.Aligned(gemm.B) && p.Aligned(gemm.Out)
}

// inWholeVectors reports whether a layer suits the library's tensor-core kernels, which alone fuse the bias.
func inWholeVectors(p *gemm.Product) bool {
	width := p.DType.Size()
	return aligned(p) && gpu.Misalignment(p.Bias.Memory, p.BiasOrigin*width) == 0 && p.M > 1 && (p.N|p.K)*width%gpu.VectorBytes == 0
}

// order has the operands of a product that cuBLASLt calls A, B and D. Being column-major, it computes Outᵀ = B·Aᵀ.
var order = [3]int{gemm.B, gemm.A, gemm.Out}

// problemOf leaves out the device and the alignments. It may transpose p.
func problemOf(p *gemm.Product) (problem, error) {
	if p.K == 0 {
		return problem{}, errSmall
	}
	if p.K > gpu.TileAccumLength(p.DType.Size()) {
		return problem{}, errLong
	}
	if p.HasBias && (p.Bias.Step != 1 || p.Across(gemm.Out)) {
		return problem{}, errBias
	}
	if p.HasBias && gemm.HalfTypes.Has(p.DType) && !inWholeVectors(p) {
		return problem{}, errRounds
	}
	if p.Across(gemm.Out) {
		p.Transpose()
	}
	pr := problem{dtype: p.DType, batch: p.Batch.Len(), transposed: [2]bool{!p.Across(gemm.B), p.Across(gemm.A)}}
	for i, operand := range order {
		l := &pr.layouts[i]
		if l.columns, l.rows = p.Size(operand); p.Across(operand) {
			l.columns, l.rows = l.rows, l.columns
		}
		var dense bool
		if l.pitch, dense = p.Pitch(operand); !dense || l.pitch < l.rows || l.pitch > math.MaxInt32 {
			return problem{}, errStrides
		}
		if pr.batch > 1 {
			l.batchStride = p.Batch.Strides[operand][0]
		}
		if p.Batch.Rank > 1 || l.batchStride < 0 {
			return problem{}, errBatch
		}
	}
	return pr, nil
}

// Multiply implements [gemm.Library].
func (Library) Multiply(d driver.Device, s driver.Stream, scratch gpu.Arena, p gemm.Product) (done bool, err error) {
	pr, err := problemOf(&p)
	if err != nil || load() != nil {
		return false, nil
	}
	origin := func(operand int) uintptr {
		return pointer(p.Matrices[operand].Memory, p.Batch.Offsets[operand]*p.DType.Size())
	}
	at := addresses{a: origin(order[0]), b: origin(order[1]), d: origin(order[2])}
	if p.HasBias {
		at.bias = pointer(p.Bias.Memory, p.BiasOrigin*p.DType.Size())
	}
	for i, address := range [...]uintptr{at.a, at.b, at.d, at.bias} {
		pr.alignments[i] = min(address&-address, maxAlignment)
	}
	pr.device = d.(*cuda.Device)
	pl := planFor(pr)
	if pl == nil {
		return false, nil
	}
	if size := int(pl.heuristic.workspace); size > 0 {
		workspace, err := scratch.Alloc(size + maxAlignment)
		if err != nil {
			return false, err
		}
		at.workspace = pointer(workspace, maxAlignment-1) &^ (maxAlignment - 1)
	}
	return true, cuda.Enqueue(s, func(stream uintptr) error { return pl.run(stream, at) })
}

func pointer(m driver.Memory, offset int) uintptr {
	return m.(*cuda.Memory).Pointer() + uintptr(offset)
}
