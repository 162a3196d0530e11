// Package movement holds the inner loops that copy bytes: rows, fills, shuffles and transposes.
//
// Each takes a tier and a Block, and has a Go fallback that defines it. None checks its arguments,
// needs aligned memory unless it says so, or can be preempted: callers keep a Block to about a megabyte.
package movement

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/core/isa"
)

// A Block is Count rows of Run bytes. Both are at least 1. All distances are in bytes and of any sign.
type Block struct {
	Dst, Src         unsafe.Pointer
	Run, Count       int
	DstStep, SrcStep int // from one row to the next

	// Ahead and DstAhead say how far from each access to prefetch. Any values are safe.
	Ahead, DstAhead int

	// Index, for Rows and Stream, replaces SrcStep and Ahead: source row i is at Src + Index[i].
	// It must have Lookahead entries to spare, of any value.
	Index *int

	Width     int    // of an element, for Splat and Transpose
	Table     *Table // for Shuffle
	Streaming int    // for Shuffle: 1 to store as Stream does
}

const (
	// Lookahead is how many rows ahead an indexed copy prefetches.
	Lookahead = 8
	// Lane is the size of the narrowest vector.
	Lane = 16
	// Line is the size of a cache line.
	Line = 64
	// MinStream is the shortest row that Stream takes.
	MinStream = 2 * Line
	// MaxWindows is the most loads that one step of a shuffle can make.
	MaxWindows = 7
	// MaxVector is the size of the widest vector.
	MaxVector = 64
	// None is the index of a byte that a window does not supply.
	None = 0x80
)

// Rows copies each row.
func Rows(tier isa.Tier, b *Block) { rows(tier, b) }

// Stream is Rows for a destination too large to cache. Run is at least MinStream.
// Other threads may not see the bytes until this one calls Fence.
func Stream(tier isa.Tier, b *Block) { stream(tier, b) }

// Fence orders streamed stores before later ones.
func Fence(tier isa.Tier) { fence(tier, nil) }

// Prefetch asks for n bytes at p to be brought into the cache.
func Prefetch(tier isa.Tier, p unsafe.Pointer, n int) { prefetch(tier, &Block{Src: p, Run: n}) }

// Splat fills each row with copies of its source row's one element. Ahead applies to Dst.
// Width is a power of two up to Lane, and Run a multiple of it that is at least Lane.
func Splat(tier isa.Tier, b *Block) { splat(tier, b) }

// Transpose makes column j of the source row j of the destination.
// Width is 1, 2, 4 or 8, and the source has at least MinTranspose(Width) rows and columns.
func Transpose(tier isa.Tier, b *Block) { transpose(tier, b) }

// MinTranspose returns the side of the smallest square that Transpose takes.
func MinTranspose(width int) int { return min(8, Lane/width) }

// A Table says how to gather one vector from a few windows, each a vector long, of the source.
type Table struct {
	Vector  int // Lane, or MaxVector where WidestShuffle allows
	Windows int
	Offset  [MaxWindows]int             // of each window from the source row; the first is 0
	Index   [MaxWindows][MaxVector]byte // for each byte of the result, its place in the window, or None
}

// Shuffle makes each destination row as Table says, in order, and ignores Run. It reads whole windows.
// A byte that no window supplies is zeroed if the vector is a Lane, and else left alone.
// Streaming needs a destination that starts on a Line and has no such byte and no gap.
func Shuffle(tier isa.Tier, b *Block) {
	if tier == isa.AVX512 && b.Table.Vector == Lane {
		tier = isa.AVX2
	}
	shuffle(tier, b)
}

var hasVBMI = isa.Has(cpuid.AVX512VBMI)

// WidestShuffle returns the largest Table.Vector that is fast on a tier, or 0 if none is.
func WidestShuffle(tier isa.Tier) int {
	switch {
	case tier == isa.Generic:
		return 0
	case tier == isa.AVX512 && hasVBMI:
		return MaxVector
	}
	return Lane
}
