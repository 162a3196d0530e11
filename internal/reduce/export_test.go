package reduce

import "testing"

// Shrink makes small arrays take the paths of huge ones, until the test ends.
func Shrink(t *testing.T) {
	tile, part, search := tileBytes, partBytes, longestNarrowSearch
	t.Cleanup(func() { tileBytes, partBytes, longestNarrowSearch = tile, part, search })
	tileBytes, partBytes, longestNarrowSearch = 1024, 64, 600
}
