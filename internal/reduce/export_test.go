package reduce

import "testing"

// Shrink makes small arrays take the paths of huge ones, until the test ends.
func Shrink(t *testing.T) {
	tile, part, search, parked := tileBytes, partBytes, longestNarrowSearch, mostParked
	t.Cleanup(func() { tileBytes, partBytes, longestNarrowSearch, mostParked = tile, part, search, parked })
	tileBytes, partBytes, longestNarrowSearch, mostParked = 1024, 64, 600, 4096
}
