package dispatch

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// settings are what the options that rule out the fast path add up to.
type settings struct {
	private     *Registry
	on          *machine.Stream
	preferred   []string
	kernelName  string
	hasOn       bool
	hasPrivate  bool
	hasKernel   bool
	deferFaults bool
	explaining  bool // specs may stand for operands, and nothing is counted
}

func (c *Call) registry() *Registry {
	if c.hasPrivate {
		return c.private
	}
	return global
}

func (c *Call) apply(options []Option) error {
	var err error
	for i := 0; i < len(options) && err == nil; i++ {
		err = c.applyOne(&options[i])
	}
	if c.hasOn || c.hasPrivate || c.hasKernel || c.deferFaults || c.preferred != nil {
		c.slow, err = true, cmp.Or(err, c.wrap(c.settings.check()))
	}
	return err
}

func (c *Call) applyOne(o *Option) error {
	switch o.kind {
	case 0:
	case intoOne:
		c.setDestinations((*tensor.Tensor)(o.ref))
	case intoMany:
		c.setDestinations(*(*[]*tensor.Tensor)(o.ref)...)
	case strict:
		c.strict = true
	case onStream:
		if s := (*machine.Stream)(o.ref); s != host.Stream() || c.hasOn {
			c.hasOn, c.on = true, s
		} else {
			c.onHost = true
		}
	case prefer:
		c.preferred = *(*[]string)(o.ref)
	case useKernel:
		c.hasKernel, c.kernelName = true, o.name()
	case deferred:
		c.deferFaults = true
	case useRegistry:
		c.hasPrivate, c.private = true, (*Registry)(o.ref)
	default:
		return c.applyAttribute(o)
	}
	return nil
}

func (c *Call) setDestinations(dst ...*tensor.Tensor) {
	c.hasInto, c.destinations = true, len(dst)
	empty(&c.results)
	for _, t := range dst {
		c.results = append(c.results, (*view.Handle)(t))
	}
}

func (s *settings) check() error {
	switch {
	case s.hasOn && (*device.Stream)(s.on).Device() == nil:
		return errs.Argumentf("the stream of On is nil")
	case s.hasPrivate && s.private == nil:
		return errs.Argumentf("the registry of Using is nil")
	case s.deferFaults && (s.on == nil || s.on == s.on.Device().Stream()):
		return errs.Argumentf("Deferred needs On with a stream from NewStream, since other callers share a default stream")
	}
	return nil
}

func (c *Call) applyAttribute(o *Option) error {
	a := c.op.attribute(o.name())
	switch {
	case a == nil || !a.optional:
		return c.badArgument("there is no optional attribute %q; %s", o.name(), c.op.attributeNames(false))
	case o.kind == setInts && a.kind == intsAttribute:
		*field[[]int](c, a) = o.unpackInts(c.newInts(int(o.count)))
	case o.kind == setInt && a.kind == intAttribute:
		*field[int](c, a) = int(o.word)
	case o.kind == setFloat && a.kind == floatAttribute:
		*field[float64](c, a) = math.Float64frombits(o.word)
	case o.kind == setString && a.kind == stringAttribute:
		*field[string](c, a) = o.text()
	default:
		return c.setAttribute(a, o.boxed())
	}
	return nil
}
