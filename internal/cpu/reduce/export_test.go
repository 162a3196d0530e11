package reduce

import "testing"

// Shrink makes small arrays take the paths of huge ones, until the test ends.
func Shrink(t *testing.T) {
	tile, part, search, savedExps, streamed := tileBytes, partBytes, longestNarrowSearch, mostSavedBytes, streamedBytes
	t.Cleanup(func() {
		tileBytes, partBytes, longestNarrowSearch, mostSavedBytes, streamedBytes = tile, part, search, savedExps, streamed
	})
	tileBytes, partBytes, longestNarrowSearch, mostSavedBytes, streamedBytes = 1024, 64, 600, 4096, 1024
}
