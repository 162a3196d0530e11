// Package strided copies and fills strided regions of host memory.
package strided

import (
	"unsafe"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/loop"
)

// Copy copies a region of elements of width bytes: 1, 2, 4, 8 or 16.
//
// The pointers address element [0, …, 0]. Strides are in elements and of any sign; src's may be 0.
// The regions must share no element. Copy writes no byte outside dst's elements, and reads none
// outside the span from src's lowest element to its highest.
func Copy(_ isa.Tier, width int, shape []int, dst unsafe.Pointer, dstStrides []int, src unsafe.Pointer, srcStrides []int) {
	var n loop.Nest
	n.Reset(shape)
	if n.Len() == 0 {
		return
	}
	n.Add(shape, dstStrides, 0)
	n.Add(shape, srcStrides, 0)
	n.Simplify()
	last := n.Rank - 1
	count, run := n.Shape[last], width
	if n.Strides[0][last] == 1 && n.Strides[1][last] == 1 {
		count, run = 1, count*width
	}
	var c loop.Cursor
	c.Seek(&n, last, 0)
	for range n.Len() / n.Shape[last] {
		for i := range count {
			to := unsafe.Add(dst, (c.Offsets[0]+i*n.Strides[0][last])*width)
			from := unsafe.Add(src, (c.Offsets[1]+i*n.Strides[1][last])*width)
			copy(unsafe.Slice((*byte)(to), run), unsafe.Slice((*byte)(from), run))
		}
		c.Next(&n)
	}
}

// Fill sets every element of a region to element, whose length is the width. Otherwise it is as Copy.
func Fill(tier isa.Tier, element []byte, shape []int, dst unsafe.Pointer, dstStrides []int) {
	var still [loop.MaxRank]int
	Copy(tier, len(element), shape, dst, dstStrides, unsafe.Pointer(&element[0]), still[:len(shape)])
}
