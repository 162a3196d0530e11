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
	for _, size := range []*int{&b.wideStrip, &b.narrowStrip, &b.wideStage, &b.narrowStage, &b.totals, &b.finished, &b.bandStage, &b.bandTotals} {
		*size /= by
	}
}

// ShortenSums lowers the most terms to an accumulator, until the test ends.
func ShortenSums(t *testing.T, terms int) {
	usual := maxTerms
	t.Cleanup(func() { maxTerms = usual })
	maxTerms = terms
}

// Ways are the names that Prefer takes.
var Ways = [...]string{ifFaster: "chosen", always: "panels", never: "strips"}

// Prefer makes every tier that can take the way of an index in Ways, until the test ends.
func Prefer(t testing.TB, way int) {
	usual := usePanels
	t.Cleanup(func() { usePanels = usual })
	for _, tier := range [...]isa.Tier{isa.Generic, isa.AVX2, isa.AVX512} {
		usePanels[tier] = preference(way)
	}
}
