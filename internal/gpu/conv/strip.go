package conv

import (
	"fmt"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// A strip is the outputs of one work-item, and the windows that it is compiled for: see kernels/strip.h and square.h.
type strip struct {
	height, width int
	side, stride  int  // of a square, undilated window; or 0 for any window
	centred       bool // it reads most of each row at once
	longSums      bool // it takes any number of terms
}

// A stripKernel is one kind of strip. A list of them is in order of preference, and the last serves any window.
type stripKernel struct {
	strip
	kernels *kernels
}

// declareStrips leaves float64 with only the strips for any window: its speed is seldom worth the size of the others.
func declareStrips(m gpu.Module, entry string, strips ...strip) []stripKernel {
	list := make([]stripKernel, len(strips))
	for i, s := range strips {
		own, elements := m, floats[:]
		if s.side != 0 {
			elements = narrowFloats
		}
		own.Name, own.GroupSize = fmt.Sprintf("%s%d_%d_%dx%d", m.Name, s.side, s.stride, s.height, s.width), 128
		if s.longSums {
			own.Name, own.Heavy = own.Name+"_long", true
		}
		own.Defines = append([]string{
			gpu.Define("STRIP_HEIGHT", s.height), gpu.Define("STRIP_WIDTH", s.width),
			gpu.Define("SIDE", s.side), gpu.Define("STRIDE", s.stride), gpu.Define("CENTRED", oneIf(s.centred)),
			gpu.Define("LONG_SUMS", oneIf(s.longSums)),
		}, m.Defines...)
		list[i] = stripKernel{s, declare(own, entry, elements)}
	}
	return list
}

func (e Engine) serves(s strip, dst, src *gpu.Operand, w *Window, terms int) bool {
	if s.side == 0 {
		return s.longSums || terms <= gpu.Chain
	}
	if terms > gpu.TileChain(e.DType.Size()) {
		return false
	}
	if w.Taps != [2]int{s.side, s.side} || w.Strides != [2]int{s.stride, s.stride} || w.Dilations != [2]int{1, 1} {
		return false
	}
	return !s.centred || w.Pads[1] == s.side/2 && dst.Shape[3] == src.Shape[3] && hasAlignedRuns(src, s.width)
}

// cover returns the strips down and across an image, and in all.
func (s strip) cover(dst *gpu.Operand) (down, across, all int) {
	down, across = numeric.CeilDiv(dst.Shape[2], s.height), numeric.CeilDiv(dst.Shape[3], s.width)
	return down, across, dst.Shape[0] * dst.Shape[1] * down * across
}

// launchStrips runs the first of a list that serves the window, and sums of so many terms.
func (e Engine) launchStrips(list []stripKernel, dst, src *gpu.Operand, w *Window, terms int, l layer, memory ...driver.Memory) error {
	for len(list) > 1 && (list[0].kernels.of(e.DType) == nil || !e.serves(list[0].strip, dst, src, w, terms)) {
		list = list[1:]
	}
	f, err := e.function(list[0].kernels)
	if err != nil {
		return err
	}
	down, across, all := list[0].cover(dst)
	p := struct {
		layer
		down, across gpu.Divisor
		strips, _    uint32
	}{layer: l, down: gpu.NewDivisor(down), across: gpu.NewDivisor(across), strips: uint32(all)}
	return gpu.Launch(e.Queue, f, numeric.CeilDiv(all, f.GroupSize), &p, memory...)
}
