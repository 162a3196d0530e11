// Package opencl adds OpenCL devices, and Tenon's kernels for them, to a program that imports it:
//
//	import _ "github.com/tenon/tenon/ops/opencl"
//
// It needs an OpenCL 1.2 driver, and only at run time.
// Without one the program runs on the host, and device.List says why.
package opencl

import (
	_ "github.com/tenon/tenon/device/opencl" // the platform
	"github.com/tenon/tenon/internal/kernels/gpu"
	_ "github.com/tenon/tenon/ops" // the host's kernels, to fall back on
)

func init() { gpu.Register("opencl") }
