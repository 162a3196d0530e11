package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// arithmetic returns the rules of a Go operator, given what is particular to integers and to complex numbers.
func arithmetic(scalar string, vector vectorFunc, onInts, onComplexes rule) []rule {
	onInts.scalar, onInts.vector = scalar, vector
	onComplexes.scalar, onComplexes.dtypes = scalar, complexes
	return []rule{onInts, {dtypes: floats, scalar: scalar, vector: vector, ieee: true}, onComplexes}
}

// additive returns the rules of + or -.
func additive(scalar string, vector vectorFunc) []rule {
	return arithmetic(scalar, vector, rule{dtypes: ints, rawBits: true}, rule{vector: vector})
}

// division returns the integer rules of an op that follows from a quotient.
// A float division truncates to the right integer when the float has bits to spare.
func division(scalar string, finish func(f *fn, a, b, quotient vec.Vec) vec.Vec) []rule {
	divide := func(f *fn, t vec.Type, a, b vec.Vec) vec.Vec {
		return f.Truncate(f.Div(f.Convert(t, a), f.Convert(t, b)))
	}
	return []rule{
		{dtypes: of(i8, u8, i16, u16), scalar: scalar, cost: 4, lane: vec.I32, vector: binary(func(f *fn, a, b vec.Vec) vec.Vec {
			return finish(f, a, b, divide(f, vec.F32, a, b))
		})},
		{dtypes: of(i32), scalar: scalar, cost: 8, vector: binary(func(f *fn, a, b vec.Vec) vec.Vec {
			// MinInt32 / -1 is out of range, and wraps on every tier.
			return finish(f, a, b, f.Join(divide(f, vec.F64, a.Low(), b.Low()), divide(f, vec.F64, f.High(a), f.High(b))))
		})},
		{dtypes: of(u32), scalar: scalar, cost: 8, vector: binary(func(f *fn, a, b vec.Vec) vec.Vec {
			half := func(a, b vec.Vec) vec.Vec {
				return f.Convert(vec.U32, f.Div(f.Convert(vec.F64, a), f.Convert(vec.F64, b)))
			}
			return finish(f, a, b, f.Join(half(a.Low(), b.Low()), half(f.High(a), f.High(b))))
		})},
		{dtypes: of(i64, u64), scalar: scalar, cost: 6, serial: true, x86Only: true, vector: binary(func(f *fn, a, b vec.Vec) vec.Vec {
			return finish(f, a, b, longQuotient(f, a, b))
		})},
	}
}

// floored returns the integer rules of FloorDiv or Remainder. finish gets the results of truncating, and the lanes in which
// that rounded up. Unsigned integers share the code of an op that truncates.
func floored(scalar, truncating string, finish func(f *fn, b, rest, quotient vec.Vec, roundedUp vec.Mask) vec.Vec) (rules []rule) {
	for _, r := range division(scalar, func(f *fn, a, b, quotient vec.Vec) vec.Vec {
		rest, zero := f.Sub(a, f.Mul(quotient, b)), f.Zero(a.Type())
		return finish(f, b, rest, quotient, f.Unless(f.Less(f.Xor(rest, b), zero), f.Equal(rest, zero)))
	}) {
		for _, d := range r.dtypes {
			if r.dtypes, r.sharedAs = of(d), ""; d.in(unsigned) {
				r.sharedAs = truncating
			}
			rules = append(rules, r)
		}
	}
	return rules
}

// throughFloat32 changes the rules of viaFloat64 so that half types have no code of their own.
func throughFloat32(rules []rule) []rule {
	converted := rules[0]
	rules[0].dtypes, converted.dtypes, converted.converted = of(f32), halves, true
	return append(rules, converted)
}

func bitwise(onBools, onInts string, vector vectorFunc) []rule {
	return []rule{{dtypes: of(boolean), scalar: onBools, vector: vector}, {dtypes: ints, scalar: onInts, vector: vector, rawBits: true}}
}

// power squares and multiplies until no lane has a bit of its exponent left.
func power(f *fn, a, b vec.Vec) vec.Vec {
	one := f.Const(a.Type(), 1)
	result, base, exponent := f.Var(one), f.Var(a), f.Var(b)
	f.Loop(func() vec.Cond {
		f.Set(result, f.Select(f.Equal(f.And(exponent, one), one), f.Mul(result, base), result))
		f.Set(base, f.Mul(base, base))
		f.Set(exponent, f.Shr(exponent, 1))
		return f.NotEqual(exponent, f.Zero(a.Type())).Any()
	})
	return result
}

