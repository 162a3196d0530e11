package main

import (
	"cmp"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A family is ops that share assembly files.
type family struct {
	name string
	ops  []op
}

// An op becomes an exported table of package elementwise, with a kernel for each dtype in its rules.
type op struct {
	name, doc string
	// operands has a letter for the result and then for each input: T for the op's dtype, B for bool.
	operands string
	rules    []rule
}

// A rule says how to compute an op on some dtypes.
type rule struct {
	dtypes []dtype
	scalar string     // a Go expression in a, b and c
	vector vectorFunc // nil leaves every tier with the Go loop

	shortcut  *shortcut
	cost      int      // roughly, in additions; 0 means 1
	lane      vec.Type // to compute in, if wider than the dtype's own
	rawBits   bool     // the dtype can be treated as the unsigned integer of its size, and share that code
	ieee      bool     // a single IEEE operation, whose NaNs have no payload but an input's
	serial    bool     // the vector code branches, or needs every register, so vectors go one at a time
	x86Only   bool     // arm64 is better off with the Go loop
	finish    string   // a Go function for the inputs beyond ±2³⁰
	converted bool     // a half type goes through the code for float32
	result    *dtype   // overrides the first letter of the operands
	swapped   bool     // the shared code takes the two inputs in the other order
	sharedAs  string   // names the code in place of the op, for code that several ops share
}

// A shortcut is cheaper code for an op of one input. It must give the same bits, unless some lane is unusual.
type shortcut struct {
	vector  vectorFunc
	unusual func(f *vec.Func, xs []vec.Vec) vec.Mask // true in a lane if it is in any of xs
}

// A vectorFunc computes a vector of results. Bools, in and out, are 0 or 1.
type vectorFunc func(f *vec.Func, inputs []vec.Vec) vec.Vec

func unary(compute func(*vec.Func, vec.Vec) vec.Vec) vectorFunc {
	return func(f *vec.Func, v []vec.Vec) vec.Vec { return compute(f, v[0]) }
}

func binary(compute func(f *vec.Func, a, b vec.Vec) vec.Vec) vectorFunc {
	return func(f *vec.Func, v []vec.Vec) vec.Vec { return compute(f, v[0], v[1]) }
}

// test is the vectorFunc of a comparison between the first input and the last.
func test(compare func(f *vec.Func, a, b vec.Vec) vec.Mask) vectorFunc {
	return func(f *vec.Func, v []vec.Vec) vec.Vec {
		t := v[0].Type().Uint()
		return f.Select(compare(f, v[0], v[len(v)-1]), f.Const(t, 1), f.Zero(t))
	}
}

func (o op) loops() []loop {
	var loops []loop
	for _, r := range o.rules {
		for _, key := range r.dtypes {
			l, d := loop{rule: r, key: key}, key
			if r.rawBits {
				d = key.bits()
			}
			l.name = cmp.Or(r.sharedAs, strings.ToLower(o.name)) + d.name
			if r.converted {
				l.name = strings.ToLower(o.name) + f32.name
			}
			for _, letter := range o.operands {
				l.operands = append(l.operands, map[rune]dtype{'T': d, 'B': boolean}[letter])
			}
			if r.result != nil {
				l.operands[0] = *r.result
			}
			loops = append(loops, l)
		}
	}
	return loops
}
