package reduce

import "testing"

// Shrink makes small arrays take the paths of huge ones, until the test ends.
func Shrink(t *testing.T) {
	tile, part, search, parked, streamed := tileBytes, partBytes, longestNarrowSearch, mostParked, streamedBytes
	t.Cleanup(func() {
		tileBytes, partBytes, longestNarrowSearch, mostParked, streamedBytes = tile, part, search, parked, streamed
	})
	tileBytes, partBytes, longestNarrowSearch, mostParked, streamedBytes = 1024, 64, 600, 4096, 1024
}
