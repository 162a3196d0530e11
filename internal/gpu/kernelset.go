package gpu

import (
	"strconv"

	"github.com/tenon/tenon/tensor"
)

// HalfTypes are the floats of 16 bits, which tensor cores take.
var HalfTypes = tensor.SetOf(tensor.F16, tensor.BF16)

// A KernelSet is one entry point for each of some dtypes, and nil for the others.
type KernelSet [tensor.C128 + 1]*Kernel

// DeclareSet declares m once for each of types, which are real and differ in width or format.
// The macros WIDTH, FORMAT and IS_BF16 describe the dtype to include/lanes.h, real.h and mma.h.
func DeclareSet(m Module, entry string, types tensor.TypeSet) *KernelSet {
	var set KernelSet
	for _, dt := range types.List() {
		prefix, format := "u", "INTEGER"
		if dt == tensor.BF16 {
			prefix, format = "bf", "BF16"
		} else if tensor.FloatTypes.Has(dt) {
			prefix, format = "f", "IEEE"
		}
		own := m
		own.Name += "-" + prefix + strconv.Itoa(8*dt.Size())
		own.Defines = append([]string{Define("WIDTH", dt.Size()), "FORMAT=" + format, DefineFlag("IS_BF16", dt == tensor.BF16)}, m.Defines...)
		set[dt] = Declare(own).Kernel(entry)
	}
	return &set
}

// Sibling returns another entry point of the same modules.
func (set *KernelSet) Sibling(entry string) *KernelSet {
	var siblings KernelSet
	for dt, k := range set {
		if k != nil {
			siblings[dt] = k.Module.Kernel(entry)
		}
	}
	return &siblings
}
