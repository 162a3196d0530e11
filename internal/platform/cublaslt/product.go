package cublaslt

import (
	"errors"
	"math"
	"slices"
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

	errHuge     = errors.New("it can be wrong where rows are 2 GiB apart, or a matrix spans 2³¹ elements")
	errWatchdog = errors.New("its single launch might outlast the device's watchdog")
	errForeign  = errors.New("the device is not one of NVIDIA's driver")
	errLong     = errors.New("it may give one accumulator all the terms of a long sum")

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
func (Library) Accepts(d driver.Device, p gemm.Product) error {
	info := d.Info()
	if err := worthwhile(&p, &info); err != nil && !eager.Load() {
		return err
	}
	// Unlike Tenon's kernels it runs near the peak rate, so it can have twice their budget.
	if budget := gpu.Budget(&info); budget > 0 && float64(p.Batch.Len())*gpu.TileCycles(p.DType.Size(), p.M, p.N, p.K) > 2*budget {
		return errWatchdog
	}
	_, _, err := prepare(d, &p)
	return err
}

// prepare returns the plan for p, which it may transpose, and the addresses of its operands.
func prepare(d driver.Device, p *gemm.Product) (*plan, addresses, error) {
	pr, err := problemOf(p)
	if err != nil {
		return nil, addresses{}, err
	}
	if pr.device, _ = d.(*cuda.Device); pr.device == nil {
		return nil, addresses{}, errForeign
	}
	if err := load(); err != nil {
		return nil, addresses{}, err
	}
	if err := suitsVersion(p, major); err != nil {
		return nil, addresses{}, err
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
	pl := planFor(pr)
	return pl, at, pl.err
}

// suitsVersion keeps a layer of halves from version 12, some of whose tensor-core kernels round twice.
func suitsVersion(p *gemm.Product, major int) error {
	if major < 13 && p.HasBias && gpu.HalfTypes.Has(p.DType) {
		return errOldRounds
	}
	return nil
}

// worthwhile says why Tenon's own kernels are at least as fast. Its limits were measured on an H100.
func worthwhile(p *gemm.Product, info *driver.Info) error {
	// Before sm_80 only the library uses tensor cores, so Tenon's kernels are no faster on halves than on float32.
	halves := gpu.HalfTypes.Has(p.DType) && slices.Contains(info.Features, "sm_80")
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
	if p.HasBias && gpu.HalfTypes.Has(p.DType) && !inWholeVectors(p) {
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
		if l.pitch, dense = p.Pitch(operand); !dense || l.pitch < l.rows {
			return problem{}, errStrides
		}
		// Some of its algorithms count the bytes of a pitch, or the elements of a matrix, in 32 bits.
		if l.pitch > math.MaxInt32/p.DType.Size() || l.columns > math.MaxInt32/l.pitch {
			return problem{}, errHuge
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
func (Library) Multiply(d driver.Device, s driver.Stream, scratch gpu.Arena, p gemm.Product) error {
	pl, at, err := prepare(d, &p)
	if err != nil {
		return err
	}
	if size := int(pl.heuristic.workspace); size > 0 {
		workspace, err := scratch.Alloc(size + maxAlignment)
		if err != nil {
			return err
		}
		at.workspace = pointer(workspace, maxAlignment-1) &^ (maxAlignment - 1)
	}
	return cuda.Enqueue(s, func(stream uintptr) error { return pl.run(stream, at) })
}

// pointer returns the address of a byte of m. Memory that is yet to be allocated gets an address that is aligned as its own will be.
func pointer(m driver.Memory, offset int) uintptr {
	if m == nil {
		return maxAlignment + uintptr(offset)
	}
	return m.(*cuda.Memory).Pointer() + uintptr(offset)
}
