package conv

import (
	"fmt"

	"github.com/tenon/tenon/internal/gpu"
)

// A square is a filter that the direct kernel is unrolled for. The zero value stands for any filter.
type square struct{ side, stride int }

// strip is two wide where neighbouring columns share most of their pixels.
func (s square) strip() strip {
	if s.stride == 1 {
		return strip{8, 2}
	}
	return strip{8, 1}
}

func (s square) declare() *kernels {
	return declare(gpu.Module{
		Name: fmt.Sprintf("conv_direct%d_%d", s.side, s.stride), Source: "direct.cl", GroupSize: 128,
		Defines: s.strip().defines(define("SIDE", s.side), define("STRIDE", s.stride)),
	}, "convolve", floats[:])
}

var directKernels = func() map[square]*kernels {
	all := map[square]*kernels{}
	for _, s := range []square{{}, {3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}} {
		all[s] = s.declare()
	}
	return all
}()

// mostDirectOutputs is the most outputs in a group that leave too much of a tile empty.
const mostDirectOutputs = 12

func (c *convolution) suitsDirect() bool {
	const (
		shortSum   = 256 // a longer one is worth cutting into parts, unless the device is full anyway
		busyStrips = 512 // for each compute unit
	)
	if c.groupOutputs() > mostDirectOutputs {
		return false
	}
	_, _, strips := square{}.strip().cover(&c.dst)
	return c.groupInputs() == 1 || c.terms() <= shortSum || strips >= busyStrips*c.computeUnits()
}

func (c *convolution) direct() error {
	s := square{c.Taps[0], c.Strides[0]}
	if directKernels[s] == nil || c.Taps[1] != s.side || c.Strides[1] != s.stride || c.Dilations != [2]int{1, 1} {
		s = square{}
	}
	return c.launchStrips(directKernels[s], s.strip(), c.layer(), &c.dst, c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias)
}
