package elementwise

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

const (
	bools    = tensor.TypeSet(1) << tensor.Bool
	signed   = tensor.TypeSet(1<<tensor.I8 | 1<<tensor.I16 | 1<<tensor.I32 | 1<<tensor.I64)
	ints     = tensor.IntTypes
	unsigned = ints &^ signed
	floats   = tensor.FloatTypes
	halves   = tensor.TypeSet(1<<tensor.F16 | 1<<tensor.BF16)
	reals    = tensor.RealTypes
)

// Costly functions have families of their own, so that they take no registers from the others,
// and no module takes a second to build.
var (
	unary    = family{name: "unary", inputs: 1}
	function = family{name: "function", inputs: 1, perDType: true}
	trig     = family{name: "trig", inputs: 1, perDType: true}
	binary   = family{name: "binary", inputs: 2}
	compare  = family{name: "compare", inputs: 2}
	division = family{name: "division", inputs: 2}
	power    = family{name: "power", inputs: 2, perDType: true}
	ternary  = family{name: "ternary", inputs: 3}

	rareUnary  = family{name: "rare_unary", inputs: 1, rolled: true}
	rareBinary = family{name: "rare_binary", inputs: 2, rolled: true}
)

const quotient, rest = "IS_MINUS_ONE(b) ? 0 - (U)a : a / DIVISOR(b)", "a % DIVISOR(b)"

// ops has the formulas of each row of internal/kernels/table, by its name.
// A formula is C, in the inputs a, b and c, which are of type V: see [family.on].
var ops = map[string]*Op{
	"Add": define(binary.on(ints, "(U)a + (U)b"), binary.on(floats, "a + b")),
	"Sub": define(binary.on(ints, "(U)a - (U)b"), binary.on(floats, "a - b")),
	"Mul": define(binary.on(ints, "(U)a * (U)b"), binary.on(floats, "a * b")),
	"Div": define(division.on(ints, quotient), binary.on(floats, "quotient_$V(a, b)")),
	"Mod": define(division.on(ints, rest), power.on(floats, "fmod(a, b)")),
	"Pow": define(power.on(floats, "pow(a, b)"), rareBinary.on(ints, "power_$U((*faulted |= IS_NEGATIVE(b), a), b)")),
	"FloorDiv": define(rareBinary.on(signed, "b == -1 ? 0 - (U)a : a / DIVISOR(b) - ROUNDS_UP(a, DIVISOR(b))"),
		division.on(unsigned, quotient), rareBinary.on(floats, "floor_divide_$V(a, b)")),
	"Remainder": define(rareBinary.on(signed, "a % DIVISOR(b) + (ROUNDS_UP(a, DIVISOR(b)) ? b : 0)"),
		division.on(unsigned, rest), rareBinary.on(floats, "remainder_$V(a, b)")),
	"Maximum": define(binary.on(ints, "max(a, b)"), binary.on(floats, "MAXIMUM(a, b)")),
	"Minimum": define(binary.on(ints, "min(a, b)"), binary.on(floats, "MINIMUM(a, b)")),
	"Clip":    define(ternary.on(ints, "min(max(a, b), c)"), ternary.on(floats, "MINIMUM(MAXIMUM(a, b), c)")),

	"Equal":        define(compare.test(reals|bools, "a == b"), compare.test(tensor.ComplexTypes, "a.re == b.re && a.im == b.im")),
	"NotEqual":     define(compare.test(reals|bools, "a != b"), compare.test(tensor.ComplexTypes, "a.re != b.re || a.im != b.im")),
	"Less":         define(compare.test(reals, "a < b")),
	"LessEqual":    define(compare.test(reals, "a <= b")),
	"Greater":      define(compare.test(reals, "a > b")),
	"GreaterEqual": define(compare.test(reals, "a >= b")),
	"IsNaN":        define(unary.test(floats, "a != a")),

	"And": define(compare.on(bools, "a & b"), binary.onBits("a & b")),
	"Or":  define(compare.on(bools, "a | b"), binary.onBits("a | b")),
	"Xor": define(compare.on(bools, "a ^ b"), binary.onBits("a ^ b")),
	"Not": define(unary.on(bools, "!a"), unary.onBits("~a")),

	"ShiftLeft":  define(rareBinary.onBits("b < BITS ? a << b : 0")),
	"ShiftRight": define(rareBinary.on(signed, "a >> min((U)b, BITS - 1)"), rareBinary.on(unsigned, "b < BITS ? a >> b : 0")),

	"Neg":   define(unary.on(ints, "0 - (U)a"), unary.on(floats, "-a")),
	"Abs":   define(unary.on(signed, "a < 0 ? 0 - (U)a : a"), unary.on(unsigned, "a"), unary.on(floats, "fabs(a)")),
	"Sign":  define(unary.on(signed|floats, "a > 0 ? 1 : a < 0 ? -1 : a"), unary.on(unsigned, "a != 0")),
	"ReLU":  define(unary.on(signed|floats, "a < 0 ? 0 : a"), unary.on(unsigned, "a")),
	"Floor": define(unary.on(floats, "floor(a)")),
	"Ceil":  define(unary.on(floats, "ceil(a)")),
	"Round": define(unary.on(floats, "rint(a)")),

	"Sqrt":       define(function.on(floats, "root_$V(a)")),
	"Rsqrt":      define(function.on(floats, "rsqrt(a)")),
	"Reciprocal": define(function.on(floats, "quotient_$V(1, a)")),
	"Exp":        define(function.on(floats, "exp(a)")),
	"Log":        define(function.on(floats, "log(a)")),
	"Tanh":       define(function.on(floats, "REACHING_ONE(tanh, a, 9.02f, 19.1f)")),
	"Erf":        define(function.on(floats, "REACHING_ONE(erf, a, 3.92f, 5.93f)")),
	"Sigmoid":    define(function.on(floats, "sigmoid_$V(a)")),
	"SiLU":       define(function.on(floats, "gate_$V(a, a, 0)")),
	"GELU":       define(function.on(floats&^halves, "gelu_$V(a)"), function.on(halves, "fast_gelu(a)")),
	"GELUTanh":   define(function.on(floats&^halves, "gelu_tanh_$V(a)"), function.on(halves, "fast_gelu_tanh(a)")),
	"Sin":        define(trig.on(floats, "sin(a)")),
	"Cos":        define(trig.on(floats, "cos(a)")),
	"Tan":        define(rareUnary.on(floats, "tan(a)")),
	"Asin":       define(rareUnary.on(floats, "asin(a)")),
	"Acos":       define(rareUnary.on(floats, "acos(a)")),
	"Atan":       define(rareUnary.on(floats, "atan(a)")),
	"Expm1":      define(rareUnary.on(floats, "expm1(a)")),
	"Log1p":      define(rareUnary.on(floats, "KEEPING_TINY(log1p, a)")),
	"Atan2":      define(rareBinary.on(floats, "atan2(a, b)")),

	"Where": define(where()),
}

