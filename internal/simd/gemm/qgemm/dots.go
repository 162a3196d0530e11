package qgemm

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/movement"
)

// A layout is how a tier's Dots wants the activations of a step.
type layout struct {
	sumFactor float32 // multiplies each group's sum, which then meets the weights' minimum or scale
	order     []int   // of the runs of 16 codes
}

const piece = 16

// DotRows returns the most rows of k activations that Dots takes, which is a power of two, or 0.
func (f *Format) DotRows(k int) int {
	if k < f.step {
		return 0
	}
	return 1 << len(f.dots) / 2
}

func (f *Format) recordSize(rows int) int {
	return numeric.RoundUp(rows*(f.step+8*f.step/f.group), movement.Line)
}

// Activations are some rows, rounded to int8 in the groups of a format. For each step they have a record
// with each row's codes, and then each row's scales and sums.
type Activations struct {
	Data    unsafe.Pointer
	Rows, K int // Rows is a power of two
}

// ActivationsSize returns the bytes in the Data of Activations.
func (f *Format) ActivationsSize(rows, k int) int {
	return numeric.CeilDiv(k, f.step) * f.recordSize(rows)
}

// SetRow quantizes a row of float32, and reports whether it was in range.
func (f *Format) SetRow(tier isa.Tier, x *Activations, row int, src, scratch unsafe.Pointer) (inRange bool) {
	const chunk, scalesAt, sumsAt = 2048, 2048, 2560 // in scratch
	scales, sums := floats(unsafe.Add(scratch, scalesAt), chunk/piece), floats(unsafe.Add(scratch, sumsAt), chunk/piece)
	l, groups, size, record := &f.layouts[tier], f.step/f.group, f.recordSize(x.Rows), 0
	inRange = true
	for done := 0; done < x.K; {
		// The last step of a ragged row overlaps the one before, and has zeros there.
		n, skip := min(chunk, (x.K-done)&-f.step), 0
		if n == 0 {
			n, skip = x.K-done, f.step-(x.K-done)
			clear(bytes(scratch, skip))
			clear(scales[:groups])
			clear(sums[:groups])
		}
		f.quantize[tier](unsafe.Add(scratch, skip), unsafe.Pointer(&scales[skip/f.group]), unsafe.Pointer(&sums[skip/f.group]),
			unsafe.Add(src, 4*done), nil, n/f.group, 4, 0)
		for at, group := 0, 0; at < n; at, group, record = at+f.step, group+groups, record+size {
			for i, from := range l.order {
				*(*[piece]byte)(unsafe.Add(x.Data, record+row*f.step+i*piece)) = *(*[piece]byte)(unsafe.Add(scratch, at+from*piece))
			}
			factors := floats(unsafe.Add(x.Data, record+x.Rows*f.step+row*8*groups), 2*groups)
			for i, scale := range scales[group : group+groups] {
				factors[i], factors[groups+i] = scale, sums[group+i]*l.sumFactor
				inRange = inRange && InRange(scale)
			}
		}
		done += n
	}
	return inRange
}

// Dots sets some columns of each of x's rows of c, which is float32, from as many rows of weights.
// On AVX-512 it needs VNNI, and on NEON the dot product extension.
//
// It reads the weights as several streams, which an Ice Lake core fetches up to half as fast again as it does one.
func (f *Format) Dots(tier isa.Tier, c unsafe.Pointer, cRow int, x *Activations, weights unsafe.Pointer, weightRow, cols int, scratch unsafe.Pointer) {
	const (
		maxStreams = 8
		leastBytes = 2048 // in a stream
		leastAhead = 1024
	)
	routine, lastStep := f.dots[x.Rows/2][tier], f.Bytes(x.K-f.step)
	streams := max(1, 1<<bits.Len(uint(min(maxStreams, cols, cols*f.Bytes(x.K)/leastBytes)))/2)
	if x.Rows == 4 { // arithmetic bounds that routine, which has only one
		streams = 1
	}
	each, ahead := cols/streams, max(Ahead/streams, leastAhead)
	routine(c, weights, x.Data, scratch, streams, each, cRow, weightRow, lastStep, ahead)
	if done := streams * each; done < cols {
		routine(unsafe.Add(c, 4*done), unsafe.Add(weights, done*weightRow), x.Data, scratch, cols-done, 1, cRow, weightRow, lastStep, ahead)
	}
}
