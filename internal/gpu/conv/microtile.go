package conv

import (
	"fmt"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A microtile is the block of outputs of one work-item, and the windows that it is compiled for: see kernels/microtile.h and square.h.
type microtile struct {
	height, width int
	side, stride  int  // of a square, undilated window; or 0 for any window
	centred       bool // it reads most of each row at once
	longSums      bool // it takes any number of terms
}

// A microtileKernel is one kind of microtile. A list of them is in order of preference, and the last serves any window.
type microtileKernel struct {
	microtile
	kernels *gpu.KernelSet
}

func declareMicrotiles(m gpu.Module, entry string, microtiles ...microtile) []microtileKernel {
	list := make([]microtileKernel, len(microtiles))
	for i, s := range microtiles {
		own, types := m, tensor.FloatTypes
		if s.side != 0 {
			types = tunedTypes
		}
		own.Name, own.GroupSize = fmt.Sprintf("%s%d_%d_%dx%d", m.Name, s.side, s.stride, s.height, s.width), 128
		if s.longSums {
			own.Name, own.Heavy = own.Name+"_long", true
		}
		own.Defines = append([]string{
			gpu.Define("MICROTILE_HEIGHT", s.height), gpu.Define("MICROTILE_WIDTH", s.width),
			gpu.Define("SIDE", s.side), gpu.Define("STRIDE", s.stride), gpu.DefineFlag("CENTRED", s.centred),
			gpu.DefineFlag("LONG_SUMS", s.longSums),
		}, m.Defines...)
		list[i] = microtileKernel{s, declare(own, entry, types)}
	}
	return list
}

func (e Engine) serves(s microtile, dst, src *gpu.Operand, w *Window, terms int) bool {
	if s.side == 0 {
		return s.longSums || terms <= gpu.AccumLength
	}
	if terms > gpu.TileAccumLength(e.DType.Size()) || !HasDenseRows(src) || !HasDenseRows(dst) {
		return false
	}
	if w.Taps != [2]int{s.side, s.side} || w.Strides != [2]int{s.stride, s.stride} || w.Dilations != [2]int{1, 1} {
		return false
	}
	return !s.centred || w.Pads[1] == s.side/2 && dst.Shape[3] == src.Shape[3] && hasAlignedRuns(src, s.width)
}

// cover returns the microtiles down and across an image, and in all.
func (s microtile) cover(dst *gpu.Operand) (down, across, all int) {
	down, across = numeric.CeilDiv(dst.Shape[2], s.height), numeric.CeilDiv(dst.Shape[3], s.width)
	return down, across, dst.Shape[0] * dst.Shape[1] * down * across
}

// launchMicrotiles runs the first of a list that serves the window, and sums of so many terms.
func (e Engine) launchMicrotiles(list []microtileKernel, dst, src *gpu.Operand, w *Window, terms int, l layer, memory ...driver.Memory) error {
	for len(list) > 1 && (list[0].kernels[e.DType] == nil || !e.serves(list[0].microtile, dst, src, w, terms)) {
		list = list[1:]
	}
	f, err := e.function(list[0].kernels)
	if err != nil {
		return err
	}
	down, across, all := list[0].cover(dst)
	p := struct {
		layer
		down, across             gpu.Divisor
		microtiles, channelsLast uint32
	}{
		layer: l, down: gpu.NewDivisor(down), across: gpu.NewDivisor(across), microtiles: uint32(all),
		channelsLast: uint32(numeric.OneIf(HasChannelsLast(src))),
	}
	outputs := f.GroupSize * list[0].height * list[0].width
	grid := gpu.LongGrid{Groups: numeric.CeilDiv(all, f.GroupSize), Cycles: gpu.TileCycles(e.DType.Size(), outputs, 1, terms)}
	return gpu.LaunchLong(e.Queue, f, grid, &p, &p.firstGroup, memory...)
}
