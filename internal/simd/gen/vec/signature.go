package vec

import (
	"go/ast"
	"go/parser"
	"go/types"
	"slices"
	"strings"
)

// A parameter is an argument on the stack.
type parameter struct {
	name         string
	offset, size int
}

type signature struct {
	args []parameter
	size int
}

// parseSignature lays out a signature as Go's assembly convention does.
func parseSignature(text string) signature {
	expr, err := parser.ParseExpr("func" + text)
	require(err == nil, "signature %s: %v", text, err)
	var s signature
	place := func(name string, typ ast.Expr) parameter {
		goType := types.ExprString(typ)
		size := map[string]int{"bool": 1, "int": 8, "int64": 8, "uint64": 8, "uintptr": 8}[goType]
		if strings.HasPrefix(goType, "*") || goType == "unsafe.Pointer" {
			size = 8
		}
		require(size > 0, "a parameter cannot be a %s", goType)
		s.size = roundUp(s.size, size) + size
		return parameter{name, s.size - size, size}
	}
	function := expr.(*ast.FuncType)
	for _, field := range function.Params.List {
		for _, name := range field.Names {
			s.args = append(s.args, place(name.Name, field.Type))
		}
	}
	require(function.Results == nil, "a routine has no result")
	return s
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Arg loads an integer, pointer or bool argument into a new variable.
func (f *Func) Arg(name string) Int {
	i := slices.IndexFunc(f.signature.args, func(p parameter) bool { return p.name == name })
	require(i >= 0, "no argument %s", name)
	d := newInt()
	f.machine.loadArg(d.reg, f.signature.args[i])
	return d
}

// Return leaves the routine. It is implied at the end of the body.
func (f *Func) Return() { f.machine.ret() }
