package conv

import "github.com/tenon/tenon/internal/gpu"

var anyFilter = microtile{height: 8, width: 1}

var directKernels = declareMicrotiles(gpu.Module{Name: "conv_direct", Source: "direct.cl", Heavy: true}, "convolve",
	microtile{height: 4, width: 4, side: 3, stride: 1, centred: true}, // a taller one is slower on an H100
	microtile{height: 8, width: 2, side: 3, stride: 1},
	microtile{height: 8, width: 1, side: 3, stride: 2},
	microtile{height: 8, width: 2, side: 5, stride: 1},
	microtile{height: 4, width: 1, side: 5, stride: 2},
	microtile{height: 8, width: 2, side: 7, stride: 1},
	anyFilter,
	microtile{height: 8, width: 1, longSums: true},
)

func (c *convolution) suitsDirect(tensorCores bool) bool {
	const (
		mostOutputs           = 12  // in a group: so few leave most of a tile empty
		mostBesideTensorCores = 4   // which are fast enough to waste
		shortSum              = 256 // a longer one is worth splitting, unless the device is full anyway
		busyMicrotiles        = 512 // for each compute unit
	)
	if c.groupOutputs() > mostOutputs || tensorCores && c.groupOutputs() > mostBesideTensorCores {
		return false
	}
	_, _, microtiles := anyFilter.cover(&c.dst)
	return c.groupInputs() == 1 || c.terms() <= shortSum || microtiles >= busyMicrotiles*c.Queue.ComputeUnits()
}

func (c *convolution) direct() error {
	return c.launchMicrotiles(directKernels, &c.dst, &c.src, &c.Window, c.terms(), c.layer(),
		c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, c.Residual)
}
