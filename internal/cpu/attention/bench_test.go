package attention

import (
	"testing"

	"github.com/tenon/tenon/tensor"
)

// The package bench times dense calls against the peers. These are the views and masks that it has no rows for.
func BenchmarkViewsAndMasks(b *testing.B) {
	encoder, decoder := sizes{1, 16, 16, 400, 400, 64, 64}, sizes{1, 16, 16, 1, 1000, 64, 64}
	sentence := func(tokens int) sizes { return sizes{1, 12, 12, tokens, tokens, 32, 32} }
	perKey, perPair := [4]int{1, 1, 1, 400}, [4]int{1, 1, 400, 400}
	for _, c := range []struct {
		name    string
		sizes   sizes
		how     arrangement
		mask    [4]int
		attends func(query, key int) bool
	}{
		{name: "encoder/dense", sizes: encoder},
		{name: "encoder/permuted", sizes: encoder, how: permuted},
		{name: "encoder/flipped", sizes: encoder, how: flipped},
		{"encoder/padded", encoder, dense, perKey, func(_, key int) bool { return key < 300 }},
		{"encoder/triangle", encoder, dense, perPair, func(query, key int) bool { return key <= query }},
		{"encoder/speckled", encoder, dense, perPair, func(query, key int) bool { return (query+key)%7 != 0 }},
		{name: "decoder/dense", sizes: decoder},
		{name: "decoder/permuted", sizes: decoder, how: permuted},
		{name: "decoder/flipped", sizes: decoder, how: flipped},
		{"sentence/16", sentence(16), permuted, [4]int{1, 1, 1, 16}, func(_, key int) bool { return key < 13 }},
		{"sentence/32", sentence(32), permuted, [4]int{1, 1, 1, 32}, func(_, _ int) bool { return true }},
		{"sentence/37", sentence(37), permuted, [4]int{1, 1, 1, 37}, func(_, _ int) bool { return true }},
		{"sentence/left", sentence(32), permuted, [4]int{1, 1, 1, 32}, func(_, key int) bool { return key > 2 }},
		{"sentence/256", sentence(256), permuted, [4]int{1, 1, 1, 256}, func(_, key int) bool { return key < 250 }},
		{name: "tiny", sizes: sizes{1, 1, 1, 1, 8, 16, 16}},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := newFixture(b, tensor.F32, c.sizes, c.how)
			if c.attends != nil {
				f.setMask(b, tensor.Bool, c.mask, dense, func(i [4]int) float64 { return hideIf(!c.attends(i[2], i[3])) })
			}
			b.ResetTimer()
			for range b.N {
				f.Run()
			}
		})
	}
}
