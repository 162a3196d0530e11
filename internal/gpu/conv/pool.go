package conv

import "github.com/tenon/tenon/internal/gpu"

// A Pool is what is kept of each window.
type Pool int

// The pools.
const (
	Max Pool = iota
	Mean
)

// poolKernels are a pool's kernels for each layout.
type poolKernels struct {
	microtiles []microtileKernel
	strips     *gpu.KernelSet
}

func declarePool(name string, greatest bool, more ...microtile) poolKernels {
	defines := []string{gpu.DefineFlag("GREATEST", greatest)}
	return poolKernels{
		declareMicrotiles(gpu.Module{Name: name, Source: "pool.cl", Defines: defines}, "pool",
			append([]microtile{
				{height: 8, width: 1, side: 2, stride: 2},
				{height: 8, width: 2, side: 3, stride: 1},
				{height: 8, width: 1, side: 3, stride: 2},
				{height: 4, width: 1},
			}, more...)...),
		declareStrips(gpu.Module{Name: name + "_strips", Source: "pool_strips.cl", Defines: defines}, "pool"),
	}
}

var pools = [...]poolKernels{
	Max:  declarePool("pool_max", true),
	Mean: declarePool("pool_mean", false, microtile{height: 4, width: 1, longSums: true}),
}

// Pool sets dst to the pool of each window of src. A window covers some of src, and its padding is not counted.
func (e Engine) Pool(pool Pool, dst, src gpu.Operand, w Window) error {
	return inBatches(dst, src, func(dst, src gpu.Operand) error {
		if !layoutsDiffer(&dst, &src) {
			return e.pool(&pools[pool], &dst, &src, &w)
		}
		strides := axesPool.Get().(*axes)
		defer axesPool.Put(strides)
		pooled, err := e.scratchLike(&dst, HasChannelsLast(&src), strides[0][:0])
		if err != nil {
			return err
		}
		if err := e.pool(&pools[pool], &pooled, &src, &w); err != nil {
			return err
		}
		return e.copy(&dst, &pooled)
	})
}

func (e Engine) pool(k *poolKernels, dst, src *gpu.Operand, w *Window) error {
	l := newLayer(dst, src, w)
	if e.suitsStrips(k.strips, dst, src, w) {
		return e.launchStrips(k.strips, dst, w, l, dst.Memory, src.Memory)
	}
	terms := min(w.Taps[0], src.Shape[2]) * min(w.Taps[1], src.Shape[3])
	return e.launchMicrotiles(k.microtiles, dst, src, w, terms, l, dst.Memory, src.Memory)
}
