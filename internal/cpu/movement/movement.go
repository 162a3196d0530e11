// Package movement copies and fills strided regions of host memory.
//
// A call merges axes, picks the method that suits the two or three innermost (see plan.go), cuts the
// region into tiles, and divides the tiles among threads. The inner loops are in internal/simd/movement.
package movement

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
)

// Copy copies a region of elements of width bytes: 1, 2, 4, 8 or 16.
//
// The pointers address element [0, …, 0]. Strides are in elements and of any sign; src's may be 0.
// The regions must share no element. Copy writes no byte outside dst's elements, and reads none
// outside the span from src's lowest element to its highest.
func Copy(tier isa.Tier, width int, shape []int, dst unsafe.Pointer, dstStrides []int, src unsafe.Pointer, srcStrides []int) {
	CopyPart(tier, 0, width, shape, dst, dstStrides, src, srcStrides)
}

// CopyPart is Copy as one step in moving total bytes, which together may be too many to cache.
func CopyPart(tier isa.Tier, total, width int, shape []int, dst unsafe.Pointer, dstStrides []int, src unsafe.Pointer, srcStrides []int) {
	if !copySmall(tier, width, shape, dst, dstStrides, src, srcStrides) {
		copyPlanned(tier, total, width, shape, dst, dstStrides, src, srcStrides)
	}
}

func copyPlanned(tier isa.Tier, total, width int, shape []int, dst unsafe.Pointer, dstStrides []int, src unsafe.Pointer, srcStrides []int) {
	var p plan
	if p.start(tier, width, shape, dst, dstStrides, srcStrides) {
		p.src, p.stores = src, chooseStores(tier, total, total)
		p.choose()
		// A short job stays on one thread. Its later steps would lose more time fetching lines from other cores than threads save.
		const short = 384 << 10
		if 0 < total && max(total, p.cost) < short {
			p.moveTiles(0, p.grid.Len())
		} else {
			p.execute()
		}
	}
}

// Fill sets every element of a region to element, whose length is the width. Otherwise it is as Copy.
func Fill(tier isa.Tier, element []byte, shape []int, dst unsafe.Pointer, dstStrides []int) {
	var zeroStrides [loop.MaxRank]int
	width := len(element)
	if copySmall(tier, width, shape, dst, dstStrides, unsafe.Pointer(&element[0]), zeroStrides[:]) {
		return
	}
	var p plan
	if !p.start(tier, width, shape, dst, dstStrides, zeroStrides[:]) {
		return
	}
	for done := copy(p.pattern[:], element); done < len(p.pattern); done *= 2 {
		copy(p.pattern[done:], p.pattern[:done])
	}
	// A row no longer than the pattern is a plain copy of it.
	if last := p.axis(p.grid.Rank - 1); last.dst == width && last.n*width <= len(p.pattern) {
		p.grid.Strides[source][p.grid.Rank-1] = width
	}
	p.choose()
	p.execute()
}
