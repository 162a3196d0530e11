package reduce

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// A sorting is a call of Sort. Its nest walks the lines of the values, the indices and the source.
type sorting struct {
	lines      loop.Nest
	data       [3]unsafe.Pointer
	steps      [3]int
	tier       isa.Tier
	dtype      tensor.DType
	length     int
	descending bool
	shared     bool // threads share each line
}

// sortCost is the work of sorting an element, as bytes to read.
const sortCost = 512

// longestInNetwork is the length up to which a sorting network beats the radix sort.
var longestInNetwork = [isa.Count]int{isa.Generic: 32, isa.NEON: 128, isa.AVX2: 256, isa.AVX512: 1024}

type sortSpace struct {
	words   []uint64
	network simd.Network
}

var sortSpaces = sync.Pool{New: func() any { return new(sortSpace) }}

// Sort sets values to the lines of x along an axis in stable order, and indices, which are int64, to where they came from.
// It sorts each element's key joined to its position: by radix, or many short lines by a network.
// The caller must defer hostmem.Catch.
func Sort(values, indices *Array, x *Input, axis int, descending bool) {
	s := sorting{tier: x.Tier, dtype: x.DType, length: x.Shape[axis], descending: descending}
	s.lines.Reset(x.Shape[:x.Rank])
	for k, a := range [...]*Array{values, indices, &x.Array} {
		s.lines.Add(x.Shape[:x.Rank], a.Strides[:], 0)
		s.data[k], s.steps[k] = a.Data, a.Strides[axis]
	}
	s.lines.Shape[axis] = 1
	s.lines.Simplify()
	lines := s.lines.Len()
	threaded := repaysThreads(costOf(lines*s.length, sortCost))
	if s.shared = threaded && s.length > cachedWords && lines < 2*parallel.Threads(); s.shared || !threaded {
		s.sortLines(0, lines)
		return
	}
	own, batch := s, 1
	if s.steps[0] != 1 || s.suitsNetwork() { // neighbours share cache lines, or vectors
		batch = min(2*simd.NetworkLanes, numeric.CeilDiv(lines, parallel.Threads()))
	}
	parallel.For(numeric.CeilDiv(lines, batch), 4096/s.length/batch, func(first, end int) { own.sortLines(first*batch, min(end*batch, lines)) })
}

// suitsNetwork reports whether the lines are short, and their words have room for the whole key.
func (s *sorting) suitsNetwork() bool {
	return s.length > 1 && s.length <= longestInNetwork[s.tier] && s.dtype.Size() < 8
}

func (s *sorting) sortLines(first, end int) {
	switch s.dtype.Size() {
	case 1:
		sortLines[uint8](s, first, end)
	case 2:
		sortLines[uint16](s, first, end)
	case 4:
		sortLines[uint32](s, first, end)
	default:
		sortLines[uint64](s, first, end)
	}
}

// A lineSorter sorts one line. A word has the position in its low bits, and above them as much of the key as fits.
type lineSorter[W word] struct {
	ordering[W]
	flip         W // reverses the order
	src, values  stridedRow[W]
	indices      stridedRow[int64]
	positionBits uint
	dropped      uint   // the low bits of a key that do not fit
	least        uint64 // is taken from every key, so that fewer are dropped
}

func sortLines[W word](s *sorting, first, end int) {
	space := sortSpaces.Get().(*sortSpace)
	l := lineSorter[W]{ordering: orderingOf[W](s.dtype), flip: -W(numeric.OneIf(s.descending)), positionBits: uint(bits.Len(uint(s.length - 1)))}
	var at loop.Cursor
	at.Seek(&s.lines, s.lines.Rank, first)
	for ; s.suitsNetwork() && end-first >= simd.NetworkLanes/2; first += simd.NetworkLanes {
		l.sortTogether(s, &at, min(end-first, simd.NetworkLanes), space)
	}
	for ; first < end; first++ {
		space.words = hostmem.Resize(space.words, 2*s.length)
		l.moveTo(s, &at.Offsets)
		l.sort(space.words[:s.length], space.words[s.length:], s.shared)
		at.Next(&s.lines)
	}
	sortSpaces.Put(space)
}

func (l *lineSorter[W]) moveTo(s *sorting, offsets *[loop.MaxOperands]int) {
	l.values, l.indices = rowOf[W](s.data[0], offsets[0], s.steps[0]), rowOf[int64](s.data[1], offsets[1], s.steps[1])
	l.src = rowOf[W](s.data[2], offsets[2], s.steps[2])
}

