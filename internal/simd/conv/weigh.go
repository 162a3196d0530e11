package conv

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// A Weighing makes each row of Dst a weighted sum of some neighbouring rows of Src, in float32 or float64.
// Rows are dense. Distances are in bytes.
type Weighing struct {
	Dst      unsafe.Pointer
	DstRow   int
	Src      unsafe.Pointer
	SrcRow   int
	FirstRow int // the number of the row at Src

	Windows    *Window        // one for each row of Dst
	Weights    unsafe.Pointer // likewise, a weight for each row of its window
	WeightsRow int

	Rows, Columns int
}

// A Window is a range of rows.
type Window struct{ First, Count int }

var weighings = [...]*tiers{tensor.F32: &weighF32, tensor.F64: &weighF64}

// Run computes w.
func (w *Weighing) Run(tier isa.Tier, dt tensor.DType) { weighings[dt][tier](unsafe.Pointer(w)) }

func weighFallback[T float](weighing unsafe.Pointer) {
	w := (*Weighing)(weighing)
	for row, window := range unsafe.Slice(w.Windows, w.Rows) {
		weights, dst := unsafe.Slice(at[T](w.Weights, row*w.WeightsRow), window.Count), unsafe.Slice(at[T](w.Dst, row*w.DstRow), w.Columns)
		for column := range dst {
			src, sum := at[T](w.Src, (window.First-w.FirstRow)*w.SrcRow+column*int(unsafe.Sizeof(T(0)))), math.Copysign(0, -1)
			for tap, weight := range weights {
				sum += float64(weight) * float64(*at[T](unsafe.Pointer(src), tap*w.SrcRow))
			}
			dst[column] = T(sum)
		}
	}
}
