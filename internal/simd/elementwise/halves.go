package elementwise

import (
	"sync"
	"unsafe"
)

// A halfTable holds a function's result for every 16-bit input.
type halfTable [1 << 16]uint16

// TabulateFrom is the length of call that is worth a table, which takes as long to fill as 64 such calls.
const TabulateFrom = 1024

// tabulated makes long calls of a costly function of halves look their results up.
// Each routine fills its own table, so the bits are the same.
func tabulated(routines tiers) *tiers {
	return wrapEach(routines, func(routine Routine) Routine {
		var once sync.Once
		var table *halfTable
		return func(dst, x, y, z unsafe.Pointer, n int, _ bool) {
			if n < TabulateFrom {
				routine(dst, x, y, z, n, false)
				return
			}
			once.Do(func() { table = tableOf(routine) })
			table.lookUp(elements[uint16](dst, n), elements[uint16](x, n))
		}
	})
}

func tableOf(routine Routine) *halfTable {
	table := new(halfTable)
	for i := range table {
		table[i] = uint16(i)
	}
	at := unsafe.Pointer(table)
	routine(at, at, at, at, len(table), false)
	return table
}

func (table *halfTable) lookUp(dst, x []uint16) {
	const group = 8
	whole := len(x) / group
	from := elements[[group]uint16](unsafe.Pointer(&x[0]), whole)
	to := elements[[group]uint16](unsafe.Pointer(&dst[0]), whole)[:len(from)]
	for i := range from {
		in, out := &from[i], &to[i]
		out[0], out[1], out[2], out[3] = table[in[0]], table[in[1]], table[in[2]], table[in[3]]
		out[4], out[5], out[6], out[7] = table[in[4]], table[in[5]], table[in[6]], table[in[7]]
	}
	for i := whole * group; i < len(x); i++ {
		dst[i] = table[x[i]]
	}
}

const convertedBlock = 1024

var floatBlocks = sync.Pool{New: func() any { return new([2][convertedBlock]float32) }}

// converted returns routines for a half type that go through those of float32, which take one input or two.
func converted(routines, widen, narrow tiers, inputs int) *tiers {
	for tier, routine := range routines {
		if routine == nil {
			continue
		}
		widen, narrow := widen[tier], narrow[tier]
		routines[tier] = func(dst, x, y, _ unsafe.Pointer, n int, _ bool) {
			blocks := floatBlocks.Get().(*[2][convertedBlock]float32)
			a, b := unsafe.Pointer(&blocks[0]), unsafe.Pointer(&blocks[1])
			for done := 0; done < n; done += convertedBlock {
				count := min(n-done, convertedBlock)
				if widen(a, unsafe.Add(x, 2*done), nil, nil, count, false); inputs == 2 {
					widen(b, unsafe.Add(y, 2*done), nil, nil, count, false)
				}
				routine(a, a, b, nil, count, false)
				narrow(unsafe.Add(dst, 2*done), a, nil, nil, count, false)
			}
			floatBlocks.Put(blocks)
		}
	}
	return &routines
}
