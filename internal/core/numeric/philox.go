package numeric

import "math/bits"

// The constants of Philox4x32, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
const (
	PhiloxRounds      = 10
	PhiloxMultiplier0 = 0xd2511f53
	PhiloxMultiplier1 = 0xcd9e8d57
	PhiloxKeyStep0    = 0x9e3779b9
	PhiloxKeyStep1    = 0xbb67ae85
)

// Philox returns block n of the random words of an op's key: Philox4x32-10 with the key key[0] and the counter (n, key[1]).
func Philox(key [2]uint64, n uint64) [4]uint32 {
	k0, k1 := uint32(key[0]), uint32(key[0]>>32)
	c0, c1, c2, c3 := uint32(n), uint32(n>>32), uint32(key[1]), uint32(key[1]>>32)
	for range PhiloxRounds {
		high0, low0 := bits.Mul32(PhiloxMultiplier0, c0)
		high1, low1 := bits.Mul32(PhiloxMultiplier1, c2)
		c0, c1, c2, c3 = high1^c1^k0, low1, high0^c3^k1, low0
		k0, k1 = k0+PhiloxKeyStep0, k1+PhiloxKeyStep1
	}
	return [4]uint32{c0, c1, c2, c3}
}
