package dispatch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// A Kernel is one implementation of an op whose parameters are a P.
type Kernel[P any] struct {
	Name     string // unique for the op and platform
	Platform string // such as "cpu" or "cuda"
	Priority int    // the higher wins; Tenon's own kernels have 0 to 999

	// Types narrows the dtypes of the op's type variables. One that is left out keeps them all, except for
	// tensor.PackedTypes, which a kernel gets only by listing them. It must also name the result of a [Promotion]
	// to get the calls whose dtype that changes.
	Types Types

	// HostMemory names the inputs and outputs that the kernel wants on the host. All others are on the device.
	HostMemory []string

	// Features must all be among those in the device's Info, such as "avx2" or "fp64".
	Features []string

	// Extensions lists those of [Definition.Extensions] whose calls the kernel takes.
	Extensions []string

	// Strided says that the kernel takes any views. Otherwise every operand is made dense for it.
	Strided bool

	// InPlace names the inputs that may be the very same view as an output. No other overlap reaches a kernel.
	InPlace []string

	// ScalarsByValue says that a device's kernel takes inputs of rank 0 that are on the host as they are,
	// to pass them by value. Otherwise they are put in device memory for it.
	ScalarsByValue bool

	// ChecksData says that the kernel does the work of the op's [Guard]. A device's kernel raises [Call.FaultFlag]
	// on a bad value, and a host's returns any error. Otherwise the guarded input is checked first, on the host.
	ChecksData bool

	// Replayable says that a device's kernel does nothing but queue work, through [Call.Launch], and does not depend on
	// anything but its call. A plan then records those launches in a graph, and need not call the kernel again.
	Replayable bool

	// Accepts, if it is not nil, can decline a call by returning why. Another kernel then gets it.
	// It sees the dtypes, shapes and strides of the operands as the caller gave them, but none of their data.
	Accepts func(c *Call, p *P) error

	// Run computes the outputs, at least one of which is not empty, or queues work on c.Stream() that will.
	// The outputs start with any content. It must not change p. Neither c, nor p, nor anything from them may be kept.
	Run func(c *Call, p *P) error

	// Prepare, if it is not nil, splits Run in two for a caller that repeats a call. It does the work that depends only
	// on p and on the operands' dtypes, shapes and strides, and returns a function that does the rest. That may keep p.
	// It is called any number of times, one at a time, on operands of the same layout that may lie elsewhere.
	// A kernel with no Run is prepared for each call.
	Prepare func(c *Call, p *P) (run func(c *Call) error, err error)

	// Scratch, if it is not nil, declares how many bytes the kernel will take from [Call.Scratch], with each request
	// rounded up to a multiple of 256. They are allocated before it starts, so it is never refused them halfway.
	// It sees what Accepts does.
	Scratch func(c *Call, p *P) int
}

// kernel is a Kernel with its names resolved.
type kernel struct {
	name, platform string
	priority       int
	types          [maxTypeVariables]tensor.TypeSet
	features       []string

	hostInputs, hostOutputs, inPlace argumentSet
	strided, byValue, checksData     bool
	replayable                       bool

	unpromoted tensor.TypeSet // the dtypes that it would take, had it opted in to the op's promotion

	accepts, run func(*Call, unsafe.Pointer) error
	prepare      func(*Call, unsafe.Pointer) (func(*Call) error, error)
	scratch      func(*Call, unsafe.Pointer) int
}

// An argumentSet has a bit for each declared input, or for each declared output.
type argumentSet uint64

func (s argumentSet) has(arguments []argument, i int) bool {
	return s&(1<<(slot(arguments, i)&63)) != 0
}

func (s argumentSet) names(arguments []argument) (names []string) {
	for i, a := range arguments {
		if s.has(arguments, i) {
			names = append(names, a.Name)
		}
	}
	return names
}

// Register adds a kernel to an op. It panics if the kernel is malformed,
// or if the op has one of the same platform and name.
func Register[P any](op *Op[P], k Kernel[P]) { RegisterIn(global, op, k) }

