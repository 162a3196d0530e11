package conv

import "testing"

// ShrinkBudget divides every size by which calls are cut, until the test ends.
func ShrinkBudget(t *testing.T, by int) {
	usual := budget
	t.Cleanup(func() { budget = usual })
	b := &budget
	for _, size := range []*int{&b.wideStrip, &b.narrowStrip, &b.wideStage, &b.narrowStage, &b.totals, &b.finished} {
		*size /= by
	}
}

// ShortenSums lowers the most terms to an accumulator, until the test ends.
func ShortenSums(t *testing.T, terms int) {
	usual := maxTerms
	t.Cleanup(func() { maxTerms = usual })
	maxTerms = terms
}
