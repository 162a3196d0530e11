package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// These are as in kernels/resize.cl.
const (
	resizePlanes = 8
	bandRows     = 4
	rowBatch     = 4
	columnsBytes = 16 << 10
	weightsBytes = 6 << 10
	mostBands    = 64
)

var (
	resamplers = declare(gpu.Module{Name: "resize", Source: "resize.cl", Defines: []string{
		gpu.Define("COLUMNS_BYTES", columnsBytes), gpu.Define("WEIGHTS_BYTES", weightsBytes), gpu.Define("MOST_BANDS", mostBands),
	}}, "resample", tensor.FloatTypes)
	tabulators, bandResamplers = resamplers.Sibling("tabulate"), resamplers.Sibling("resample_bands")
)

// These mirror the structs in kernels/resize.cl.
type (
	resampling struct {
		origin, step, pixel, unit, table int64
		from, to                         uint32
		filter                           loop.Filter
		antialias                        uint32
	}
	resizeParams struct {
		axes                     [2]resampling
		dst, src                 int64
		width, pixels            gpu.Divisor
		planes, wideDst, wideSrc uint32

		bands, tiles, tile, quarter, rows gpu.Divisor
		span, bandsPerGroup               uint32
	}
)

// Resizable reports whether kernels can index the planes of a call of Resize.
func Resizable(axes *[2]loop.Resampling) bool {
	return max(axes[0].From, axes[0].To) <= gpu.IndexLimit()/max(axes[1].From, axes[1].To)
}

// Resize resamples dense images along their height and their width. It takes one axis at a time through local memory,
// or where windows are very large, through scratch memory. Windows that skip pixels are applied whole.
func (e Engine) Resize(dst, src gpu.Operand, axes *[2]loop.Resampling) (err error) {
	first, separable := firstResizedAxis(axes)
	planes, most := src.Shape[0]*src.Shape[1], gpu.IndexLimit()/(max(axes[0].From, axes[0].To)*max(axes[1].From, axes[1].To))
	for done := 0; done < planes && err == nil; done += most {
		if planes > most {
			e.Scratch.Reset()
		}
		p := resizeParams{dst: int64(dst.Offset + done*dst.LenFrom(2)), src: int64(src.Offset + done*src.LenFrom(2)), planes: uint32(min(most, planes-done))}
		if p.planBands(e.Queue, axes, max(e.DType.Size(), 4)); separable && p.span == 0 {
			err = e.resampleTwice(p, dst.Memory, src.Memory, axes, first)
		} else {
			err = e.resample(p, dst.Memory, src.Memory, axes)
		}
	}
	return err
}

// planBands prepares p for resample_bands, if that suits. Its sums have so many bytes.
func (p *resizeParams) planBands(q *gpu.Queue, axes *[2]loop.Resampling, sumBytes int) {
	const mostTaps, margin = 128, 2
	y, x := &axes[0], &axes[1]
	reach := func(r *loop.Resampling, outputs int) int {
		return int(min((int64(outputs-1)*r.Step+r.Pixel-1)/r.Pixel+int64(r.Taps()+margin), int64(r.From)))
	}
	rows := numeric.RoundUp(reach(y, bandRows), rowBatch)
	weighed := weightsBytes / bandRows / sumBytes / rows
	if max(y.Taps(), x.Taps()) > mostTaps || weighed == 0 || y.From/y.Taps() > y.To || x.From/x.Taps() > x.To {
		return
	}
	room := columnsBytes / bandRows / sumBytes
	tile := min(x.To, room)
	if x.From > room && x.Step > 0 {
		tile = int(min(1+int64(room-x.Taps()-margin)*x.Pixel/x.Step, int64(tile)))
	}
	tiles, bands := numeric.CeilDiv(x.To, tile), numeric.CeilDiv(y.To, bandRows)
	tile = numeric.CeilDiv(x.To, tiles)
	span := reach(x, tile)
	quarter := numeric.CeilDiv(span, 4)
	const groupsPerUnit, mostColumns = 4, 4096
	perGroup := min(room/(4*quarter), mostColumns/tile, weighed, mostBands, int(p.planes)*bands/numeric.CeilDiv(groupsPerUnit*q.ComputeUnits(), tiles))
	p.bands, p.tiles, p.tile, p.quarter = gpu.NewDivisor(bands), gpu.NewDivisor(tiles), gpu.NewDivisor(tile), gpu.NewDivisor(quarter)
	p.rows, p.span, p.bandsPerGroup = gpu.NewDivisor(rows), uint32(span), uint32(max(perGroup, 1))
}

