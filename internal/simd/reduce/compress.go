package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
)

// setBits has, for each byte, the places of its bits that are set.
var setBits = func() (table [256][8]uint8) {
	for b := range table {
		places := table[b][:0]
		for bit := range uint8(8) {
			if b>>bit&1 != 0 {
				places = append(places, bit)
			}
		}
	}
	return table
}()

// A Compressor lists the places of true bools. It holds a result of assembly, which would escape from a stack.
type Compressor struct{ bytes int }

// Compress stores first + i in dst for each bools[i] that is 1, and returns how many those are.
// len(bools) is a multiple of 8. dst must be as long, and the rest of it is overwritten too.
func (c *Compressor) Compress(tier isa.Tier, dst []int64, bools []byte, first int) int {
	compress[tier](unsafe.Pointer(&dst[:len(bools)][0]), unsafe.Pointer(&bools[0]), unsafe.Pointer(&setBits), len(bools)/8, first, &c.bytes)
	return c.bytes / 8
}

func compressGeneric(dst, bools, _ unsafe.Pointer, words, first int, bytes *int) {
	places, count := unsafe.Slice((*int64)(dst), 8*words), 0
	for i, b := range unsafe.Slice((*byte)(bools), 8*words) {
		places[count] = int64(first + i)
		count += int(b & 1)
	}
	*bytes = 8 * count
}
