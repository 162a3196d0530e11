package gemm

import "testing"

// LowerPackLimit makes small factors take several blocks, until the test ends.
func LowerPackLimit(t *testing.T, limit int) {
	old := packLimit
	packLimit = limit
	t.Cleanup(func() { packLimit = old })
}