// sortTogether sorts the next few lines, each in a lane of the vectors.
func (l *lineSorter[W]) sortTogether(s *sorting, at *loop.Cursor, lines int, space *sortSpace) {
	const lanes = simd.NetworkLanes
	space.words = hostmem.Resize(space.words, (s.length+1)*lanes)
	start := unsafe.Pointer(&space.words[0])
	start = unsafe.Add(start, -uintptr(start)%(8*lanes)) // so that a row is one cache line
	var offsets [lanes][loop.MaxOperands]int
	for lane := range lines {
		offsets[lane] = at.Offsets
		l.moveTo(s, &at.Offsets)
		l.readWords(rowOf[uint64](start, lane, lanes), 0, s.length)
		at.Next(&s.lines)
	}
	space.network.Sort(s.tier, unsafe.Slice((*simd.NetworkRow)(start), s.length))
	for lane := range lines {
		l.moveTo(s, &offsets[lane])
		l.writeResults(rowOf[uint64](start, lane, lanes), 0, s.length)
	}
}

func rowOfWords(words []uint64) stridedRow[uint64] {
	return rowOf[uint64](unsafe.Pointer(&words[0]), 0, 1)
}

func (l *lineSorter[W]) keyAt(position int) uint64 {
	return uint64(l.key(*l.src.at(position)) ^ l.flip)
}

func (l *lineSorter[W]) sort(words, spare []uint64, shared bool) {
	if 8*uint(unsafe.Sizeof(l.flip))+l.positionBits > 64 {
		low, high := l.keyAt(0), l.keyAt(0)
		for i := range words {
			key := l.keyAt(i)
			low, high = min(low, key), max(high, key)
		}
		l.least, l.dropped = low, uint(max(bits.Len64(high-low)+int(l.positionBits)-64, 0))
	}
	if shared {
		own := *l
		forRanges(len(words), true, func(first, end int) { own.readWords(rowOfWords(words), first, end) })
	} else {
		l.readWords(rowOfWords(words), 0, len(words))
	}
	sorted := sortWords(words, spare, int(l.positionBits), shared)
	if &sorted[0] == &spare[0] {
		spare = words
	}
	if l.dropped > 0 {
		l.sortByDropped(sorted, spare, l.dropped)
	}
	if shared {
		own := *l
		forRanges(len(words), true, func(first, end int) { own.writeResults(rowOfWords(sorted), first, end) })
	} else {
		l.writeResults(rowOfWords(sorted), 0, len(sorted))
	}
}

func (l *lineSorter[W]) readWords(words stridedRow[uint64], first, end int) {
	o, src, flip, least, dropped, positionBits := l.ordering, l.src, l.flip, l.least, l.dropped%64, l.positionBits%64
	for i := first; i < end; i++ {
		*words.at(i) = (uint64(o.key(*src.at(i))^flip)-least)>>dropped<<positionBits | uint64(i)
	}
}

// sortByDropped sorts each run of words whose keys differ only in the bits that were dropped.
func (l *lineSorter[W]) sortByDropped(words, spare []uint64, dropped uint) {
	positions, left := uint64(1)<<l.positionBits-1, dropped-min(dropped, 64-l.positionBits)
	for first, end := 0, 1; first < len(words); first, end = end, end+1 {
		for end < len(words) && words[end]^words[first] <= positions {
			end++
		}
		if run := words[first:end]; len(run) > 1 {
			for i, w := range run {
				run[i] = (l.keyAt(int(w&positions))-l.least)&(1<<dropped-1)>>left<<l.positionBits | w&positions
			}
			if sortInPlace(run, spare[first:end], int(l.positionBits), false); left > 0 {
				l.sortByDropped(run, spare[first:end], left)
			}
		}
	}
}

// writeResults makes the values from the keys, which spares a read at random, unless a key has lost bits of its element.
func (l *lineSorter[W]) writeResults(sorted stridedRow[uint64], first, end int) {
	o, src, values, indices, flip, least := l.ordering, l.src, l.values, l.indices, l.flip, l.least
	positionBits, whole := l.positionBits%64, l.dropped == 0
	for i := first; i < end; i++ {
		w := *sorted.at(i)
		position := w & (1<<positionBits - 1)
		element, exact := o.element(W(w>>positionBits+least) ^ flip)
		if !exact || !whole {
			element = *src.at(int(position))
		}
		*values.at(i), *indices.at(i) = element, int64(position)
	}
}
