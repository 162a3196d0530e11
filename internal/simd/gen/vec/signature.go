package vec

import (
	"go/ast"
	"go/parser"
	"go/types"
	"slices"
	"strings"
)

// A parameter is an argument or a result on the stack.
type parameter struct {
	name         string
	offset, size int
	float        bool
}

type signature struct {
	args   []parameter
	result *parameter
	size   int
}

// parseSignature lays out a signature as Go's assembly convention does.
func parseSignature(text string) signature {
	expr, err := parser.ParseExpr("func" + text)
	require(err == nil, "signature %s: %v", text, err)
	var s signature
	place := func(name string, typ ast.Expr) parameter {
		goType := types.ExprString(typ)
		size := map[string]int{"bool": 1, "float32": 4, "float64": 8, "int": 8, "int64": 8, "uint64": 8, "uintptr": 8}[goType]
		if strings.HasPrefix(goType, "*") || goType == "unsafe.Pointer" {
			size = 8
		}
		require(size > 0, "a parameter cannot be a %s", goType)
		s.size = roundUp(s.size, size) + size
		return parameter{name, s.size - size, size, strings.HasPrefix(goType, "float")}
	}
	function := expr.(*ast.FuncType)
	for _, field := range function.Params.List {
		for _, name := range field.Names {
			s.args = append(s.args, place(name.Name, field.Type))
		}
	}
	if results := function.Results; results != nil {
		require(results.NumFields() == 1 && results.List[0].Names == nil, "a routine has at most one result, unnamed")
		s.size = roundUp(s.size, 8)
		s.result = new(place("ret", results.List[0].Type))
	}
	return s
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func (s signature) arg(name string, float bool) parameter {
	i := slices.IndexFunc(s.args, func(p parameter) bool { return p.name == name && p.float == float })
	require(i >= 0, "no argument %s of that kind", name)
	return s.args[i]
}

// Arg loads an integer, pointer or bool argument into a new variable.
func (f *Func) Arg(name string) Int {
	d := newInt()
	f.machine.loadArg(d.reg, f.signature.arg(name, false))
	return d
}

// FloatArg loads a float32 or float64 argument into every lane of a new variable.
func (f *Func) FloatArg(name string) Vec {
	p := f.signature.arg(name, true)
	t := map[int]Type{4: F32, 8: F64}[p.size]
	d := f.newVec(t, f.Lanes(t))
	f.machine.loadArg(d.reg, p)
	return d
}

// Return leaves a routine that has no result. It is implied at the end of the body.
func (f *Func) Return() { f.machine.ret() }

// ReturnInt leaves the routine with an integer or bool result.
func (f *Func) ReturnInt(a Int) {
	f.machine.storeResult(*f.signature.result, f.intRegister(a))
	f.Return()
}

// ReturnFloat leaves the routine with v's first lane as its result.
func (f *Func) ReturnFloat(v Vec) {
	require(f.signature.result.size == v.typ.Size(), "the result is not a %v", v.typ)
	f.machine.storeResult(*f.signature.result, f.inRegister(v).reg)
	f.Return()
}
