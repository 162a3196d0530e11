package conv

import (
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
)

// ShrinkBudget divides every size by which calls are cut, until the test ends.
func ShrinkBudget(t *testing.T, by int) {
	usual := budget
	t.Cleanup(func() { budget = usual })
	b := &budget
	for _, size := range []*int{&b.wideSumsRow, &b.narrowSumsRow, &b.wideStage, &b.narrowStage, &b.totals, &b.finished, &b.bandStage, &b.bandTotals, &b.implicitStage} {
		*size /= by
	}
}

// ShortenSums lowers the most terms to an accumulator, until the test ends.
func ShortenSums(t *testing.T, terms int) {
	usual := maxTerms
	t.Cleanup(func() { maxTerms = usual })
	maxTerms = terms
}

// Algorithms are the names that Prefer takes.
var Algorithms = [...]string{ifFaster: "chosen", always: "panels", never: "direct"}

// Prefer makes every tier that can use one of Algorithms, by index, until the test ends.
func Prefer(t testing.TB, way int) {
	usual := usePanels
	t.Cleanup(func() { usePanels = usual })
	for _, tier := range [...]isa.Tier{isa.Generic, isa.AVX2, isa.AVX512} {
		usePanels[tier] = preference(way)
	}
}

// PreferImplicit has a matrix unit take every convolution that it can, until the test ends.
func PreferImplicit(t testing.TB) {
	alwaysImplicit = true
	t.Cleanup(func() { alwaysImplicit = false })
}

// PreferSparse has panels skip zeros wherever they can, until the test ends.
func PreferSparse(t testing.TB) {
	alwaysSparse = true
	t.Cleanup(func() { alwaysSparse = false })
}
