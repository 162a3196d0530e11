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

// mostDirectOutputs returns how many outputs of a group leave too much of a tile empty. Tensor cores are fast enough to waste more.
func mostDirectOutputs(tensorCores bool) int {
	if tensorCores {
		return 4
	}
	return 12
}

func (c *convolution) suitsDirect(tensorCores bool) bool {
	const (
		shortSum       = 256 // a longer one is worth splitting, unless the device is full anyway
		busyMicrotiles = 512 // for each compute unit
	)
	if c.groupOutputs() > mostDirectOutputs(tensorCores) {
		return false
	}
	if tensorCores && HasChannelsLast(&c.src) && c.groupInputs() >= 2*blockChannels { // they need no copy
		return false
	}
	_, _, microtiles := anyFilter.cover(&c.dst)
	return c.groupInputs() == 1 || c.terms() <= shortSum || microtiles >= busyMicrotiles*c.Queue.ComputeUnits()
}

func (c *convolution) direct() error {
	room := axesPool.Get().(*axes)
	defer axesPool.Put(room)
	if err := c.layFactors(false, room); err != nil {
		return err
	}
	if layoutsDiffer(&c.dst, &c.src) {
		return c.throughScratch(HasChannelsLast(&c.src), func(c convolution) error { return c.directInOneLayout() })
	}
	return c.directInOneLayout()
}

func (c *convolution) directInOneLayout() error {
	if c.groupInputs() == 1 && c.groupOutputs() == 1 && c.suitsStrips(depthwiseStrips, &c.dst, &c.src, &c.Window) {
		return c.launchStrips(depthwiseStrips, &c.dst, &c.Window, c.layer(), c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, c.Residual)
	}
	return c.launchMicrotiles(directKernels, &c.dst, &c.src, &c.Window, c.terms(), c.layer(),
		c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, c.Residual)
}
