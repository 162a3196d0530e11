package gemm

import (
	"cmp"
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

var wgmmaKernels = wgmma.Declare(gpu.Module{Name: "gemm-wgmma", Files: sources, Source: "kernels/wgmma.cu"}, "product", 1)

// wgmmaParams mirrors Params in kernels/wgmma.cu.
type wgmmaParams struct {
	a, b     wgmma.Factor
	results  wgmma.Results
	schedule wgmma.Schedule
}

var (
	errWgmmaSmall    = errors.New("the product is too small to repay its tensor maps")
	errWgmmaSkinny   = errors.New("a skinny product runs at memory speed without it")
	errWgmmaLong     = errors.New("the sum is too long for one cluster")
	errWgmmaStrides  = errors.New("TMA cannot step through a factor or its batch")
	errWgmmaWatchdog = errors.New("its single launch might outlast the device's watchdog")
)

// SuitsWgmma says why Hopper's kernel should not be given p, which needs no memory.
func (p *Product) SuitsWgmma(info *driver.Info) error {
	if err := p.repaysWgmma(); err != nil && !gpu.HopperForced() {
		return err
	}
	return p.fitsWgmma(info)
}

func (p *Product) fitsWgmma(info *driver.Info) error {
	switch budget := gpu.Budget(info); {
	case p.K == 0:
		return errWgmmaSmall
	case p.K > gpu.TileAccumLength(halfBytes):
		return errWgmmaLong
	case budget > 0 && float64(p.Batch.Len())*gpu.TileCycles(halfBytes, p.M, p.N, p.K) > budget:
		return errWgmmaWatchdog
	case p.Batch.Rank > wgmma.BatchRank || !p.packable():
		return errWgmmaStrides
	}
	for factor := A; factor <= B; factor++ {
		// One that is not dense is packed, and one that is dense may be read in place.
		a := p.array(factor)
		if _, dense := p.Pitch(factor); dense && !a.RunsForwards() {
			return errWgmmaStrides
		}
	}
	return nil
}

// repaysWgmma has limits that were measured on an H200.
func (p *Product) repaysWgmma() error {
	const leastWork, shallow, leastShallowWork, leastForOneRow = 1 << 24, 512, 1 << 27, 1 << 25
	narrow, large := min(p.M, p.N), B
	if p.M > p.N {
		large = A
	}
	elements := float64(max(p.M, p.N)) * float64(p.K)
	switch work := float64(p.Batch.Len()) * float64(max(narrow, 64)) * elements; {
	case narrow <= 1 && (elements < leastForOneRow || p.Across(large)), narrow <= skinnyRows && !p.Aligned(large):
		return errWgmmaSkinny
	case work < leastWork, work < leastShallowWork && p.K <= shallow:
		return errWgmmaSmall
	}
	return nil
}

// chooseAndMultiply gives the tiles' rows to whichever factor makes p quicker.
func (e Engine) chooseAndMultiply(p *Product) error {
	s := p.shape()
	plan, time := wgmma.Products.Choose(&s, p.Across(B), e.computeUnits())
	s.Transpose()
	if swapped, swappedTime := wgmma.Products.Choose(&s, p.Across(A), e.computeUnits()); swappedTime < time {
		p.Transpose()
		plan = swapped
	}
	plan.Await = e.await
	return e.wgmma(p, &plan)
}

func (e Engine) computeUnits() int { return cmp.Or(e.units, e.Queue.ComputeUnits()) }

// shape is for a batch of at most [wgmma.BatchRank] axes.
func (p *Product) shape() wgmma.Shape {
	s := wgmma.Shape{Rows: p.M, Columns: p.N, K: p.K, Batch: [...]int{1, 1, 1}, Transposed: p.Across(Out)}
	for axis, dim := range p.Batch.Shape[:p.Batch.Rank] {
		s.Batch[p.Batch.Rank-1-axis] = dim
	}
	return s
}

// array returns an operand with its lines along its smaller stride.
func (p *Product) array(operand int) wgmma.Array {
	m := &p.Matrices[operand]
	a := wgmma.Array{Memory: m.Memory, Origin: p.Batch.Offsets[operand], Pitch: m.Line, Step: m.Step}
	if a.Lines, a.Length = p.Size(operand); p.Across(operand) {
		a.Lines, a.Length, a.Pitch, a.Step = a.Length, a.Lines, a.Step, a.Pitch
	}
	for axis, dim := range p.Batch.Shape[:p.Batch.Rank] {
		if dim > 1 {
			a.Batch[p.Batch.Rank-1-axis] = p.Batch.Strides[operand][axis]
		}
	}
	return a
}

func (p *Product) epilogue() wgmma.Epilogue {
	return wgmma.Epilogue{
		BiasOrigin: p.BiasOrigin, BiasStep: p.Bias.Line + p.Bias.Step, BiasByRow: p.Bias.Step == 0,
		Activation: p.Activation, Combine: p.Combine, Other: p.Other, OtherShift: p.OtherShift,
	}
}

// wgmma multiplies factors that TMA can address.
func (e Engine) wgmma(p *Product, pl *wgmma.Plan) error {
	var (
		maps   [5]gpu.TensorMap // by operand, and then the factors' edges
		params wgmmaParams
	)
	s, out, a, b := p.shape(), p.array(Out), p.array(A), p.array(B)
	v := wgmma.Variant{Tile: pl.Tile, BF16: p.DType == tensor.BF16, AAcross: p.Across(A), BAcross: p.Across(B), Transposed: s.Transposed}
	epilogue := p.epilogue()
	params.schedule.Set(pl, &s)
	if err := e.setFactor(&params.a, &maps[A], &maps[B+A], &a, A, v.AAcross, pl, &s); err != nil {
		return err
	}
	if err := e.setFactor(&params.b, &maps[B], &maps[B+B], &b, B, v.BAcross, pl, &s); err != nil {
		return err
	}
	if err := params.results.Set(e.Queue, &maps[Out], &out, &v, &epilogue, &s); err != nil {
		return err
	}
	return wgmma.Launch(e.Queue, wgmmaKernels, &v, &params.schedule, maps[:], &params, out.Memory, p.Bias.Memory, p.Other)
}

// setFactor describes A or B and fills its map, and its edge's unless that is nil.
func (e Engine) setFactor(f *wgmma.Factor, m, edge *gpu.TensorMap, a *wgmma.Array, factor int, across bool, pl *wgmma.Plan, s *wgmma.Shape) (err error) {
	box := pl.Height / pl.Across
	if factor == A {
		err = f.SetA(e.Queue, m, a, across, pl, s)
	} else {
		box, err = pl.Width/pl.Down, f.SetB(e.Queue, m, a, across, pl, s)
	}
	if err != nil || across || edge == nil {
		return err
	}
	return a.MapEdge(e.Queue, edge, s, box)
}
