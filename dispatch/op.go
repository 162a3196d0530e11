package dispatch

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/tensor"
)

// Types gives the dtypes that each type variable may stand for.
type Types map[string]tensor.TypeSet

// An Argument is an input or an output of an op.
type Argument struct {
	Name string

	// Type names a type variable. Arguments that share one have the same dtype. A variable that no input
	// has takes its dtype from the op's [Promotion] or from the attribute with its name, or else must allow only one.
	Type string

	Optional bool // an input that may be nil
	Variadic bool // the last input or output, which stands for one or more
}

// A Definition says what an op takes and gives. P is a struct of its parameters.
//
// A field of P with a tag such as `attr:"axis"` or `attr:"keepdims,optional"` is an attribute, which callers set
// by name. Its type is int, []int, float64, bool, string, tensor.DType, or any for a number that is kept exactly,
// as a bool, int64, uint64, float64 or complex128. The other fields are for Check to tell kernels what it worked out.
type Definition[P any] struct {
	Name            string
	Inputs, Outputs []Argument
	Types           Types // at most four variables
	Defaults        P

	// Check is the shape rule, the same on every device. The dtypes have been checked.
	// It validates the rest and declares each output. Its error reaches the caller as tensor.ErrArgument.
	Check func(c *Check, p *P) error

	// Guard, if the op has one, refuses bad data.
	Guard Guard[P]

	// Promotion, if the op has one, gives an output another dtype than its input.
	Promotion Promotion

	// OptIn lists those of Types that the op has gained, which an older kernel would misread.
	// A kernel gets them only if its own Types lists them.
	OptIn Types

	// Extensions names the kinds of call that an older kernel of the op would get wrong, each with a test of what Check
	// has worked out. Only a kernel that lists one in [Kernel.Extensions] gets those calls.
	Extensions map[string]func(p *P) bool
}

// A Promotion derives the dtype of the type variable To, which only outputs have, from that of From.
// Kernels opt in: one whose Types does not name To gets only the calls in which the two dtypes are the same.
type Promotion struct {
	From, To string
	DType    func(from tensor.DType) tensor.DType
}

// A Guard checks the values of one input, such as indices, so that a bad one gives the same error everywhere.
// It runs before the kernel, unless that has [Kernel.ChecksData].
type Guard[P any] struct {
	Input string

	// Also names up to three more inputs that are checked together with that one.
	Also []string

	// Check is given Input on the host, in any layout. [Call.Input] gives those of Also in the same way.
	// It may use only the shapes of the others.
	Check func(c *Call, values *Operand, p *P) error

	// Fault describes any failure, for a [Deferred] call whose data has moved on by the time it is reported.
	Fault string
}

// An Op is a defined op, whose parameters are a P.
type Op[P any] struct {
	op       op
	defaults P
	requests sync.Pool

	extensions map[string]func(*P) bool
}

const (
	maxTypeVariables = 4
	maxGuarded       = 4
)

// op is what the dispatcher knows of an Op, whose parameters it passes on as a pointer.
type op struct {
	id              int
	name            string
	inputs, outputs []argument
	variables       []typeVariable
	attributes      []attribute
	check           func(*Check, unsafe.Pointer) error
	newCall         func() *Call
	paramsType      reflect.Type
	promotion       Promotion

	hasDTypeAttribute   bool // one that binds a type variable
	firstOutputVariable uint8

	guarded []int // inputs
	guard   func(*Call, *Operand, unsafe.Pointer) error
	fault   error
}

type argument struct {
	Argument
	variable uint8
}

type typeVariable struct {
	name      string
	allowed   tensor.TypeSet
	optIn     tensor.TypeSet
	attribute *attribute   // what binds it, if no input does
	fixed     tensor.DType // or its only dtype
}

var defined struct {
	sync.RWMutex
	byName map[string]*op
	count  int
}

// Define adds an op. It panics if the definition is malformed or the name is taken.
func Define[P any](def Definition[P]) *Op[P] {
	typed := &Op[P]{defaults: def.Defaults, extensions: maps.Clone(def.Extensions)}
	o := &typed.op
	o.name, o.check = def.Name, eraseParams(def.Check)
	o.promotion, o.paramsType = def.Promotion, reflect.TypeFor[P]()
	typed.requests.New = typed.makeRequest
	o.guard = func(c *Call, values *Operand, p unsafe.Pointer) error { return def.Guard.Check(c, values, (*P)(p)) }
	o.newCall = func() *Call { return &typed.NewRequest().call }

	var err error
	if o.attributes, err = attributesOf(o.paramsType); err == nil {
		err = o.declare(def.Inputs, def.Outputs, def.Types)
	}
	for i := range o.variables {
		o.variables[i].optIn = def.OptIn[o.variables[i].name]
	}
	if def.Guard.Input != "" || def.Guard.Check != nil {
		o.fault = errs.Argumentf("%s: %s", o.shortName(), def.Guard.Fault)
		for _, name := range append([]string{def.Guard.Input}, def.Guard.Also...) {
			o.guarded = append(o.guarded, indexOf(o.inputs, name))
		}
		unfit := func(i int) bool { return i < 0 || o.inputs[i].Variadic }
		if slices.ContainsFunc(o.guarded, unfit) || len(o.guarded) > maxGuarded || def.Guard.Check == nil || def.Guard.Fault == "" {
			err = fmt.Errorf("its guard needs 1 to %d inputs that are not variadic, a Check and a Fault", maxGuarded)
		}
	}
	if def.Name == "" || def.Check == nil {
		err = errors.New("it needs a Name and a Check")
	}

	defined.Lock()
	defer defined.Unlock()
	if defined.byName[o.name] != nil {
		err = errors.New("the name is taken")
	}
	if err != nil {
		panic(fmt.Sprintf("dispatch: cannot define op %q: %v", o.name, err))
	}
	if defined.byName == nil {
		defined.byName = make(map[string]*op, 128)
	}
	o.id = defined.count
	if defined.count++; !strings.HasPrefix(o.name, record.FusedPrefix) {
		defined.byName[o.name] = o
	}
	return typed
}

