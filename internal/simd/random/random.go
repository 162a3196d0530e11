// Package random holds the inner loops that make random words and turn them into floats.
// Their assembly is from internal/simd/gen/cmd/random.
package random

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
)

// Group is the number of words that the loops make or take at a time.
const Group = 128

// A Schedule is the two keys of each of Philox's rounds, and then the high words of its counter.
type Schedule [2*numeric.PhiloxRounds + 2]uint64

// Set makes s the schedule of an op's key.
func (s *Schedule) Set(key [2]uint64) {
	for round := range uint32(numeric.PhiloxRounds) {
		s[2*round] = uint64(uint32(key[0]) + round*numeric.PhiloxKeyStep0)
		s[2*round+1] = uint64(uint32(key[0]>>32) + round*numeric.PhiloxKeyStep1)
	}
	s[len(s)-2], s[len(s)-1] = key[1]&math.MaxUint32, key[1]>>32
}

// Fill sets whole groups of words to those from the start of a block on.
func (s *Schedule) Fill(tier isa.Tier, words []uint32, block uint64) {
	if philox[tier] == nil { // arm64 multiplies 32-bit words as fast with no vectors
		tier = isa.Generic
	}
	philox[tier](&words[0], &s[0], block, len(words))
}

func philoxGeneric(words *uint32, schedule *uint64, block uint64, n int) {
	s := (*Schedule)(unsafe.Pointer(schedule))
	key := [2]uint64{s[0] | s[1]<<32, s[len(s)-2] | s[len(s)-1]<<32}
	blocks := unsafe.Slice((*[4]uint32)(unsafe.Pointer(words)), n/4)
	for i := range blocks {
		blocks[i] = numeric.Philox(key, block+uint64(i))
	}
}

// Positive returns a word as a float32 in (0, 1]. It is finest near 0, where the tails of a distribution come from.
func Positive(word uint32) float32 { return float32(int32(word>>1|1)) * 0x1p-31 }

// MostNoise bounds a word's Gumbel noise, apart from rounding. That is at most -log(Positive(word)),
// and a float's bits are at most its logarithm.
func MostNoise(word uint32) float32 {
	return float32(int32(math.Float32bits(1)-math.Float32bits(Positive(word)))) * (math.Ln2 * 0x1p-23)
}

func uniformGeneric(dst *float32, words *uint32, mask uint64, n int) {
	fractions := unsafe.Slice(dst, n)
	for i, word := range unsafe.Slice(words, n) {
		fractions[i] = float32(word&uint32(mask)>>8) * 0x1p-24
	}
}

func normalGeneric(dst *float32, words *uint32, n int) {
	values, w := unsafe.Slice(dst, n), unsafe.Slice(words, n)
	for i := 0; i < n; i += 2 {
		radius := math.Sqrt(-2 * math.Log(float64(Positive(w[i]))))
		sin, cos := math.Sincos(float64(w[i+1]>>8) * (2 * math.Pi * 0x1p-24))
		values[i], values[i+1] = float32(radius*cos), float32(radius*sin)
	}
}

func skipGeneric(skipped *int64, logits *float32, words *uint32, bounds *float32, n int) {
	x, w, b, i := unsafe.Slice(logits, n), unsafe.Slice(words, n), unsafe.Slice(bounds, 2), 0
	for i < n && x[i]-b[0]+MostNoise(w[i]) < b[1] {
		i++
	}
	*skipped = int64(i)
}
