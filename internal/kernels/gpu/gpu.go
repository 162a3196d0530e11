// Package gpu registers the kernels that CUDA, OpenCL and SYCL share. Their sources and launch plans are under internal/gpu.
package gpu

import (
	"maps"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// Register adds every kernel to a platform whose streams embed a gpu.Queue.
func Register(platform string) {
	RegisterMovement(platform)
	registerElementwise(platform)
	registerChain(platform)
	registerReductions(platform)
	registerAddNorms(platform)
	registerAttention(platform)
	registerGather(platform)
	registerRoPE(platform)
	registerRandom(platform)
	registerScatter(platform)
	registerSorts(platform)
	registerArange(platform)
	registerImages(platform)
	registerOnePass(platform)
	registerWindows(platform)
	registerProducts(platform)
	registerMixedProducts(platform)
	registerLinears(platform)
	registerRoPEScatter(platform)
}

// priority is that of the shared kernels. Those of one platform or library go above it.
const priority = 100

// registerKernel adds a kernel that only queues work, as all of these do.
func registerKernel[P any](op *dispatch.Op[P], k dispatch.Kernel[P]) {
	k.Replayable = true
	dispatch.Register(op, k)
}

// registerFloats adds a kernel for the float dtypes of a type variable. For float64 it needs the device's feature.
func registerFloats[P any](op *dispatch.Op[P], variable string, k dispatch.Kernel[P]) {
	float64s := tensor.SetOf(tensor.F64)
	k.Types = dispatch.Types{variable: tensor.FloatTypes &^ float64s}
	registerKernel(op, k)
	k.Name, k.Types, k.Features = k.Name+"-fp64", dispatch.Types{variable: float64s}, []string{"fp64"}
	registerKernel(op, k)
}

// registerWithFP64 registers k for some dtypes, and gives float64 a kernel of its own, so that a device without it can say why it falls back.
func registerWithFP64[P any](op *dispatch.Op[P], k dispatch.Kernel[P], types tensor.TypeSet) {
	float64s, others := tensor.SetOf(tensor.F64), maps.Clone(k.Types)
	if others == nil {
		others = dispatch.Types{}
	}
	others["T"], k.Types = types&^float64s, others
	registerKernel(op, k)
	k.Name, k.Types, k.Features = k.Name+"-fp64", dispatch.Types{"T": float64s}, []string{"fp64"}
	registerKernel(op, k)
}
