package conv

import (
	"embed"
	"slices"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// An element is a dtype as kernels/layer.h sees it.
type element struct {
	dtype   tensor.DType
	name    string
	defines []string
}

var floats = [...]element{
	{tensor.F16, "f16", []string{"WIDTH=2", "IS_BF16=0"}},
	{tensor.BF16, "bf16", []string{"WIDTH=2", "IS_BF16=1"}},
	{tensor.F32, "f32", []string{"WIDTH=4"}},
	{tensor.F64, "f64", []string{"WIDTH=8"}},
}

var halves, narrowFloats = floats[:2], floats[:3]

// kernels are the same entry point for each of the floats, or nil.
type kernels [len(floats)]*gpu.Kernel

// declare declares m for each of elements, which start as floats does.
func declare(m gpu.Module, entry string, elements []element) *kernels {
	var k kernels
	for i, el := range elements {
		own := m
		own.Name, own.Files, own.Source = m.Name+"-"+el.name, sources, "kernels/"+m.Source
		own.Defines = slices.Concat(el.defines, m.Defines)
		k[i] = gpu.Declare(own).Kernel(entry)
	}
	return &k
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (k *kernels) of(dt tensor.DType) *gpu.Kernel {
	return k[slices.IndexFunc(floats[:], func(el element) bool { return el.dtype == dt })]
}

func (e Engine) function(k *kernels) (*gpu.Function, error) { return e.Queue.Function(k.of(e.DType)) }
