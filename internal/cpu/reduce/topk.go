package reduce

import (
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/tensor"
)

// positions is TopK's third operand.
const positions = result + 1

// TopK sets values to the k > 0 largest elements of each line of an axis, in descending order, and indices to their
// positions. NaN is largest, and of equal elements the first comes first. It ignores x.Reduced.
//
// A long line is cut into chunks, whose maxima the vector code finds. The k best elements are in the k chunks
// that have the best maxima, so only those are looked at one by one.
func TopK(values, indices *Array, x *Input, axis, k int) {
	s := newSelector()
	s.make([]*Array{source: &x.Array, result: values, positions: indices}, x, axis, k)
	if panels := s.kept.boxes; panels > 1 && repaysThreads(costOf(s.kept.Len(), s.lineCost())) {
		parallel.For(panels, 1, s.helpFunc)
	} else {
		s.selectPanels(0, panels)
	}
	s.release()
}

// A selection is the plan of a call of TopK.
type selection struct {
	tier      isa.Tier
	dtype     tensor.DType
	data      [positions + 1]unsafe.Pointer
	steps     [positions + 1]int // along a line
	kept      cut
	length, k int

	chunk, chunks int  // the length and the number of whole chunks in a line, or 0
	byPasses      bool // whether a line is so short that each winner gets a pass of its own
}

// A selector is the state of one thread in a call of TopK.
type selector struct {
	selection
	maxima                 []uint64 // of each chunk of each line of a panel, in the input's dtype
	bestChunks, bestValues topKBuffer
	helpFunc               func(first, end int)
}

var selectors sync.Pool

func newSelector() *selector {
	s, ok := selectors.Get().(*selector)
	if !ok {
		s = new(selector)
		s.helpFunc = s.help
	}
	return s
}

func (s *selector) release() {
	clear(s.data[:])
	selectors.Put(s)
}

func (s *selection) make(arrays []*Array, x *Input, axis, k int) {
	s.tier, s.dtype, s.length, s.k = x.Tier, x.DType, x.Shape[axis], k
	for i, a := range arrays {
		s.data[i], s.steps[i] = a.Data, a.Strides[axis]
	}
	s.kept.reset(len(arrays))
	for other, dim := range x.Shape[:x.Rank] {
		if other != axis {
			s.kept.add(dim, other, arrays)
		}
	}
	s.kept.Simplify()

	// A chunk has about √(length/k) elements, which balances finding the k best chunks against searching them.
	const shortestChunk, fewestChunksPerWinner = 4, 2
	s.chunk, s.chunks = max(1<<(bits.Len(uint(s.length/k))/2), shortestChunk), 0
	s.byPasses = s.length <= longestScanned && s.length*k <= mostScanned && x.DType != tensor.I64 && x.DType != tensor.U64
	if !s.byPasses && s.length > fewEntries && s.length/s.chunk/k >= fewestChunksPerWinner {
		s.chunks = s.length / s.chunk
	}
	lines := 2 * partBytes / s.lineCost()
	if s.kept.distance(s.kept.Rank-1) < numeric.Abs(s.steps[source]) {
		const linesSideBySide = 32 // so that whole cache lines are used
		lines = max(lines, linesSideBySide)
	}
	s.kept.divide(min(max(lines, 1), s.kept.last()))
}

// lineCost returns the work in a line, as bytes to read.
func (s *selection) lineCost() int {
	const perKey, perWinner = 64, 512
	looked := s.length
	if s.chunks > 0 {
		looked = s.chunks + s.k*s.chunk
	}
	if s.byPasses {
		const perLook = 32
		return s.length*(s.k+2)*perLook + s.k*perKey
	}
	return int(min(int64(s.length)*int64(s.dtype.Size())+int64(looked)*perKey+int64(s.k)*perWinner, math.MaxInt32))
}

func (s *selector) help(first, end int) {
	helper := newSelector()
	helper.selection = s.selection
	helper.selectPanels(first, end)
	helper.release()
}

func (s *selector) selectPanels(first, end int) {
	var panel box
	for i := first; i < end; i++ {
		if s.kept.locate(&panel, i); s.chunks > 0 {
			s.findMaxima(&panel)
		}
		switch s.dtype.Size() {
		case 1:
			selectPanel[uint8](s, &panel)
		case 2:
			selectPanel[uint16](s, &panel)
		case 4:
			selectPanel[uint32](s, &panel)
		default:
			selectPanel[uint64](s, &panel)
		}
	}
}

func (s *selector) findMaxima(panel *box) {
	size, step := s.dtype.Size(), s.steps[source]
	words := (panel.count*s.chunks*size + 7) / 8
	s.maxima = hostmem.Resize(s.maxima, words)
	Max.Run(&Array{unsafe.Pointer(&s.maxima[0]), [loop.MaxRank]int{s.chunks, 1}}, &Input{
		Array: Array{
			unsafe.Add(s.data[source], panel.offsets[source]*size),
			[loop.MaxRank]int{s.kept.step(source), s.chunk * step, step},
		},
		Tier: s.tier, DType: s.dtype,
		Rank: 3, Shape: [loop.MaxRank]int{panel.count, s.chunks, s.chunk}, Reduced: [loop.MaxRank]bool{2: true},
	})
}

// A line is short up to this length, and this many elements in all its passes. Integers of 64 bits have no spare key to mark a taken element.
const longestScanned, mostScanned = 128, 512

// selectByPasses is selectPanel for short lines. A winner's key becomes 0, which is below all others.
func selectByPasses[W word](s *selector, panel *box) {
	var room [longestScanned]uint64
	o, lift := orderingOf[W](s.dtype), uint64(numeric.OneIf(s.dtype.Size() < 8)) // no float has the key 0
	for line := range panel.count {
		offset := func(operand int) int { return panel.offsets[operand] + line*s.kept.step(operand) }
		x, keys := rowOf[W](s.data[source], offset(source), s.steps[source]), room[:s.length]
		values := rowOf[W](s.data[result], offset(result), s.steps[result])
		indices := rowOf[int64](s.data[positions], offset(positions), s.steps[positions])
		readKeys(keys, o, x, lift)
		for i := range s.k {
			at := firstLargest(keys)
			*values.at(i), *indices.at(i), keys[at] = *x.at(at), int64(at), 0
		}
	}
}

func selectPanel[W word](s *selector, panel *box) {
	if s.byPasses {
		selectByPasses[W](s, panel)
		return
	}
	o, best := orderingOf[W](s.dtype), &s.bestValues
	for line := range panel.count {
		offset := func(operand int) int { return panel.offsets[operand] + line*s.kept.step(operand) }
		x := rowOf[W](s.data[source], offset(source), s.steps[source])
		best.reset(s.k, s.length)
		if s.chunks > 0 {
			s.bestChunks.reset(s.k, s.chunks)
			pushRange(&s.bestChunks, o, rowOf[W](unsafe.Pointer(&s.maxima[0]), line*s.chunks, 1), 0, s.chunks)
			best.threshold = s.bestChunks.trim()
			for _, c := range s.bestChunks.entries {
				pushRange(best, o, x, c.at*s.chunk, (c.at+1)*s.chunk)
			}
		}
		pushRange(best, o, x, s.chunks*s.chunk, s.length)

		values := rowOf[W](s.data[result], offset(result), s.steps[result])
		indices := rowOf[int64](s.data[positions], offset(positions), s.steps[positions])
		for i, e := range best.ranked() {
			*values.at(i), *indices.at(i) = *x.at(e.at), int64(e.at)
		}
	}
}
