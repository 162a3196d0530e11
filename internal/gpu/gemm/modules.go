package gemm

import (
	"embed"
	"math/bits"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// formats has each dtype's name in modules, and its FORMAT in include/lanes.h.
var formats = [...]struct{ name, format string }{
	tensor.I32: {"u32", "INTEGER"}, tensor.I64: {"u64", "INTEGER"},
	tensor.F16: {"f16", "IEEE"}, tensor.BF16: {"bf16", "BF16"}, tensor.F32: {"f32", "IEEE"}, tensor.F64: {"f64", "IEEE"},
}

// Types are the dtypes that can be multiplied.
const Types = tensor.FloatTypes | tensor.IndexTypes

// HalfTypes are those that tensor cores take.
var HalfTypes = tensor.SetOf(tensor.F16, tensor.BF16)

// A family is one kernel for each of some dtypes.
type family [len(formats)]*gpu.Kernel

var sumSplits = declare("sum_splits", "", Types)

// declare declares a variant of the kernel that has a source of its name.
func declare(kernel, variant string, types tensor.TypeSet, defines ...string) *family {
	return declareModule(gpu.Module{Defines: defines}, kernel, variant, types)
}

func declareModule(m gpu.Module, kernel, variant string, types tensor.TypeSet) *family {
	var f family
	for _, dt := range types.List() {
		own := m
		own.Name, own.Files, own.Source = "gemm-"+kernel+variant+"-"+formats[dt].name, sources, "kernels/"+kernel+".cl"
		own.Defines = append([]string{gpu.Define("WIDTH", dt.Size()), "FORMAT=" + formats[dt].format}, m.Defines...)
		own.Heavy = kernel != "sum_splits"
		f[dt] = gpu.Declare(own).Kernel(kernel)
	}
	return &f
}

// log2 rounds down.
func log2(n int) int { return bits.Len(uint(n)) - 1 }