// firstResizedAxis compares the loads and stores of one launch with those of two.
func firstResizedAxis(axes *[2]loop.Resampling) (axis int, separable bool) {
	const roundTrip = 4 // what it costs to store a pixel and load it again
	outputs := float64(axes[0].To) * float64(axes[1].To)
	least := outputs * float64(axes[0].Taps()) * float64(axes[1].Taps())
	for first := range axes {
		one, other := &axes[first], &axes[1-first]
		// Along the width, the windows of neighbouring work-items lie apart in memory.
		taps := float64(one.Taps()) * max(float64(first*one.From)/float64(one.To), 1)
		if cost := float64(one.To)*float64(other.From)*(taps+roundTrip) + outputs*float64(other.Taps()); cost < least {
			least, axis, separable = cost, first, true
		}
	}
	return axis, separable
}

func (e Engine) resampleTwice(p resizeParams, dst, src driver.Memory, axes *[2]loop.Resampling, first int) error {
	unchanged := func(length int) loop.Resampling {
		return loop.NewResampling(length, length, loop.Nearest, false, false)
	}
	before, after := *axes, *axes
	before[1-first], after[first] = unchanged(axes[1-first].From), unchanged(axes[first].To)
	between, err := e.Scratch.Alloc(int(p.planes) * before[0].To * before[1].To * max(e.DType.Size(), 4))
	if err == nil {
		err = e.resample(resizeParams{src: p.src, planes: p.planes, wideDst: 1}, between, src, &before)
	}
	if err != nil {
		return err
	}
	return e.resample(resizeParams{dst: p.dst, planes: p.planes, wideSrc: 1}, dst, between, &after)
}

func (e Engine) resample(p resizeParams, dst, src driver.Memory, axes *[2]loop.Resampling) error {
	tabulator, err := e.function(tabulators)
	if err != nil {
		return err
	}
	kernels := resamplers
	if p.span > 0 {
		kernels = bandResamplers
	}
	resampler, err := e.function(kernels)
	if err != nil {
		return err
	}
	size := 0
	for i, r := range axes {
		p.axes[i] = resampling{r.Origin, r.Step, r.Pixel, r.Unit, int64(size), uint32(r.From), uint32(r.To), r.Filter, 0}
		if r.Antialias {
			p.axes[i].antialias = 1
		}
		size += numeric.RoundUp(r.To*(8+r.Taps()*max(e.DType.Size(), 4)), gpu.VectorBytes)
	}
	pixels := axes[0].To * axes[1].To
	p.width, p.pixels = gpu.NewDivisor(axes[1].To), gpu.NewDivisor(pixels)
	tables, err := e.Scratch.Alloc(size)
	if err == nil {
		err = gpu.Launch(e.Queue, tabulator, numeric.CeilDiv(axes[0].To+axes[1].To, tabulator.GroupSize), &p, tables)
	}
	if err != nil {
		return err
	}
	groups := numeric.CeilDiv(numeric.CeilDiv(int(p.planes), resizePlanes)*pixels, resampler.GroupSize)
	if p.span > 0 {
		groups = numeric.CeilDiv(int(p.planes)*p.bands.Value(), int(p.bandsPerGroup)) * p.tiles.Value()
	}
	return gpu.Launch(e.Queue, resampler, groups, &p, dst, src, tables)
}
