// Package sycl adds SYCL devices, and Tenon's kernels for them, to a program that imports it:
//
//	import _ "github.com/tenon/tenon/ops/sycl"
//
// It needs oneAPI's SYCL runtime and its C interface, and only at run time.
// Without them the program runs on the host, and device.List says why.
package sycl

import (
	_ "github.com/tenon/tenon/device/sycl" // the platform
	"github.com/tenon/tenon/internal/kernels/gpu"
	_ "github.com/tenon/tenon/ops" // the host's kernels, to fall back on
)

func init() { gpu.Register("sycl") }
