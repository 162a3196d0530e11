package fake

import (
	"fmt"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// Hopper is a change for [NewIdle], which lets its device run the plans for wgmma and TMA.
func Hopper(info *driver.Info) { info.Features = append(info.Features, "sm_90", gpu.HopperFeature) }

func (d *idleDevice) InClusters(size, _, _ int) (driver.Function, int, error) {
	return d, d.info.ComputeUnits / size, nil
}

// MapTensor refuses what CUDA's driver would.
func (d *idleDevice) MapTensor(t gpu.Tiling) (gpu.TensorMap, error) {
	within := func(n, least, most int) bool { return least <= n && n <= most }
	line := t.Box[0] * t.Width
	ok := within(t.Rank, 1, gpu.MaxMapRank) && gpu.Misalignment(t.Memory, t.Offset) == 0 &&
		line%gpu.VectorBytes == 0 && (t.Swizzle == 0 || line <= t.Swizzle)
	for axis := range t.Rank {
		ok = ok && t.Shape[axis] > 0 && within(t.Steps[axis], 0, 8) && (axis == 0 || gpu.MappableStride(t.Strides[axis]*t.Width))
		if !t.Im2col || axis < 2 {
			ok = ok && within(t.Box[axis], 1, 256)
		}
		if t.Im2col && axis < t.Rank-2 {
			limit := [...]int{3: 1 << 15, 4: 1 << 7, 5: 1 << 4}[t.Rank]
			lower, upper := t.Lower[axis], t.Upper[axis]
			ok = ok && within(lower, -limit, limit-1) && within(upper, -limit, limit-1) && t.Shape[1+axis]+upper > lower
		}
	}
	if !ok {
		return gpu.TensorMap{}, fmt.Errorf("fake: TMA cannot copy %+v", t)
	}
	return gpu.TensorMap{}, nil
}
