package gemm

import (
	"testing"

	"github.com/tenon/tenon/internal/gpu/wgmma"
)

// LowerPackLimit makes small factors take several blocks, until the test ends.
func LowerPackLimit(t *testing.T, limit int) {
	old := packLimit
	packLimit = limit
	t.Cleanup(func() { packLimit = old })
}

// MultiplyBy runs p, whose factors are aligned, by a plan for Hopper.
func (e Engine) MultiplyBy(p *Product, pl *wgmma.Plan) error { return e.wgmma(p, pl) }
