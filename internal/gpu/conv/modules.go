package conv

import (
	"embed"
	"fmt"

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
	{tensor.F16, "f16", []string{"WIDTH=2", "BRAIN=0"}},
	{tensor.BF16, "bf16", []string{"WIDTH=2", "BRAIN=1"}},
	{tensor.F32, "f32", []string{"WIDTH=4"}},
	{tensor.F64, "f64", []string{"WIDTH=8"}},
}

// kernels are the same entry point for each of the floats.
type kernels [len(floats)]*gpu.Kernel

// declare declares m for each of elements, which start as floats does.
func declare(m gpu.Module, entry string, elements []element) *kernels {
	var k kernels
	for i, el := range elements {
		own := m
		own.Name, own.Files, own.Source = m.Name+"-"+el.name, sources, "kernels/"+m.Source
		own.Defines = append(append([]string(nil), el.defines...), m.Defines...)
		k[i] = gpu.Declare(own).Kernel(entry)
	}
	return &k
}

func define(name string, value int) string { return fmt.Sprint(name, "=", value) }

func (e Engine) function(k *kernels) (*gpu.Function, error) {
	for i := range floats {
		if floats[i].dtype == e.DType {
			return e.Queue.Function(k[i])
		}
	}
	return nil, fmt.Errorf("conv: no kernel for %v", e.DType)
}