// eraseParams forgets the type of a function's parameters. It is the same function: a wrapper would cost a call.
func eraseParams[C, P any](f func(*C, *P) error) func(*C, unsafe.Pointer) error {
	return *(*func(*C, unsafe.Pointer) error)(unsafe.Pointer(&f))
}

// shortName is what errors call the op. A fused one goes by the name of the op that it extends.
func (o *op) shortName() string { return strings.TrimPrefix(o.name, record.FusedPrefix) }

// Name returns the op's name.
func (o *Op[P]) Name() string { return o.op.name }

func (o *op) declare(inputs, outputs []Argument, types Types) (err error) {
	if len(inputs) == 0 || len(outputs) == 0 || len(inputs)+len(outputs) > 64 {
		return errors.New("it needs at least one input and one output, and at most 64 in all")
	}
	if o.inputs, err = o.declareArguments(inputs, types); err != nil {
		return err
	}
	boundByInputs := len(o.variables)
	if o.outputs, err = o.declareArguments(outputs, types); err != nil {
		return err
	}
	o.firstOutputVariable = o.outputs[0].variable
	if len(o.variables) != len(types) || len(types) > maxTypeVariables {
		return fmt.Errorf("it must use every type variable, and at most %d", maxTypeVariables)
	}
	if p := o.promotion; p.From != "" || p.To != "" || p.DType != nil {
		if from := o.variable(p.From); from < 0 || from >= boundByInputs || o.variable(p.To) < boundByInputs || p.DType == nil {
			return errors.New("its promotion needs a DType, from a type variable of the inputs to one of the outputs")
		}
	}
	for i := range o.variables {
		v := &o.variables[i]
		if v.name == o.promotion.To {
			continue
		}
		if a := o.attribute(v.name); i >= boundByInputs && a != nil && a.kind == dtypeAttribute {
			v.attribute, o.hasDTypeAttribute = a, true
			continue
		}
		// An omitted input binds nothing, so its variable needs a dtype to fall back on.
		if v.fixed = firstOf(v.allowed); i >= boundByInputs && v.allowed != tensor.SetOf(v.fixed) {
			return fmt.Errorf("nothing gives type variable %s its dtype", v.name)
		}
	}
	return nil
}

func firstOf(set tensor.TypeSet) tensor.DType {
	dt := tensor.Bool
	for !set.Has(dt) {
		dt++
	}
	return dt
}

func (o *op) declareArguments(given []Argument, types Types) ([]argument, error) {
	declared := make([]argument, 0, len(given))
	for i, a := range given {
		allowed := types[a.Type] & (tensor.AllTypes | tensor.PackedTypes)
		switch {
		case a.Name == "" || indexOf(declared, a.Name) >= 0 || indexOf(o.inputs, a.Name) >= 0:
			return nil, fmt.Errorf("argument name %q is empty or repeated", a.Name)
		case allowed == 0:
			return nil, fmt.Errorf("type variable %q of %s has no dtypes", a.Type, a.Name)
		case a.Variadic && (i < len(given)-1 || a.Optional):
			return nil, fmt.Errorf("variadic argument %s must be last, and not optional", a.Name)
		case a.Optional && o.inputs != nil:
			return nil, fmt.Errorf("output %s cannot be optional", a.Name)
		}
		variable := o.variable(a.Type)
		if variable < 0 {
			variable = len(o.variables)
			o.variables = append(o.variables, typeVariable{name: a.Type, allowed: allowed})
		}
		declared = append(declared, argument{a, uint8(variable)})
	}
	return declared, nil
}

func (o *op) guards(input int) bool { return slices.Contains(o.guarded, input) }

func (o *op) variable(name string) int {
	return slices.IndexFunc(o.variables, func(v typeVariable) bool { return v.name == name })
}

func indexOf(arguments []argument, name string) int {
	return slices.IndexFunc(arguments, func(a argument) bool { return a.Name == name })
}

// slot returns which of the declared arguments the i'th actual one is.
func slot(arguments []argument, i int) int { return min(i, len(arguments)-1) }

// label names the i'th actual argument.
func label(arguments []argument, i int) string {
	at := slot(arguments, i)
	if arguments[at].Variadic {
		return fmt.Sprintf("%s[%d]", arguments[at].Name, i-at)
	}
	return arguments[at].Name
}

func lookup(name string) (*op, error) {
	defined.RLock()
	defer defined.RUnlock()
	if o := defined.byName[name]; o != nil {
		return o, nil
	}
	return nil, errs.Argumentf("there is no op %q; the ops are %v", name, slices.Sorted(maps.Keys(defined.byName)))
}
