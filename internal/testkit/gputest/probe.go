// Package gputest runs tests of GPU kernels on every device that is present.
package gputest

import (
	"embed"

	"github.com/tenon/tenon/internal/gpu"
)

//go:embed probe.cl
var files embed.FS

// Probe holds kernels that exercise the shared headers.
// It is declared outside a test file so that its PTX is generated.
var Probe = gpu.Declare(gpu.Module{Name: "probe", Files: files, Source: "probe.cl"})