// viaFloat64 returns the rules of a function whose Go form takes float64s, with a %s for each.
func viaFloat64(function string, vector vectorFunc, traits rule) []rule {
	inputs := strings.Count(function, "%s")
	single, double := traits, traits
	single.dtypes, single.vector = singles, vector
	single.scalar = fmt.Sprintf("float32("+function+")", []any{"float64(a)", "float64(b)"}[:inputs]...)
	double.dtypes, double.vector = of(f64), vector
	double.scalar = fmt.Sprintf(function, []any{"a", "b"}[:inputs]...)
	return []rule{single, double}
}

// periodic returns the rules of Sin, Cos or Tan, whose vector code leaves very large float64s to the Go function.
func periodic(function string, vector func(*fn, vec.Vec) vec.Vec) []rule {
	rules := viaFloat64(function+"(%s)", unary(vector), rule{cost: 6})
	rules[0].serial, rules[1].finish = true, function
	return rules
}

// equality returns the rules of == or !=.
func equality(operator string, compare func(f *fn, a, b vec.Vec) vec.Mask) []rule {
	scalar, vector := "a "+operator+" b", test(compare)
	byParts := func(f *fn, a, b vec.Vec) vec.Mask {
		differences := f.Select(f.NotEqual(a.As(vec.F32), b.As(vec.F32)), f.Const(vec.U32, 1), f.Zero(vec.U32))
		return compare(f, differences.As(vec.U64), f.Zero(vec.U64))
	}
	return []rule{
		{dtypes: ints, scalar: scalar, vector: vector, rawBits: true},
		{dtypes: slices.Concat(floats, of(boolean)), scalar: scalar, vector: vector},
		{
			dtypes: of(c64), scalar: "asComplex(a) " + operator + " asComplex(b)", vector: test(byParts), rawBits: true,
			sharedAs: map[string]string{"==": "sameParts", "!=": "otherParts"}[operator],
		},
		{dtypes: of(c128), scalar: scalar, cost: 4},
	}
}

var (
	less      = rule{dtypes: reals, scalar: "a < b", vector: test((*fn).Less), sharedAs: "less"}
	lessEqual = rule{dtypes: reals, scalar: "a <= b", vector: test((*fn).LessEqual), sharedAs: "lessequal"}
)

// swapped returns the rules of an op that runs r's code with its two inputs exchanged.
func swapped(r rule) []rule {
	r.swapped = true
	return []rule{r}
}

func identity(dtypes []dtype) rule {
	return rule{dtypes: dtypes, scalar: "a", vector: first, rawBits: true, sharedAs: "copy"}
}

func first(_ *fn, v []vec.Vec) vec.Vec { return v[0] }

func signBit(f *fn, t vec.Type) vec.Vec { return f.Bits(t, 1<<(8*t.Size()-1)) }

func flipSign(f *fn, a vec.Vec) vec.Vec   { return f.Xor(a, signBit(f, a.Type())) }
func clearSign(f *fn, a vec.Vec) vec.Vec  { return f.AndNot(a, signBit(f, a.Type())) }
func reciprocal(f *fn, a vec.Vec) vec.Vec { return f.Div(f.Const(a.Type(), 1), a) }
func relu(f *fn, a vec.Vec) vec.Vec       { return f.AtLeast(a, f.Zero(a.Type())) }
func atMostOne(f *fn, a vec.Vec) vec.Vec  { return f.AtMost(a, f.Const(a.Type(), 1)) }
func not(f *fn, a vec.Vec) vec.Vec        { return f.Xor(a, f.Const(a.Type(), 1)) }
func complement(f *fn, a vec.Vec) vec.Vec { return f.Xor(a, f.Bits(a.Type(), 1<<64-1)) }
func clip(f *fn, v []vec.Vec) vec.Vec     { return f.Min(f.Max(v[0], v[1]), v[2]) }

func where(f *fn, v []vec.Vec) vec.Vec {
	return f.Select(f.Equal(v[0], f.Zero(v[0].Type())), v[2], v[1])
}

func sign(f *fn, a vec.Vec) vec.Vec {
	t := a.Type()
	return f.Select(f.Less(a, f.Zero(t)), f.Const(t, -1), f.Select(f.Less(f.Zero(t), a), f.Const(t, 1), a))
}
