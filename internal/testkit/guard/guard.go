// Package guard gives tests memory that faults when code strays outside it.
package guard

import "testing"

// Pages is [Map] for memory that is freed when the test ends.
func Pages(t testing.TB, size int) []byte {
	t.Helper()
	memory, free, err := Map(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := free(); err != nil {
			t.Error(err)
		}
	})
	return memory
}

// Map returns size bytes, a multiple of 64 KiB, with an inaccessible page on each side where the system allows that.
func Map(size int) (memory []byte, free func() error, err error) { return mapPages(size) }