// castTo has an op for each dtype of the output.
var castTo = casts()

// Find returns the op for a row of internal/kernels/table, given its name and result, or nil.
func Find(name string, result tensor.DType) *Op {
	if name == "Cast" {
		return castTo[result]
	}
	return ops[name]
}

// where moves bits, so it needs one formula for each width.
func where() (formulas []formula) {
	for _, dt := range tensor.AllTypes.List() {
		bits := bitsOf(dt)
		formulas = append(formulas, formula{ternary, dt, bits, elementOf(tensor.Bool), bits, "a ? b : c"})
	}
	return formulas
}

func casts() (byOutput [dtypeCount]*Op) {
	dtypes := (reals | bools).List()
	for _, to := range dtypes {
		var formulas []formula
		for _, from := range dtypes {
			formulas = append(formulas, unary.formula(from, to, conversion(from, to)))
		}
		byOutput[to] = define(formulas)
	}
	return byOutput
}

// conversion returns the formula of a cast. Where it is "a", C's own conversion does the rest.
func conversion(from, to tensor.DType) string {
	switch {
	case to == tensor.Bool:
		return "a != 0"
	case floats.Has(from) && ints.Has(to):
		least, greatest := uint64(0), ^uint64(0)>>(64-8*to.Size())
		if signed.Has(to) {
			greatest /= 2
			least = ^greatest
		}
		return fmt.Sprintf("SATURATE(a, %s, %#xu, %#xu)", elementOf(to).value, least, greatest)
	case from == tensor.F64 && halves.Has(to):
		return "odd_double(a)"
	case to == tensor.BF16 && ints.Has(from) && from.Size() >= 4: // float16 overflows before a float is inexact
		if signed.Has(from) {
			return "odd_i64(a)"
		}
		return "odd_u64(a)"
	}
	return "a"
}
