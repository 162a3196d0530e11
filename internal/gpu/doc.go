// Package gpu runs kernels that are written once for CUDA and OpenCL, and holds the strided copy
// that both drivers offer.
//
// A family of kernels embeds its sources and declares a [Module] for each file and set of macros:
//
//	//go:embed *.cl
//	var files embed.FS
//
//	var scale = gpu.Declare(gpu.Module{
//		Name: "scale_f32", Files: files, Source: "scale.cl", Defines: []string{"T=float"},
//	}).Kernel("scale")
//
// A source is in the C that CUDA and OpenCL 1.2 share. It starts with the names that
// include/opencl.h and include/common.h explain, and may include the other headers of that folder
// and files of its own. Every kernel takes its pointers and then one struct:
//
//	KERNEL void scale(GLOBAL T* out, GLOBAL const T* in, ScaleParams p)
//
// It runs on a one-dimensional grid, so CUDA's limit of 65,535 groups along the other axes never
// applies. Its groups have exactly GROUP_SIZE work-items. That is a constant, but on a small OpenCL
// device it may be any power of two down to 1, so a launch sizes its grid from [Function.GroupSize]:
//
//	f, err := q.Function(scale)
//	…
//	err = gpu.Launch(q, f, numeric.CeilDiv(n, f.GroupSize), &params, out, in)
//
// Kernels index in 32 bits from a 64-bit offset; [Split] cuts a larger walk into pieces that fit.
//
// # The strided copy
//
// A copy merges axes, joins elements into the widest that alignment allows, and takes the first
// of these that suits:
//
//	copy_rows      long rows at any alignment, reversed, or with a step of up to 4
//	copy_tiles     transposes, through shared memory
//	copy_elements  in blocks, for the transposes that tiles do not suit
//	copy_packed    short rows of narrow elements, into a dense destination
//	copy_elements  everything else, and so aligned rows, whose elements have become 16 bytes wide
//
// A kernel may read the gaps within its source's span, but nothing outside that span,
// and it writes only the destination's elements.
//
// # Building
//
// OpenCL compiles a module at its first use. CUDA loads it from package ptx, whose files
// `make generate` rebuilds.
package gpu
