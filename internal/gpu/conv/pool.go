package conv

import "github.com/tenon/tenon/internal/gpu"

// A Pool is what is kept of each window.
type Pool int

// The pools.
const (
	Max Pool = iota
	Mean
)

func declarePool(name string, greatest bool, more ...microtile) []microtileKernel {
	return declareMicrotiles(gpu.Module{Name: name, Source: "pool.cl", Defines: []string{gpu.DefineFlag("GREATEST", greatest)}}, "pool",
		append([]microtile{
			{height: 8, width: 1, side: 2, stride: 2},
			{height: 8, width: 2, side: 3, stride: 1},
			{height: 8, width: 1, side: 3, stride: 2},
			{height: 4, width: 1},
		}, more...)...)
}

var poolKernels = [...][]microtileKernel{
	Max:  declarePool("pool_max", true),
	Mean: declarePool("pool_mean", false, microtile{height: 4, width: 1, longSums: true}),
}

// Pool sets dst to the pool of each window of src. A window covers some of src, and its padding is not counted.
func (e Engine) Pool(pool Pool, dst, src gpu.Operand, w Window) error {
	terms := min(w.Taps[0], src.Shape[2]) * min(w.Taps[1], src.Shape[3])
	return inBatches(dst, src, func(dst, src gpu.Operand) error {
		return e.launchMicrotiles(poolKernels[pool], &dst, &src, &w, terms, newLayer(&dst, &src, &w), dst.Memory, src.Memory)
	})
}
