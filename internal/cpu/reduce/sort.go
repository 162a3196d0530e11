package reduce

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/tensor"
)

// A sorting is a call of Sort. Its nest walks the lines of the values, the indices and the source.
type sorting struct {
	lines      loop.Nest
	data       [3]unsafe.Pointer
	steps      [3]int
	dtype      tensor.DType
	length     int
	descending bool
	shared     bool // threads share each line
}

// sortCost is the work of sorting an element, as bytes to read.
const sortCost = 512

var sortSpaces = sync.Pool{New: func() any { return new([]uint64) }}

// Sort sets values to the lines of x along an axis in stable order, and indices, which are int64, to where they came from.
// It is a radix sort of each element's key joined to its position. The caller must defer hostmem.Catch.
func Sort(values, indices *Array, x *Input, axis int, descending bool) {
	s := sorting{dtype: x.DType, length: x.Shape[axis], descending: descending}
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
	const neighbours = 16 // lines that may share cache lines
	own := s
	parallel.For(lines, min(max(4096/s.length, neighbours*oneIf(s.steps[0] != 1)), lines/parallel.Threads()), own.sortLines)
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
	space := sortSpaces.Get().(*[]uint64)
	*space = hostmem.Resize(*space, 2*s.length)
	l := lineSorter[W]{ordering: orderingOf[W](s.dtype), flip: -W(oneIf(s.descending)), positionBits: uint(bits.Len(uint(s.length - 1)))}
	var at loop.Cursor
	at.Seek(&s.lines, s.lines.Rank, first)
	for range end - first {
		l.values, l.indices = rowOf[W](s.data[0], at.Offsets[0], s.steps[0]), rowOf[int64](s.data[1], at.Offsets[1], s.steps[1])
		l.src = rowOf[W](s.data[2], at.Offsets[2], s.steps[2])
		l.sort((*space)[:s.length], (*space)[s.length:], s.shared)
		at.Next(&s.lines)
	}
	sortSpaces.Put(space)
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
		forRanges(len(words), true, func(first, end int) { own.readWords(words[first:end], first) })
	} else {
		l.readWords(words, 0)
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
		forRanges(len(words), true, func(first, end int) { own.writeResults(sorted[first:end], first) })
	} else {
		l.writeResults(sorted, 0)
	}
}

func (l *lineSorter[W]) readWords(words []uint64, first int) {
	o, src, flip, least, dropped, positionBits := l.ordering, l.src, l.flip, l.least, l.dropped%64, l.positionBits%64
	for i := range words {
		words[i] = (uint64(o.key(*src.at(first + i))^flip)-least)>>dropped<<positionBits | uint64(first+i)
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
func (l *lineSorter[W]) writeResults(sorted []uint64, first int) {
	o, src, values, indices, flip, least := l.ordering, l.src, l.values, l.indices, l.flip, l.least
	positionBits, whole := l.positionBits%64, l.dropped == 0
	for i, w := range sorted {
		position := w & (1<<positionBits - 1)
		element, exact := o.element(W(w>>positionBits+least) ^ flip)
		if !exact || !whole {
			element = *src.at(int(position))
		}
		*values.at(first + i), *indices.at(first + i) = element, int64(position)
	}
}
