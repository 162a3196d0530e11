// Package cuda adds NVIDIA GPUs, and Tenon's kernels for them, to a program that imports it:
//
//	import _ "github.com/tenon/tenon/ops/cuda"
//
// It needs only NVIDIA's driver, and only at run time.
// Without one the program runs on the host, and device.List says why.
package cuda

import (
	_ "github.com/tenon/tenon/device/cuda" // the platform
	"github.com/tenon/tenon/internal/kernels/gpu"
	"github.com/tenon/tenon/internal/platform/cublaslt"
	_ "github.com/tenon/tenon/ops" // the host's kernels, to fall back on
)

func init() {
	gpu.Register("cuda")
	gpu.RegisterLibrary("cuda", "cublaslt", cublaslt.Library{})
}
