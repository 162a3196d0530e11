// Package guard gives tests memory that faults when code strays outside it.
package guard

import "testing"

// Pages returns size bytes, a multiple of 64 KiB, with an inaccessible page on each side where the
// system allows that. They are freed when the test ends.
func Pages(t testing.TB, size int) []byte {
	t.Helper()
	return pages(t, size)
}
