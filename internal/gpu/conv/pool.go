package conv

import "github.com/tenon/tenon/internal/gpu"

// A Pool is what is kept of each window.
type Pool int

// The pools.
const (
	Max Pool = iota
	Mean
)

func declarePool(name string, greatest bool) []stripKernel {
	return declareStrips(gpu.Module{Name: name, Source: "pool.cl", Defines: []string{define("GREATEST", oneIf(greatest))}}, "pool",
		strip{height: 8, width: 1, side: 2, stride: 2},
		strip{height: 8, width: 2, side: 3, stride: 1},
		strip{height: 8, width: 1, side: 3, stride: 2},
		strip{height: 4, width: 1},
	)
}

var poolKernels = [...][]stripKernel{Max: declarePool("pool_max", true), Mean: declarePool("pool_mean", false)}

// Pool sets dst to the pool of each window of src. A window covers some of src, and its padding is not counted.
func (e Engine) Pool(pool Pool, dst, src Array, w Window) error {
	return e.inBatches(dst, src, func(dst, src Array) error {
		return e.launchStrips(poolKernels[pool], &dst, &src, &w, newLayer(&dst, &src, &w), dst.Memory, src.Memory)
	})
}
