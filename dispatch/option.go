package dispatch

import (
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/tensor"
)

// An Option changes how a call runs, or sets an optional attribute. The last of a repeated option wins.
// The zero Option does nothing.
type Option struct {
	// The usual values are held inline, so that making an Option allocates nothing.
	kind   optionKind
	count  uint8
	name   string
	text   string
	number float64
	ints   [4]int
	value  any
}

type optionKind uint8

const (
	intoOne optionKind = iota + 1
	intoMany
	onStream
	prefer
	strict
	useKernel
	deferred
	useRegistry
	setInts
	setInt
	setFloat
	setString
	setOther
)

// Into writes the outputs to dst, one tensor for each, and returns those. They may be any views that do not
// repeat an element, and may overlap the inputs: the result is as if they did not.
func Into(dst ...*tensor.Tensor) Option {
	if len(dst) == 1 {
		return Option{kind: intoOne, value: dst[0]}
	}
	return Option{kind: intoMany, value: append([]*tensor.Tensor{}, dst...)}
}

// On runs the call on a stream, and so on its device.
func On(s *device.Stream) Option { return Option{kind: onStream, value: s} }

// Prefer runs the call on the first of some platforms or devices, such as "cuda" or "opencl:1", that is present
// and has a kernel for it. If none has a kernel, it is the first that is present. [On] and [Into] come before it.
func Prefer(devices ...string) Option { return Option{kind: prefer, value: slices.Clone(devices)} }

// Strict makes the call fail with [ErrStrict] rather than make any copy that the caller did not ask for.
func Strict() Option { return Option{kind: strict} }

// UseKernel runs the kernel with this name, of the chosen device or else of the host, or fails with [ErrNoKernel].
func UseKernel(name string) Option { return Option{kind: useKernel, name: name} }

// Deferred lets the call return before its data has been checked, so that the stream's next Sync reports a bad
// index or a zero divisor. It needs [On] with a stream from NewStream.
func Deferred() Option { return Option{kind: deferred} }

// Using takes the kernels from r, and counts the call there.
func Using(r *Registry) Option { return Option{kind: useRegistry, value: r} }

// Attribute sets an optional attribute. It is an error to pass it to an op that has none of that name.
func Attribute[T any](name string, value T) Option {
	switch v := any(value).(type) {
	case int:
		return Option{kind: setInt, name: name, ints: [4]int{v}}
	case float64:
		return Option{kind: setFloat, name: name, number: v}
	case string:
		return Option{kind: setString, name: name, text: v}
	}
	return Option{kind: setOther, name: name, value: value}
}

// ListAttribute is [Attribute] for a list of integers, which it copies.
func ListAttribute(name string, values ...int) Option {
	o := Option{kind: setInts, name: name}
	if len(values) > len(o.ints) {
		return Option{kind: setOther, name: name, value: append([]int{}, values...)}
	}
	o.count = uint8(copy(o.ints[:], values))
	return o
}

// settings are what the options that rule out the direct path add up to.
type settings struct {
	private     *Registry
	on          *machine.Stream
	preferred   []string
	kernelName  string
	hasOn       bool
	hasPrivate  bool
	hasKernel   bool
	deferFaults bool
}

func (c *Call) registry() *Registry {
	if c.hasPrivate {
		return c.private
	}
	return global
}

func (c *Call) apply(options []Option) error {
	for i := range options {
		if err := c.applyOne(&options[i]); err != nil {
			return err
		}
	}
	if c.indirect {
		return c.checkSettings()
	}
	return nil
}

func (c *Call) applyOne(o *Option) error {
	switch o.kind {
	case 0:
	case intoOne:
		c.setDestinations(o.value.(*tensor.Tensor))
	case intoMany:
		c.setDestinations(o.value.([]*tensor.Tensor)...)
	case strict:
		c.strict = true
	case onStream:
		if s := (*machine.Stream)(o.value.(*device.Stream)); s != host.Stream() || c.hasOn {
			c.indirect, c.hasOn, c.on = true, true, s
		} else {
			c.onHost = true
		}
	case prefer:
		c.indirect, c.preferred = true, o.value.([]string)
	case useKernel:
		c.indirect, c.hasKernel, c.kernelName = true, true, o.name
	case deferred:
		c.indirect, c.deferFaults = true, true
	case useRegistry:
		c.indirect, c.hasPrivate, c.private = true, true, o.value.(*Registry)
	default:
		return c.applyAttribute(o)
	}
	return nil
}

func (c *Call) setDestinations(dst ...*tensor.Tensor) {
	c.hasInto, c.destinations, c.results = true, len(dst), empty(c.results)
	for _, t := range dst {
		c.results = append(c.results, (*view.Handle)(t))
	}
}

func (c *Call) checkSettings() error {
	switch {
	case c.hasOn && (*device.Stream)(c.on).Device() == nil:
		return c.badArgument("the stream of On is nil")
	case c.registry() == nil:
		return c.badArgument("the registry of Using is nil")
	case c.deferFaults && (c.on == nil || c.on == c.on.Device().Stream()):
		return c.badArgument("Deferred needs On with a stream from NewStream, since other callers share a default stream")
	}
	return nil
}

func (c *Call) applyAttribute(o *Option) error {
	a := c.op.attribute(o.name)
	switch {
	case a == nil || !a.optional:
		return c.badArgument("there is no optional attribute %q; %s", o.name, c.op.attributeNames(false))
	case o.kind == setInts && a.kind == intsAttribute:
		*field[[]int](c, a) = c.keepInts(o.ints[:o.count])
	case o.kind == setInt && a.kind == intAttribute:
		*field[int](c, a) = o.ints[0]
	case o.kind == setFloat && a.kind == floatAttribute:
		*field[float64](c, a) = o.number
	case o.kind == setString && a.kind == stringAttribute:
		*field[string](c, a) = o.text
	default:
		return c.setAttribute(a, o.boxed())
	}
	return nil
}

func (o *Option) boxed() any {
	switch o.kind {
	case setInts:
		return append([]int{}, o.ints[:o.count]...)
	case setInt:
		return o.ints[0]
	case setFloat:
		return o.number
	case setString:
		return o.text
	}
	return o.value
}
