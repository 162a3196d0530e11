package conv

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

const room = 64 << 10

// numbers returns guarded memory that holds no NaN or infinity, whichever float it is read as.
func numbers(t *testing.T) []byte {
	memory, r := guard.Pages(t, room), rand.New(rand.NewPCG(1, 2))
	for i := range memory {
		memory[i] = byte(r.Uint32()) &^ 0x40
	}
	return memory
}

func TestCopiesMatchFallbacksAndStayInside(t *testing.T) {
	src, dst := numbers(t), guard.Pages(t, room)
	for to := range copies {
		for from, routines := range copies[to] {
			if routines == nil {
				continue
			}
			to, from := tensor.DType(to), tensor.DType(from)
			for columns := 1; columns <= 70; columns++ {
				for step := 1; step <= 3; step++ {
					for _, atEnd := range []bool{false, true} {
						// The box begins the guarded memory, or ends it.
						place := func(memory []byte, size, step int) (Place, []byte) {
							row := (columns*step + 3) * size
							used := guarded(memory, 5*row+((columns-1)*step+1)*size, atEnd)
							return Place{unsafe.Pointer(&used[0]), 3 * row, row, step * size}, used
						}
						box := Box{Planes: 2, Rows: 3, Columns: columns}
						var got, want []byte
						box.Src, _ = place(src, from.Size(), step)
						box.Dst, got = place(dst, to.Size(), 1)
						for _, tier := range isa.Usable() {
							clear(got)
							if box.Copy(tier, to, from); tier == isa.Generic {
								want = bytes.Clone(got)
							} else if !bytes.Equal(got, want) {
								t.Fatalf("%v from %v on %v differs from its fallback for %+v", to, from, tier, box)
							}
						}
					}
				}
			}
		}
	}
}

// guarded returns some bytes that begin memory, or end it.
func guarded(memory []byte, bytes int, atEnd bool) []byte {
	if atEnd {
		return memory[len(memory)-bytes:]
	}
	return memory[:bytes]
}

// Boxes that are transposed, and packings that do the same.
func TestTransposesMatchFallbacksAndStayInside(t *testing.T) {
	src, dst := numbers(t), guard.Pages(t, room)
	for to := range copies {
		for from, routines := range copies[to] {
			to, from := tensor.DType(to), tensor.DType(from)
			for columns := 1; routines != nil && columns <= 35; columns++ {
				for i, rows := range []int{3, 8, 19, 64} {
					first, got := &guarded(src, rows*columns*from.Size(), i%2 > 0)[0], guarded(dst, rows*columns*to.Size(), columns%2 > 0)
					box := Box{
						Dst: Place{Data: unsafe.Pointer(&got[0]), Row: to.Size(), Step: rows * to.Size()},
						Src: Place{Data: unsafe.Pointer(first), Row: columns * from.Size(), Step: from.Size()}, Planes: 1, Rows: rows, Columns: columns,
					}
					box.Copy(isa.Generic, to, from)
					want, places := bytes.Clone(got), make([]int, columns)
					for column := range places {
						places[column] = column * box.Dst.Step
					}
					for _, tier := range isa.Usable() {
						clear(got)
						if box.Copy(tier, to, from); !bytes.Equal(got, want) {
							t.Fatalf("%v from %v on %v differs from its fallback for %+v", to, from, tier, box)
						}
						if to < tensor.F32 || packs[from][tier] == nil || rows < 64 || columns < Lanes(tier, to) {
							continue
						}
						clear(got)
						packing := Packing{Dst: box.Dst.Data, Places: &places[0], Src: box.Src.Data, SrcRow: box.Src.Row, Rows: rows, Columns: columns}
						if packing.Run(tier, from); !bytes.Equal(got, want) || packing.Finite != 1 {
							t.Fatalf("%v on %v is packed wrongly for %+v", from, tier, packing)
						}
					}
				}
			}
		}
	}
}

func TestFoldsMatchFallbacks(t *testing.T) {
	t.Run("float32", foldsMatchFallbacks[float32])
	t.Run("float64", foldsMatchFallbacks[float64])
}

func foldsMatchFallbacks[T float32 | float64](t *testing.T) {
	const row = 20 * 16 // the elements in the most vectors tried
	dt, r := tensor.DTypeOf[T](), rand.New(rand.NewPCG(3, 4))
	size, values := dt.Size(), make([]T, MaxRows*row)
	for i := range values {
		values[i] = T(r.IntN(17) - 8)
	}
	taps, data := []int{}, unsafe.Pointer(&values[0])
	for i := range 23 { // enough for each loop
		taps = append(taps, (i/3*11%40+[]int{0, 1, 37}[i%3])*size)
	}
	for name, fold := range map[string]*Fold{"MulAdd": &MulAdd, "Sum": &Sum, "Max": &Max} {
		for rows, routines := range fold[dt] {
			// run returns the totals after a sum is begun and then resumed.
			run := func(tier isa.Tier, length int) []byte {
				sums := make([]T, MaxRows*row)
				groups, start, relu := 3, data, 0
				for range 2 {
					fold.Run(tier, dt, rows, &Microkernel{
						Sums: unsafe.Pointer(&sums[0]), SumsRow: row * size, Vectors: length / Lanes(tier, dt),
						Source: data, Taps: &taps[0], Count: len(taps), InThrees: groups / 3, Weights: data, WeightsRow: 7 * size,
						Start: start, ReLU: relu, Groups: groups, SourceGroup: 11 * size,
					})
					if groups, start = 1, nil; fold == &MulAdd {
						relu = length / Lanes(isa.Best(), dt) % 2
					}
				}
				return unsafe.Slice((*byte)(unsafe.Pointer(&sums[0])), len(sums)*size)
			}
			for _, tier := range isa.Usable()[1:] {
				unit := max(Lanes(tier, dt), genericLanes)
				for length := unit; routines != nil && length <= 20*unit; length += unit {
					if !bytes.Equal(run(tier, length), run(isa.Generic, length)) {
						t.Fatalf("%s on %v differs from its fallback for %d rows of %d", name, tier, rows, length)
					}
				}
			}
		}
	}
}
