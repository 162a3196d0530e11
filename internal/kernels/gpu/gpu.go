// Package gpu registers the kernels that CUDA and OpenCL share. Their sources and launch plans are under internal/gpu.
package gpu

import "github.com/tenon/tenon/dispatch"

// Register adds every kernel to a platform whose streams embed a gpu.Queue.
func Register(platform string) {
	RegisterMovement(platform)
	registerElementwise(platform)
	registerChain(platform)
	registerReductions(platform)
	registerAddNorms(platform)
	registerAttention(platform)
	registerGather(platform)
	registerScatter(platform)
	registerOnePass(platform)
	registerWindows(platform)
	registerProducts(platform)
}

// priority is that of the shared kernels. Those of one platform or library go above it.
const priority = 100

// registerKernel adds a kernel that only queues work, as all of these do.
func registerKernel[P any](op *dispatch.Op[P], k dispatch.Kernel[P]) {
	k.Replayable = true
	dispatch.Register(op, k)
}
