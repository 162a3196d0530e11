package view

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/machine"
)

func block(b *machine.Buffer, offset, rows, columns, pitch int) *Handle {
	v := View{Device: machine.Host(), Buffer: b, Width: 1, Rank: 2, Offset: offset, Shape: [MaxRank]int{rows, columns}, Strides: [MaxRank]int{pitch, 1}}
	v.Refresh()
	return NewHandle(&v)
}

func bufferOf(size int) *machine.Buffer {
	return machine.WrapHost(unsafe.Pointer(&make([]byte, size)[0]), size)
}

func TestFindOverlapAgreesWithEveryPair(t *testing.T) {
	r, b, overlapping := rand.New(rand.NewPCG(1, 2)), bufferOf(1<<14), 0
	for range 2000 {
		var handles []*Handle
		for range 2 + r.IntN(14) {
			handles = append(handles, block(b, r.IntN(900), 1+r.IntN(6), 1+r.IntN(3), []int{300, 300, 150, 299}[r.IntN(4)]))
		}
		want := false
		for i, a := range handles {
			want = want || slices.ContainsFunc(handles[:i], func(h *Handle) bool { return Overlap(a.View(), h.View()) })
		}
		i, j, found := FindOverlap(handles)
		if found != want || found && (i >= j || !Overlap(handles[i].View(), handles[j].View())) {
			t.Fatalf("got %d, %d, %v; want an overlap: %v", i, j, found, want)
		}
		if found {
			overlapping++
		}
	}
	if overlapping < 200 || overlapping > 1800 {
		t.Errorf("%d of 2000 trials overlap, want a mix", overlapping)
	}
}

// Comparing every pair of these would outlast the test's time limit.
func TestFindOverlapAmongManyColumns(t *testing.T) {
	const columns = 300_000
	b, handles := bufferOf(3*columns), make([]*Handle, columns)
	for i := range handles {
		handles[i] = block(b, i, 3, 1, columns)
	}
	if i, j, found := FindOverlap(handles); found {
		t.Errorf("columns %d and %d overlap", i, j)
	}
	if i, j, found := FindOverlap(append(handles, block(b, columns+7, 1, 1, 1))); i != 7 || j != columns || !found {
		t.Errorf("got %d, %d, %v; want column 7 and the last view", i, j, found)
	}
}
