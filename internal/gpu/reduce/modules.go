package reduce

import (
	"embed"
	"fmt"
	"math"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// An element is a dtype as the kernels see it. Signed integers share the modules of the unsigned.
type element struct {
	name   string
	width  int
	format string // see include/lanes.h

	one, infinity uint64 // as bits
}

var elements = [...]element{
	{"u8", 1, "INTEGER", 1, 0},
	{"u16", 2, "INTEGER", 1, 0},
	{"u32", 4, "INTEGER", 1, 0},
	{"u64", 8, "INTEGER", 1, 0},
	{"f16", 2, "IEEE", 0x3c00, 0x7c00},
	{"bf16", 2, "BF16", 0x3f80, 0x7f80},
	{"f32", 4, "IEEE", 0x3f80_0000, 0x7f80_0000},
	{"f64", 8, "IEEE", 0x3ff << 52, 0x7ff << 52},
}

var elementNumbers = [...]int{
	tensor.Bool: 0, tensor.I8: 0, tensor.U8: 0, tensor.I16: 1, tensor.U16: 1, tensor.I32: 2, tensor.U32: 2, tensor.I64: 3, tensor.U64: 3,
	tensor.F16: 4, tensor.BF16: 5, tensor.F32: 6, tensor.F64: 7,
}

func elementOf(dt tensor.DType) *element { return &elements[elementNumbers[dt]] }

func (el *element) isFloat() bool { return el.infinity != 0 }

func (el *element) allBits() uint64 { return math.MaxUint64 >> (64 - 8*el.width) }

// signBit returns 0 for an unsigned dtype.
func signBit(dt tensor.DType) uint64 {
	if tensor.SetOf(tensor.Bool, tensor.U8, tensor.U16, tensor.U32, tensor.U64).Has(dt) {
		return 0
	}
	return 1 << (8*dt.Size() - 1)
}

// accumulatorOf returns the dtype that arithmetic on dt is done in.
func accumulatorOf(dt tensor.DType) tensor.DType {
	if dt == tensor.F16 || dt == tensor.BF16 {
		return tensor.F32
	}
	return dt
}

// A family is a module for each of some elements.
type family [len(elements)]*gpu.Module

// declare declares m once for the element of each dtype in types.
func declare(m gpu.Module, types tensor.TypeSet) *family {
	return declareEach(types, func(el *element) (gpu.Module, *element) { return m, el })
}

// declareEach is declare for a module that differs by element. describe also returns the element of include/lanes.h.
func declareEach(types tensor.TypeSet, describe func(*element) (gpu.Module, *element)) *family {
	var f family
	for _, dt := range types.List() {
		if el := elementOf(dt); f[elementNumbers[dt]] == nil {
			m, lane := describe(el)
			m.Name, m.Files, m.Source = m.Name+"-"+el.name, sources, "kernels/"+m.Source
			m.Defines = append([]string{define("WIDTH", lane.width), define("FORMAT", lane.format)}, m.Defines...)
			f[elementNumbers[dt]] = gpu.Declare(m)
		}
	}
	return &f
}

func define(name string, value any) string { return fmt.Sprint(name, "=", value) }

// kernels are the same entry point in each module of a family.
type kernels [len(elements)]*gpu.Kernel

func (f *family) kernels(name string) *kernels {
	var k kernels
	for i, module := range f {
		if module != nil {
			k[i] = module.Kernel(name)
		}
	}
	return &k
}

func (e Engine) function(k *kernels, dt tensor.DType) (*gpu.Function, error) {
	return e.Queue.Function(k[elementNumbers[dt]])
}
