package conv

import "github.com/tenon/tenon/internal/gpu"

// A Pool is what is kept of each window.
type Pool int

// The pools.
const (
	Max Pool = iota
	Mean
)

var poolStrip = strip{4, 1}

func declarePool(name string, greatest int) *kernels {
	return declare(gpu.Module{
		Name: name, Source: "pool.cl", Defines: poolStrip.defines(define("GREATEST", greatest)),
	}, "pool", floats[:])
}

var poolKernels = [...]*kernels{Max: declarePool("pool_max", 1), Mean: declarePool("pool_mean", 0)}

// Pool sets dst to the pool of each window of src. A window covers some of src, and its padding is not counted.
func (e Engine) Pool(pool Pool, dst, src Array, w Window) error {
	return e.inBatches(dst, src, func(dst, src Array) error {
		return e.launchStrips(poolKernels[pool], poolStrip, newLayer(&dst, &src, &w), &dst, dst.Memory, src.Memory)
	})
}
