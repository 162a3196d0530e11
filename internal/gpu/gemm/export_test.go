package gemm

import (
	"testing"

	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

// LowerPackLimit makes small factors take several blocks, until the test ends.
func LowerPackLimit(t *testing.T, limit int) { lower(t, &packLimit, limit) }

// LowerPanelLimit does the same for weights that are converted.
func LowerPanelLimit(t *testing.T, limit int) { lower(t, &panelLimit, limit) }

func lower(t *testing.T, variable *int, limit int) {
	old := *variable
	*variable = limit
	t.Cleanup(func() { *variable = old })
}

// MultiplyBy runs p, whose factors are aligned, by a plan for Hopper.
func (e Engine) MultiplyBy(p *Product, pl *wgmma.Plan) error { return e.wgmma(p, pl) }

// MultiplyPackedBy is MultiplyBy for an A of packed weights. It chooses the tile's stages.
func (e Engine) MultiplyPackedBy(p *Product, weight tensor.DType, pl wgmma.Plan) error {
	return e.wgmmaPacked(p, weight, &pl)
}

// MultiplyJoinedBy runs g's layers as one kernel, by a plan for Hopper.
func (e Engine) MultiplyJoinedBy(g *Gemv, pl *wgmma.Plan, transposed bool) error {
	return e.multiplyJoined(g, pl, transposed)
}
