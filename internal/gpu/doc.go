// Package gpu loads and launches kernels that are written once for CUDA and OpenCL.
// The kernels are in the packages below it, one for each family: movement, elementwise, reduce, gemm, conv and attention.
//
// # Writing a kernel
//
// A family embeds its sources, and declares a [Module] for each file and set of macros:
//
//	//go:embed *.cl
//	var files embed.FS
//
//	var scale = gpu.Declare(gpu.Module{
//		Name: "scale_f32", Files: files, Source: "scale.cl", Defines: []string{"T=float"},
//	}).Kernel("scale")
//
// A source is in the C that CUDA and OpenCL 1.2 share. It can use the names that include/opencl.h and
// include/common.h explain, and can include the other headers of that folder and files of its own.
// Every kernel takes its pointers and then one struct:
//
//	KERNEL void scale(GLOBAL T* out, GLOBAL const T* in, ScaleParams p)
//
// OpenCL compiles a module at its first use. CUDA loads it from package ptx, whose files `make generate` rebuilds.
// Either way the program is kept by package kernelcache, beside users' own.
//
// # Launching it
//
// A family's functions take [Operand]s, a [Queue] to launch on, and an [Arena] if they need scratch memory:
//
//	f, err := q.Function(scale)
//	…
//	err = gpu.Launch(q, f, numeric.CeilDiv(n, f.GroupSize), &params, out.Memory, in.Memory)
//
// The grid has one axis, so CUDA's limit of 65,535 groups along the others never applies. A group has exactly
// GROUP_SIZE work-items. That is a constant in the source, but on a small OpenCL device it may be any power of two
// down to 1, so size the grid from [Function.GroupSize].
//
// Kernels index in 32 bits from a 64-bit offset. [Split] cuts a larger walk into pieces that fit.
//
// Once its kernel is loaded, a launch allocates nothing and takes no lock in this package. It goes to the driver
// through package gpustream, by the same way as a user's launch.
package gpu
