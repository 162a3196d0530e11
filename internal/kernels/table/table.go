// Package table is the table of elementwise ops. Registration on every platform, the activations of Linear and
// Conv2D, and the tests all read it. Its rows are written in ops/opdef/elementwise.go, so it is empty without that package.
//
// A row holds no code. Each platform keeps its own formula under the row's Name and Result:
// see Find in internal/simd/elementwise and in internal/gpu/elementwise.
package table

import (
	"iter"
	"maps"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// A Row is a function of one element of each input.
type Row struct {
	Name       string         // of its formulas
	Types      tensor.TypeSet // of the last input
	Result     tensor.DType   // 0 if it is the last input's
	Attrs      map[string]any // the attributes that select this row of its op
	Args       []int          // the inputs that the formulas take, in a row that borrows another op's because an input is omitted
	Activation string         // its name as an activation of Linear and Conv2D, if it is one

	ULPs       float64 // the greatest error of a float result
	ExactOnCPU bool    // only a GPU needs that allowance
	Saturates  float64 // if not 0, the result is exact for inputs of a greater magnitude
	EitherZero bool    // a result of zero may have either sign

	Op *Op // set by [Add]
}

// Inputs returns those of a call's inputs that the row's formulas take, in their order.
func (r *Row) Inputs() []int {
	if r.Args != nil {
		return r.Args
	}
	return allInputs[:len(r.Op.Inputs)]
}

var allInputs = [...]int{0, 1, 2}

// An Op is an elementwise op. Most have one row, but GELU has one for each form, Cast one for each result,
// and Clip one for each choice of bounds.
type Op struct {
	Name       string
	Inputs     []string
	Rows       []Row
	Extensions []string // of its definition
	Guarded    bool     // some integers are bad data as its last input

	defined any // a *dispatch.Op
	choose  func(params any) int
	chooser any // the func(*P) int that choose wraps
}

// These are filled while ops/opdef is initialized, and do not change afterwards.
var (
	Ops         []*Op
	Activations []*Row
)

// Add defines an op and enters its rows. choose returns the row for a call's parameters. It is nil if there is only one.
func Add[P any](def dispatch.Definition[P], choose func(*P) int, rows ...Row) *dispatch.Op[P] {
	defined := dispatch.Define(def)
	op := &Op{Name: def.Name, Inputs: make([]string, len(def.Inputs)), Rows: rows, Guarded: def.Guard.Check != nil, defined: defined, chooser: choose}
	for i, input := range def.Inputs {
		op.Inputs[i] = input.Name
	}
	op.Extensions = slices.Sorted(maps.Keys(def.Extensions))
	if choose != nil {
		op.choose = func(params any) int { return choose(params.(*P)) }
	}
	for i := range rows {
		if rows[i].Op = op; rows[i].Activation != "" {
			Activations = append(Activations, &rows[i])
		}
	}
	Ops = append(Ops, op)
	return defined
}

// NoRow is the choice for a Cast to a packed dtype, which has kernels of its own.
const NoRow = -1

// Choose returns the index in Rows for a call, or [NoRow], given a pointer to its checked parameters.
func (op *Op) Choose(params any) int {
	if op.choose == nil {
		return 0
	}
	return op.choose(params)
}

// Chooser returns [Op.Choose] for parameters of a known type, which saves a call. It is nil if op has one row.
func Chooser[P any](op *Op) func(*P) int { return op.chooser.(func(*P) int) }

// Find returns the row for a call, given its op's name and a pointer to its checked parameters.
// It returns nil if the call has none.
func Find(name string, params any) *Row {
	for _, op := range Ops {
		if op.Name == name && op.Choose(params) != NoRow {
			return &op.Rows[op.Choose(params)]
		}
	}
	return nil
}

// Activation returns the row of the activation with a name, or nil if there is none.
func Activation(name string) *Row {
	for _, row := range Activations {
		if row.Activation == name {
			return row
		}
	}
	return nil
}

// Rows yields every row that has formulas of its own.
func Rows(yield func(*Row) bool) {
	for _, op := range Ops {
		for i := range op.Rows {
			if op.Rows[i].Args == nil && !yield(&op.Rows[i]) {
				return
			}
		}
	}
}

// OpsWith yields the ops whose parameters are a P, each with what its kernels are registered against.
func OpsWith[P any]() iter.Seq2[*Op, *dispatch.Op[P]] {
	return func(yield func(*Op, *dispatch.Op[P]) bool) {
		for _, op := range Ops {
			if defined, ok := op.defined.(*dispatch.Op[P]); ok && !yield(op, defined) {
				return
			}
		}
	}
}
