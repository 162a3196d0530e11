package main

import (
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/elementary"
	"github.com/tenon/tenon/internal/simd/gen/vec"
)

type fn = vec.Func

var families = []family{
	{"arithmetic", []op{
		{"Add", "is a + b", "TTT", additive("a + b", binary((*fn).Add))},
		{"Sub", "is a - b", "TTT", additive("a - b", binary((*fn).Sub))},
		{"Mul", "is a * b", "TTT", append(
			arithmetic("a * b", binary((*fn).Mul),
				rule{dtypes: of(i8, u8, i16, u16, i32, u32), rawBits: true, lane: vec.U16},
				rule{vector: binary(complexProduct), lane: vec.F64, cost: 2}),
			rule{dtypes: of(i64, u64), scalar: "a * b", vector: binary((*fn).Mul), rawBits: true, x86Only: true},
		)},
		{"Div", "is a / b. An integer b must not be 0", "TTT", slices.Concat(
			arithmetic("a / b", binary((*fn).Div), rule{}, rule{vector: binary(complexQuotient), lane: vec.F64, cost: 8, serial: true, x86Only: true}),
			division("a / b", func(_ *fn, _, _, quotient vec.Vec) vec.Vec { return quotient }),
		)},
		{"Mod", "is a % b. An integer b must not be 0", "TTT", slices.Concat(
			viaFloat64("math.Mod(%s, %s)", binary(elementary.Mod), rule{cost: 12, serial: true}),
			division("a % b", func(f *fn, a, b, quotient vec.Vec) vec.Vec { return f.Sub(a, f.Mul(quotient, b)) }),
		)},
		{"FloorDiv", "is a / b, rounded down. An integer b must not be 0", "TTT", slices.Concat(
			throughFloat32(viaFloat64("numeric.FloorDiv(%s, %s)", binary(elementary.FloorDiv), rule{cost: 6, serial: true})),
			floored("floorDiv(a, b)", "div", func(f *fn, _, _, quotient vec.Vec, short vec.Mask) vec.Vec {
				return f.Select(short, f.Sub(quotient, f.Const(quotient.Type(), 1)), quotient)
			}),
		)},
		{"Remainder", "is what FloorDiv leaves. An integer b must not be 0", "TTT", slices.Concat(
			throughFloat32(viaFloat64("numeric.Remainder(%s, %s)", binary(elementary.Remainder), rule{cost: 12, serial: true})),
			floored("a - floorDiv(a, b)*b", "mod", func(f *fn, b, rest, _ vec.Vec, short vec.Mask) vec.Vec { return f.Select(short, f.Add(rest, b), rest) }),
		)},
		{"Neg", "is -a", "TT", []rule{
			{dtypes: ints, scalar: "-a", vector: unary((*fn).Neg), rawBits: true},
			{dtypes: floats, scalar: "a ^ signBit(a)", vector: unary(flipSign), rawBits: true, sharedAs: "flipSign"},
		}},
		{"Abs", "is |a|", "TT", []rule{
			{dtypes: signed, scalar: "max(a, -a)", vector: unary((*fn).Abs)},
			{dtypes: floats, scalar: "a &^ signBit(a)", vector: unary(clearSign), rawBits: true, sharedAs: "clearSign"},
			identity(unsigned),
		}},
		{"Floor", "rounds a down", "TT", viaFloat64("math.Floor(%s)", unary((*fn).Floor), rule{})},
		{"Ceil", "rounds a up", "TT", viaFloat64("math.Ceil(%s)", unary((*fn).Ceil), rule{})},
		{"Round", "rounds a to the nearest integer, and halves to even", "TT", viaFloat64("math.RoundToEven(%s)", unary((*fn).Round), rule{})},
		{"Sqrt", "is √a", "TT", viaFloat64("math.Sqrt(%s)", unary((*fn).Sqrt), rule{})},
		{"Rsqrt", "is 1/√a", "TT", viaFloat64("1 / math.Sqrt(%s)", unary(func(f *fn, a vec.Vec) vec.Vec { return reciprocal(f, f.Sqrt(a)) }), rule{})},
		{"Reciprocal", "is 1/a", "TT", []rule{{dtypes: floats, scalar: "1 / a", vector: unary(reciprocal), ieee: true}}},
	}},
	{"order", []op{
		{"Maximum", "is max(a, b)", "TTT", []rule{{dtypes: reals, scalar: "max(a, b)", vector: binary((*fn).Max)}}},
		{"Minimum", "is min(a, b)", "TTT", []rule{{dtypes: reals, scalar: "min(a, b)", vector: binary((*fn).Min)}}},
		{"Clip", "is min(max(a, b), c)", "TTTT", []rule{{dtypes: reals, scalar: "min(max(a, b), c)", vector: clip}}},
		{"ReLU", "is max(a, 0)", "TT", []rule{
			{dtypes: slices.Concat(signed, floats), scalar: "max(a, 0)", vector: unary(relu), ieee: true},
			identity(unsigned),
		}},
		{"Sign", "is -1, 0, 1 or NaN", "TT", []rule{
			{dtypes: unsigned, scalar: "min(a, 1)", vector: unary(atMostOne)},
			{dtypes: slices.Concat(signed, floats), scalar: "sign(a)", vector: unary(sign)},
		}},
	}},
	{"logic", []op{
		{"Equal", "is a == b", "BTT", equality("==", (*fn).Equal)},
		{"NotEqual", "is a != b", "BTT", equality("!=", (*fn).NotEqual)},
		{"Less", "is a < b", "BTT", []rule{less}},
		{"LessEqual", "is a <= b", "BTT", []rule{lessEqual}},
		{"Greater", "is a > b", "BTT", swapped(less)},
		{"GreaterEqual", "is a >= b", "BTT", swapped(lessEqual)},
		{"IsNaN", "is a != a", "BT", []rule{{dtypes: floats, scalar: "math.IsNaN(float64(a))", vector: test((*fn).NotEqual)}}},
		{"And", "is a & b", "TTT", bitwise("bit(a)&bit(b) != 0", "a & b", binary((*fn).And))},
		{"Or", "is a | b", "TTT", bitwise("bit(a)|bit(b) != 0", "a | b", binary((*fn).Or))},
		{"Xor", "is a ^ b", "TTT", bitwise("a != b", "a ^ b", binary((*fn).Xor))},
		{"Not", "is !a or ^a", "TT", []rule{
			{dtypes: of(boolean), scalar: "!a", vector: unary(not)},
			{dtypes: ints, scalar: "^a", vector: unary(complement), rawBits: true},
		}},
		{"ShiftLeft", "is a << b, where b is unsigned", "TTT", []rule{
			{dtypes: ints, scalar: "a << b", vector: binary((*fn).ShlBy), rawBits: true, lane: vec.U32, cost: 2},
		}},
		{"ShiftRight", "is a >> b, where b is unsigned", "TTT", []rule{
			{dtypes: ints, scalar: "a >> uint64(b)", vector: binary((*fn).ShrBy), lane: vec.I32, cost: 2},
		}},
		{"Where", "is b where a is true, and c elsewhere", "TBTT", []rule{
			{dtypes: slices.Concat(reals, of(boolean, c64)), scalar: "choose(a, b, c)", vector: where, rawBits: true},
			{dtypes: of(c128), scalar: "choose(a, b, c)"},
		}},
	}},
	{"math", []op{
		{"Exp", "is eᵃ", "TT", viaFloat64("numeric.Exp(%s)", unary(elementary.Exp), rule{cost: 4})},
		{"Log", "is the natural logarithm of a", "TT", viaFloat64("numeric.Log(%s)", unary(elementary.Log), rule{cost: 6})},
		{"Pow", "is aᵇ", "TTT", append(
			viaFloat64("numeric.Pow(%s, %s)", binary(elementary.Pow), rule{cost: 24, serial: true}),
			rule{dtypes: of(i8, u8, i16, u16, i32, u32), scalar: "power(a, b)", vector: binary(power), rawBits: true, lane: vec.U32, cost: 8, serial: true},
			rule{dtypes: of(i64, u64), scalar: "power(a, b)", vector: binary(power), rawBits: true, cost: 16, serial: true, x86Only: true},
		)},
		{"Expm1", "is eᵃ - 1", "TT", throughFloat32(viaFloat64("math.Expm1(%s)", unary(elementary.Expm1), rule{cost: 5}))},
		{"Log1p", "is the natural logarithm of 1 + a", "TT", throughFloat32(viaFloat64("math.Log1p(%s)", unary(elementary.Log1p), rule{cost: 8}))},
		{"Tan", "is the tangent of a", "TT", throughFloat32(periodic("numeric.Tan", elementary.Tan))},
		{"Asin", "is the arcsine of a", "TT", throughFloat32(viaFloat64("numeric.Asin(%s)", unary(elementary.Asin), rule{cost: 8}))},
		{"Acos", "is the arccosine of a", "TT", throughFloat32(viaFloat64("numeric.Acos(%s)", unary(elementary.Acos), rule{cost: 8}))},
		{"Atan", "is the arctangent of a", "TT", throughFloat32(viaFloat64("math.Atan(%s)", unary(elementary.Atan), rule{cost: 6}))},
		{"Atan2", "is the angle of the point (b, a)", "TTT", throughFloat32(viaFloat64("numeric.Atan2(%s, %s)", binary(elementary.Atan2), rule{cost: 8, serial: true}))},
		{"Sin", "is the sine of a", "TT", periodic("numeric.Sin", elementary.Sin)},
		{"Cos", "is the cosine of a", "TT", periodic("numeric.Cos", elementary.Cos)},
		{"Tanh", "is the hyperbolic tangent of a", "TT", viaFloat64("math.Tanh(%s)", unary(elementary.Tanh), rule{cost: 5})},
		{"Erf", "is the error function of a", "TT", viaFloat64("math.Erf(%s)", unary(elementary.Erf), rule{cost: 5})},
		{"Sigmoid", "is 1/(1 + e⁻ᵃ)", "TT", viaFloat64("numeric.Sigmoid(%s)", unary(elementary.Sigmoid), rule{cost: 5})},
		{"SiLU", "is a·Sigmoid(a)", "TT", viaFloat64("numeric.SiLU(%s)", unary(elementary.SiLU), rule{cost: 6})},
		{"GELU", "is a·Φ(a)", "TT", viaFloat64("numeric.GELU(%s)", unary(elementary.GELU), rule{
			cost: 7, shortcut: &shortcut{unary(elementary.NearGELU), elementary.FarGELU},
		})},
		{"GELUTanh", "is the tanh form of GELU", "TT", viaFloat64("numeric.GELUTanh(%s)", unary(elementary.GELUTanh), rule{cost: 8})},
	}},
}
