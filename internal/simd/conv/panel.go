package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// A Panel applies some filters, which lie across its vectors, to some output pixels, in float32 or float64.
// Only the tiers of x86 have assembly for it.
type Panel struct {
	Sums       unsafe.Pointer // for each output, a total for each filter
	Source     unsafe.Pointer // for each pixel, some channels
	PixelBytes int
	Weights    unsafe.Pointer // for each tap, and then each channel, a weight for each filter

	Clusters *Cluster // at least one, and then one of no Size
	Runs     *Run

	Start unsafe.Pointer // for each filter, what is added to the products' total; or nil to add what Sums holds
	ReLU  int            // 1 to replace negative results by zero, or 0

	Ahead *Prefetch // any number, and then one of no Bytes. Each run uses up a row
}

// A Cluster is some outputs whose windows have the same taps inside the image.
type Cluster struct {
	Size     int
	FirstRun int             // the index of the first of its runs, which end with one of no Bytes
	Corners  [maxCluster]int // the index in Source of each window's first pixel, as if there were one
	Outputs  [maxCluster]int // the index of each in Sums
}

const maxCluster = 6

// A Run is adjacent taps that see adjacent pixels. Distances are in bytes.
type Run struct {
	Pixels, Weights int // from a window's first pixel, and from the panel's first weight
	Bytes           int // of the pixels
}

// A Prefetch is some rows of memory to prefetch, at least one. They need not be mapped.
type Prefetch struct {
	First            uintptr
	Bytes, Rows, Row int
}

// PanelShape returns the most outputs in a cluster, and the number of filters in a panel.
func PanelShape(tier isa.Tier, dt tensor.DType) (outputs, filters int) {
	switch tier {
	case isa.AVX2:
		return 3, 4 * Lanes(tier, dt)
	case isa.AVX512:
		return maxCluster, 4 * Lanes(tier, dt)
	}
	return maxCluster, genericLanes
}

var panels = [...]*tiers{tensor.F32: &panelF32, tensor.F64: &panelF64}

// Run computes p. It may change Clusters, Ahead and the prefetches.
func (p *Panel) Run(tier isa.Tier, dt tensor.DType) { panels[dt][tier](unsafe.Pointer(p)) }

// A Packing turns the dense rows of some filters into a Panel's weights. It has as many rows as a panel has filters,
// and at least Lanes columns.
type Packing struct {
	Dst           unsafe.Pointer
	Places        *int // the bytes from Dst to where each column goes
	Src           unsafe.Pointer
	SrcRow        int
	Rows, Columns int

	Finite int // is set to 1 if every weight is finite, unless sums of them overflow, and otherwise to 0
}

var packs = [...]*tiers{tensor.F16: &packF16, tensor.BF16: &packBF16, tensor.F32: &packF32, tensor.F64: &packF64}

// Run packs weights of a dtype. Half types become float32.
func (p *Packing) Run(tier isa.Tier, dt tensor.DType) { packs[dt][tier](unsafe.Pointer(p)) }
