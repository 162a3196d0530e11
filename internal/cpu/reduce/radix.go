package reduce

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
)

// These sort words: distinct uint64s, whose high bits are a key and whose low bits a position. They start in the order
// of their positions, so a stable sort need not look at the bits below the lowest of the key.

const (
	fewWords    = 24       // are quicker to compare in pairs
	cachedWords = 48 << 10 // fit a core's cache, with room to move
	splitBits   = 11       // the digit by which more words are first split
)

// A wordRange says which bits of some words differ, once base is taken from each: those below top.
type wordRange struct {
	base uint64
	top  int
}

// surveyWords also reports whether the words are in order already.
func surveyWords(words []uint64, lowest int) (_ wordRange, sorted bool) {
	rising := 1
	for rising < len(words) && words[rising-1] < words[rising] {
		rising++
	}
	if rising == len(words) {
		return wordRange{}, true
	}
	low, high := words[0], words[rising-1]
	for _, w := range words[rising:] {
		low, high = min(low, w), max(high, w)
	}
	low = low >> lowest << lowest
	return wordRange{low, bits.Len64(high - low)}, false
}

// sortWords sorts words by their bits from the lowest'th up. It returns the result, which is in words or in spare, which is as long.
func sortWords(words, spare []uint64, lowest int, threaded bool) []uint64 {
	r, sorted := surveyWords(words, lowest)
	switch {
	case sorted:
		return words
	case len(words) <= fewWords:
		rankWords(spare, words)
		return spare
	case len(words) > cachedWords:
		splitWords(spare, words, r, lowest, threaded)
		return spare
	}
	// Three digits tell nearly all of so few words apart. What they leave tied is sorted afterwards.
	shift := max(r.top-3*digitBits, lowest)
	if words, spare = sortByThreeDigits(words, spare, r, uint(shift)); shift > lowest {
		sortTies(words, spare, r.base, uint(shift), lowest)
	}
	return words
}

// sortInPlace is sortWords with the result in words.
func sortInPlace(words, spare []uint64, lowest int, threaded bool) {
	if sorted := sortWords(words, spare, lowest, threaded); &sorted[0] != &words[0] {
		copy(words, sorted)
	}
}

// rankWords puts each word after as many as are less than it. It has no branch to mispredict.
func rankWords(sorted, words []uint64) {
	for _, w := range words {
		var place uint64
		for _, other := range words {
			_, less := bits.Sub64(other, w, 0)
			place += less
		}
		sorted[place] = w
	}
}

// sortByThreeDigits sorts by the bits from shift on, of which at most three digits differ. It returns the result, and the other slice.
func sortByThreeDigits(words, spare []uint64, r wordRange, shift uint) (sorted, other []uint64) {
	var counts [3][1 << digitBits]uint32
	for _, w := range words {
		digits := (w - r.base) >> (shift % 64)
		counts[0][uint8(digits)]++
		counts[1][uint8(digits>>digitBits)]++
		counts[2][uint8(digits>>(2*digitBits))]++
	}
	var low, middle, high uint32
	for digit := range counts[0] {
		low, counts[0][digit] = low+counts[0][digit], low
		middle, counts[1][digit] = middle+counts[1][digit], middle
		high, counts[2][digit] = high+counts[2][digit], high
	}
	for pass := 0; int(shift) < r.top; pass, shift = pass+1, shift+digitBits {
		placeByDigit(spare, words, &counts[pass], r.base, shift)
		words, spare = spare, words
	}
	return words, spare
}

//go:noinline
func placeByDigit(dst, words []uint64, next *[1 << digitBits]uint32, base uint64, shift uint) {
	for _, w := range words {
		at := &next[uint8((w-base)>>(shift%64))]
		dst[*at] = w
		*at++
	}
}

// sortTies finishes words that are in the order of their bits from shift on.
func sortTies(words, spare []uint64, base uint64, shift uint, lowest int) {
	for i := 1; i < len(words); i++ {
		if words[i-1] < words[i] {
			continue
		}
		first, end, tied := i-1, i+1, (words[i]-base)>>shift
		for first > 0 && (words[first-1]-base)>>shift == tied {
			first--
		}
		for end < len(words) && (words[end]-base)>>shift == tied {
			end++
		}
		sortInPlace(words[first:end], spare[first:end], lowest, false)
		i = end
	}
}

// splitWords sorts many words into dst: by their highest digit, and then each of those buckets by itself, in the cache.
func splitWords(dst, words []uint64, r wordRange, lowest int, threaded bool) {
	parts, shift := 1, uint(max(r.top-splitBits, lowest))
	if threaded {
		parts = min(2*parallel.Threads(), len(words)/(cachedWords/4))
	}
	next, length := hostmem.Scratch[[1 << splitBits]int](parts), numeric.CeilDiv(len(words), parts)
	eachPart := func(visit func(words []uint64, next *[1 << splitBits]int)) {
		parallel.For(parts, 1, func(first, end int) {
			for part := first; part < end; part++ {
				visit(words[part*length:min((part+1)*length, len(words))], &next[part])
			}
		})
	}
	eachPart(func(words []uint64, counts *[1 << splitBits]int) { countBuckets(words, counts, r.base, shift) })
	starts := make([]int, 1, 1<<splitBits+1) // of the buckets that are not empty
	for digit := range 1 << splitBits {
		total := starts[len(starts)-1]
		for part := range next {
			total, next[part][digit] = total+next[part][digit], total
		}
		if total > starts[len(starts)-1] {
			starts = append(starts, total)
		}
	}
	eachPart(func(words []uint64, next *[1 << splitBits]int) { fillBuckets(dst, words, next, r.base, shift) })
	if int(shift) == lowest {
		return
	}
	// A thread takes the buckets that start in its range of the words.
	forRanges(len(words), threaded, func(first, end int) {
		for bucket, _ := slices.BinarySearch(starts, first); starts[bucket] < end; bucket++ {
			low, high := starts[bucket], starts[bucket+1]
			sortInPlace(dst[low:high], words[low:high], lowest, threaded && high-low > len(words)/parts)
		}
	})
}

//go:noinline
func countBuckets(words []uint64, counts *[1 << splitBits]int, base uint64, shift uint) {
	for _, w := range words {
		counts[(w-base)>>(shift%64)%(1<<splitBits)]++
	}
}

//go:noinline
func fillBuckets(dst, words []uint64, next *[1 << splitBits]int, base uint64, shift uint) {
	for _, w := range words {
		at := &next[(w-base)>>(shift%64)%(1<<splitBits)]
		dst[*at] = w
		*at++
	}
}

// forRanges covers n words with calls of body, on several threads if it may.
func forRanges(n int, threaded bool, body func(first, end int)) {
	if threaded {
		parallel.For(n, 8<<10, body)
	} else {
		body(0, n)
	}
}
