package gemm

import (
	"embed"
	"math/bits"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// Types are the dtypes that can be multiplied.
const Types = tensor.FloatTypes | tensor.IndexTypes

var sumSplits = declare("sum_splits", "", Types)

// declare declares a variant of the kernel that has a source of its name.
func declare(kernel, variant string, types tensor.TypeSet, defines ...string) *gpu.KernelSet {
	return declareModule(gpu.Module{Defines: defines}, kernel, variant, types)
}

func declareModule(m gpu.Module, kernel, variant string, types tensor.TypeSet) *gpu.KernelSet {
	m.Name, m.Files, m.Source, m.Heavy = "gemm-"+kernel+variant, sources, "kernels/"+kernel+".cl", kernel != "sum_splits"
	return gpu.DeclareSet(m, kernel, types)
}

// log2 rounds down.
func log2(n int) int { return bits.Len(uint(n)) - 1 }
