package elementwise

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// dtypeCount is the length of a table that is indexed by dtype.
const dtypeCount = tensor.C128 + 1

// An element is a dtype as kernels/dtypes.h knows it.
type element struct {
	name  string // what follows get_ and put_
	value string // the type that it is computed in
	width int
}

func elementOf(dt tensor.DType) element {
	value := "u32"
	switch {
	case dt == tensor.F64:
		value = "double"
	case floats.Has(dt):
		value = "float"
	case tensor.ComplexTypes.Has(dt):
		value = "Complex" + strconv.Itoa(8*dt.Size())
	case dt == tensor.I64:
		value = "i64"
	case dt == tensor.U64:
		value = "u64"
	case signed.Has(dt):
		value = "i32"
	}
	return element{dt.String(), value, dt.Size()}
}

// unsigned returns the name of the unsigned integer that is as wide as e's value.
func (e element) unsigned() string { return "u" + strconv.Itoa(8*min(max(e.width, 4), 8)) }

// bitsOf returns an element that carries the bits of a dt unchanged.
func bitsOf(dt tensor.DType) element {
	for _, same := range unsigned.List() {
		if same.Size() == dt.Size() {
			return elementOf(same)
		}
	}
	return element{"opaque", "Pack", dt.Size()}
}

// A family is a set of formulas with the same number of inputs. Those whose operands have the same widths share a
// kernel, which switches between them at run time: a kernel for each would take minutes to build.
type family struct {
	name     string
	inputs   int
	perDType bool // gives float16 and bfloat16 separate modules, because one for both would be slow to build
	rolled   bool // has a copy of a formula for one word of a pack and not for all four, which makes its modules small
}

// A formula is what an op computes for one dtype.
type formula struct {
	family                family
	dtype                 tensor.DType
	output, first, others element
	expression            string
}

// on returns a formula for each of dtypes, whose result has the same dtype. In the expression, V is the type
// of the inputs, in which narrow integers have 32 bits and half types are float. U is the unsigned integer
// of that size, and $V and $U stand for their names.
func (f family) on(dtypes tensor.TypeSet, expression string) (formulas []formula) {
	for _, dt := range dtypes.List() {
		formulas = append(formulas, f.formula(dt, dt, expression))
	}
	return formulas
}

// onBits is [family.on] for integers whose sign does not matter, so that those of one width share a formula.
func (f family) onBits(expression string) []formula {
	formulas := f.on(ints, expression)
	for i, own := range formulas {
		bits := bitsOf(own.dtype)
		formulas[i].output, formulas[i].first, formulas[i].others = bits, bits, bits
	}
	return formulas
}

// test is [family.on] for a result that is a bool.
func (f family) test(dtypes tensor.TypeSet, expression string) []formula {
	formulas := f.on(dtypes, expression)
	for i := range formulas {
		formulas[i].output = elementOf(tensor.Bool)
	}
	return formulas
}

func (f family) formula(input, output tensor.DType, expression string) formula {
	in := elementOf(input)
	return formula{f, input, elementOf(output), in, in, strings.NewReplacer("$V", in.value, "$U", in.unsigned()).Replace(expression)}
}

func (f *formula) needsFP64() bool {
	return f.output.value == "double" || f.others.value == "double" || f.others.value == "Complex128"
}

// source returns f as a use of the macro FORMULA, which kernels/map.cl and chain.cl define.
func (f *formula) source(number int) string {
	text := fmt.Sprintf("FORMULA(%d, %s, %s, %s, %s, %s, %s, (%s))", number,
		f.output.name, f.first.name, f.first.value, f.others.name, f.others.value, f.others.unsigned(), f.expression)
	if f.needsFP64() {
		return "IF_FP64(" + text + ")"
	}
	return text
}
