package movement

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/guard"
)

// The tests of internal/cpu/movement compare these routines with a plain loop. Here each is compared with its Go fallback
// at every alignment, with both regions against a guard page or a few bytes from one.
type rig struct {
	t              *testing.T
	src, dst, want []byte
}

const arena = 64 << 10

func newRig(t *testing.T) *rig {
	r := &rig{t: t, src: guard.Pages(t, arena), dst: guard.Pages(t, arena), want: make([]byte, arena)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.src)
	return r
}

// compare runs a block whose regions span the given bytes. The destination starts at each multiple of align.
func (r *rig) compare(tier isa.Tier, routine func(isa.Tier, *Block), b Block, dstSpan, srcSpan, align int) {
	r.t.Helper()
	if testing.Short() && align == 1 {
		align = 21
	}
	size := (dstSpan + 2*Line - 1) &^ (Line - 1)
	dst, want := r.dst[arena-size:], r.want[:size]
	for shift := 0; shift+dstSpan <= size; shift += align {
		copy(dst, r.src[arena/2:])
		copy(want, dst)
		b.Src, b.Dst = unsafe.Pointer(&r.src[shift/align%2*(arena-srcSpan)]), unsafe.Pointer(&want[shift])
		routine(isa.Generic, &b)
		b.Dst = unsafe.Pointer(&dst[shift])
		routine(tier, &b)
		Fence(tier)
		if !bytes.Equal(dst, want) {
			r.t.Fatalf("%v differs from its Go fallback, %d bytes into a line: %+v", tier, shift, b)
		}
	}
}

func eachTier(t *testing.T, test func(r *rig, tier isa.Tier)) {
	if isa.Best() == isa.Generic {
		t.Skip("no assembly is usable")
	}
	for _, tier := range isa.Usable()[1:] {
		test(newRig(t), tier)
	}
}

func TestRowsAndStream(t *testing.T) {
	eachTier(t, func(r *rig, tier isa.Tier) {
		for run := 1; run <= 5*Line; run++ {
			index := [3 + Lookahead]int{2 * run, 0, run}
			for _, b := range []Block{{DstStep: run, SrcStep: run}, {DstStep: run + 9, SrcStep: run}, {DstStep: run, Index: &index[0]}} {
				b.Run, b.Count = run, 3
				r.compare(tier, Rows, b, 2*b.DstStep+run, 3*run, 1)
				if run >= MinStream {
					r.compare(tier, Stream, b, 2*b.DstStep+run, 3*run, 1)
				}
			}
		}
	})
}

func TestSplat(t *testing.T) {
	eachTier(t, func(r *rig, tier isa.Tier) {
		for width := 1; width <= Lane; width *= 2 {
			for run := Lane; run <= 5*Line; run += width {
				r.compare(tier, Splat, Block{Run: run, Count: 2, DstStep: run + 5, SrcStep: width, Width: width}, 2*run+5, 2*width, 1)
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	eachTier(t, func(r *rig, tier isa.Tier) {
		for width := 1; width <= 8; width *= 2 {
			for rows := MinTranspose(width); rows <= 2*Lane/width+1; rows++ {
				for run := MinTranspose(width) * width; run <= 2*MaxVector+width; run += width {
					b := Block{Run: run, Count: rows, DstStep: rows*width + 1, SrcStep: run, Width: width}
					r.compare(tier, Transpose, b, run/width*b.DstStep-1, rows*run, 47)
				}
			}
		}
	})
}

func TestShuffle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	eachTier(t, func(r *rig, tier isa.Tier) {
		for _, vector := range []int{Lane, WidestShuffle(tier)} {
			for windows := 1; windows <= MaxWindows; windows++ {
				for count := 1; count <= 10; count++ {
					compare := func(made, streaming, align int) {
						table := &Table{Vector: vector, Windows: windows}
						for w := range windows {
							table.Offset[w] = 21 * w
							copy(table.Index[w][:], bytes.Repeat([]byte{None}, vector))
						}
						for place := range made {
							table.Index[random.IntN(windows)][place] = byte(random.IntN(vector))
						}
						b := Block{Count: count, DstStep: made, SrcStep: 37, Table: table, Streaming: streaming}
						r.compare(tier, Shuffle, b, (count-1)*made+vector, (count-1)*b.SrcStep+table.Offset[windows-1]+vector, align)
					}
					compare(vector-3, 0, 1)
					compare(vector, 0, 1)
					compare(vector, 1, Line)
				}
			}
		}
	})
}
