package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A strip is the outputs of one work-item: see kernels/strip.h.
type strip struct{ height, width int }

func (s strip) defines(more ...string) []string {
	return append(more, define("STRIP_HEIGHT", s.height), define("STRIP_WIDTH", s.width))
}

// cover returns the strips down and across an image, and in all.
func (s strip) cover(dst *Array) (down, across, all int) {
	down, across = gpu.CeilDiv(dst.Shape[2], s.height), gpu.CeilDiv(dst.Shape[3], s.width)
	return down, across, dst.Shape[0] * dst.Shape[1] * down * across
}

func (e Engine) launchStrips(k *kernels, s strip, l layer, dst *Array, memory ...driver.Memory) error {
	f, err := e.function(k)
	if err != nil {
		return err
	}
	down, across, all := s.cover(dst)
	p := struct {
		layer
		down, across gpu.Divisor
		strips, _    uint32
	}{layer: l, down: gpu.NewDivisor(down), across: gpu.NewDivisor(across), strips: uint32(all)}
	return gpu.Launch(e.Queue, f, gpu.CeilDiv(all, f.GroupSize), &p, memory...)
}