// RegisterIn is [Register] for a private registry.
func RegisterIn[P any](r *Registry, op *Op[P], k Kernel[P]) {
	erased := &kernel{
		name: k.Name, platform: k.Platform, priority: k.Priority, features: slices.Clone(k.Features),
		strided: k.Strided, byValue: k.ScalarsByValue, checksData: k.ChecksData, replayable: k.Replayable,
		accepts: eraseParams(op.requireExtensions(k.Extensions, k.Accepts)), run: eraseParams(k.Run),
	}
	if k.Scratch != nil {
		erased.scratch = func(c *Call, p unsafe.Pointer) int { return k.Scratch(c, (*P)(p)) }
	}
	if k.Prepare != nil {
		erased.prepare = func(c *Call, p unsafe.Pointer) (func(*Call) error, error) { return k.Prepare(c, (*P)(p)) }
		if k.Run == nil {
			erased.run = erased.prepareAndRun
		}
	}
	err := erased.resolve(&op.op, k.Types, k.HostMemory, k.InPlace)
	for _, name := range k.Extensions {
		if op.extensions[name] == nil {
			err = fmt.Errorf("the op has no extension %q", name)
		}
	}
	if err == nil {
		err = r.add(&op.op, erased)
	}
	if err != nil {
		panic(fmt.Sprintf("dispatch: cannot register kernel %q of %s on %q: %v", k.Name, op.op.name, k.Platform, err))
	}
}

// requireExtensions returns a kernel's Accepts, made to decline first the calls of each extension that it does not list.
func (o *Op[P]) requireExtensions(listed []string, accepts func(*Call, *P) error) func(*Call, *P) error {
	for _, name := range slices.Sorted(maps.Keys(o.extensions)) {
		if slices.Contains(listed, name) {
			continue
		}
		needed, next, reason := o.extensions[name], accepts, fmt.Errorf("its Extensions lack %q", name)
		accepts = func(c *Call, p *P) error {
			switch {
			case needed(p):
				return reason
			case next == nil:
				return nil
			}
			return next(c, p)
		}
	}
	return accepts
}

func (k *kernel) prepareAndRun(c *Call, p unsafe.Pointer) error {
	run, err := k.prepare(c, p)
	if err != nil {
		return err
	}
	return run(c)
}

func (k *kernel) resolve(o *op, types Types, hostMemory, inPlace []string) error {
	if k.name == "" || k.platform == "" || k.run == nil {
		return errors.New("it needs a Name, a Platform, and a Run or a Prepare")
	}
	narrowed := 0
	for i, v := range o.variables {
		k.types[i] = v.allowed &^ tensor.PackedTypes
		if set, ok := types[v.name]; ok {
			narrowed++
			if k.types[i] = v.allowed & set; k.types[i] == 0 {
				return fmt.Errorf("it takes none of the dtypes that the op allows for %s: %v", v.name, v.allowed)
			}
		} else {
			k.types[i] &^= v.optIn
		}
	}
	if narrowed < len(types) {
		return fmt.Errorf("the op lacks one of the type variables %v", slices.Sorted(maps.Keys(types)))
	}
	if p := o.promotion; p.DType != nil && types[p.To] == 0 {
		from := &k.types[o.variable(p.From)]
		for _, dt := range from.List() {
			if p.DType(dt) != dt {
				k.unpromoted |= tensor.SetOf(dt)
			}
		}
		*from &^= k.unpromoted
	}
	for _, name := range hostMemory {
		switch input, output := indexOf(o.inputs, name), indexOf(o.outputs, name); {
		case input >= 0:
			k.hostInputs |= 1 << input
		case output >= 0:
			k.hostOutputs |= 1 << output
		default:
			return fmt.Errorf("HostMemory names %q, which is no argument of the op", name)
		}
	}
	for _, name := range inPlace {
		input := indexOf(o.inputs, name)
		if input < 0 {
			return fmt.Errorf("InPlace names %q, which is no input of the op", name)
		}
		k.inPlace |= 1 << input
	}
	return nil
}
