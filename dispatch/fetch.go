package dispatch

import (
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// A fetchedInput is the host's copy of an input that is on a device.
type fetchedInput struct {
	index  int
	onHost *view.Handle
}

// hostCopy returns the copy of an input that has been fetched, or nil.
func (c *Call) hostCopy(i int) *view.Handle {
	for _, f := range c.fetched {
		if f.index == i {
			return f.onHost
		}
	}
	return nil
}

func (c *Call) readableOnHost(i int) bool {
	return c.inputs[i].View().Device == host || c.hostCopy(i) != nil
}

// fetch returns an input on the host, once the work that writes it has finished. It downloads each input only once.
func (c *Call) fetch(i int) (*view.Handle, error) {
	h := c.inputs[i]
	switch v := h.View(); {
	case v.Len == 0:
		return h, nil
	case h.IsStandIn() || h.IsSpec():
		return nil, c.errNoValues(i)
	case v.Device == host:
		return h, c.wrap(host.Stream().Before(v.Buffer, machine.Read))
	}
	if onHost := c.hostCopy(i); onHost != nil {
		return onHost, nil
	}
	step := c.inputCopy(fetch, i, host)
	if c.strict {
		return nil, c.errStrict(step)
	}
	if !c.explaining {
		c.count(step)
	}
	s := host.Stream()
	if c.on != nil && c.on.Device() == step.from {
		s = c.on
	}
	onHost, err := view.CloneFor(c.op.name, s, host, h.View())
	if err != nil {
		return nil, c.failed(err)
	}
	c.owned, c.fetched = append(c.owned, onHost), append(c.fetched, fetchedInput{i, onHost})
	return onHost, nil
}

// errNoValues is for an input that is a stand-in or from tensor.Spec.
func (c *Call) errNoValues(i int) error {
	if c.inputs[i].IsSpec() {
		return c.badArgument("%s is from tensor.Spec, but the shape of the output depends on its values", label(c.op.inputs, i))
	}
	return c.badArgument("%s is a stand-in, but the call needs its values while it is recorded, as when they give the output's shape; "+
		"pass them as Go numbers or an ordinary tensor, and make a plan for each", label(c.op.inputs, i))
}
