package movement

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/ops/opdef"
)

var filterNames = [...]string{loop.Nearest: "nearest", loop.Linear: "linear", loop.Cubic: "cubic"}

// Resamplings describes the height and the width of a call of Resize.
func Resamplings(c *dispatch.Call, p *opdef.ResizeParams) (axes [2]loop.Resampling) {
	filter := loop.Filter(slices.Index(filterNames[:], p.Mode))
	for i := range axes {
		axes[i] = loop.NewResampling(c.Input(0).Shape()[2+i], p.Size[i], filter, p.AlignCorners, p.Antialias)
	}
	return axes
}
