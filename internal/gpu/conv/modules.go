package conv

import (
	"embed"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// tunedTypes get kernels for particular windows and layouts. The speed of float64 is seldom worth their size.
var tunedTypes = tensor.FloatTypes &^ tensor.SetOf(tensor.F64)

// declare is [gpu.DeclareSet] for a source in the folder kernels.
func declare(m gpu.Module, entry string, types tensor.TypeSet) *gpu.KernelSet {
	m.Files, m.Source = sources, "kernels/"+m.Source
	return gpu.DeclareSet(m, entry, types)
}

func (e Engine) function(k *gpu.KernelSet) (*gpu.Function, error) {
	return e.Queue.Function(k[e.DType])
}
