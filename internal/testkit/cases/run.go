package cases

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A Runner runs cases on a device, one at a time.
type Runner struct {
	// Call makes a case's call, with some destinations or none. It starts as an eager call.
	Call func(c *Case, inputs, dsts []*tensor.Tensor, options []ops.Option) ([]*tensor.Tensor, error)

	device   *device.Device
	options  []ops.Option
	ops      map[string]bool
	registry *dispatch.Registry // counts fallbacks apart from other goroutines' calls
}

// NewRunner returns a runner that adds options to each call.
func NewRunner(d *device.Device, options ...ops.Option) *Runner {
	r := &Runner{device: d, options: append([]ops.Option{ops.On(d.Stream())}, options...), registry: dispatch.NewRegistry()}
	r.Call, r.ops = callEagerly, map[string]bool{}
	for _, op := range dispatch.Ops() {
		r.ops[op.Name] = true
	}
	if d != device.Host() { // which never falls back, and should take the fast path
		r.options = append(r.options, dispatch.Using(r.registry))
	}
	return r
}

func callEagerly(c *Case, inputs, dsts []*tensor.Tensor, options []ops.Option) ([]*tensor.Tensor, error) {
	if dsts != nil {
		options = append(slices.Clip(options), ops.Into(dsts...))
	}
	return ops.Call(c.Op, inputs, c.Attrs, options...)
}

// A variant is one way to hand a case its operands.
type variant struct {
	name                  string
	views, into, hostInts bool
}

var variants = []variant{
	{name: "dense"},
	{name: "views", views: true},
	{name: "into a view", into: true, hostInts: true},
}

// Run runs a case with dense inputs, with strided inputs, and into a strided destination. The seed picks the strides.
// It reports whether any call fell back to the host, and the first that went wrong.
func (r *Runner) Run(c *Case, seed int) (fellBack bool, err error) {
	if !r.ops[c.Op] { // or a misspelt op would pass as a refusal
		return false, fmt.Errorf("%s: there is no op %q", c.Name, c.Op)
	}
	before := r.registry.Counts().Fallbacks
	for _, v := range variants {
		if err = r.runVariant(c, v, seed); err != nil {
			err = fmt.Errorf("%s, %s: %w", c.Name, v.name, err)
			break
		}
	}
	return r.registry.Counts().Fallbacks > before, err
}

func (r *Runner) runVariant(c *Case, v variant, seed int) error {
	var s tensor.Scope
	defer s.Close()
	inputs := make([]*tensor.Tensor, len(c.Inputs))
	for i, array := range c.Inputs {
		x := s.Track(array.Tensor())
		switch {
		case x == nil, v.hostInts && i > 0 && tensor.IndexTypes.Has(x.DType()):
			inputs[i] = x
		case v.views:
			inputs[i], _ = r.scatter(&s, x, seed+i)
		default:
			inputs[i] = s.Track(x.To(r.device))
		}
	}
	var dsts, wholes []*tensor.Tensor
	if v.into && c.Error == "" {
		for i, array := range c.Outputs {
			view, whole := r.scatter(&s, filler(&s, s.Track(array.Tensor())), seed+i)
			dsts, wholes = append(dsts, view), append(wholes, whole)
		}
	}
	if s.Err() != nil {
		return s.Err()
	}

	outputs, err := r.Call(c, inputs, dsts, r.options)
	if err := c.judge(s.TrackAll(outputs, err), err); err != nil {
		return err
	}
	for i, output := range outputs {
		if output.Device() != r.device {
			return fmt.Errorf("output %d is on %v", i, output.Device())
		}
	}
	for i, dst := range dsts {
		s.Track(ops.Copy(filler(&s, dst), ops.Into(dst)))
		content, err := wholes[i].Bytes()
		if err := errors.Join(s.Err(), err); err != nil {
			return err
		}
		if bytes.Count(content, fill) != len(content) {
			return fmt.Errorf("memory outside destination %d was written", i)
		}
	}
	return nil
}

// fill is a byte that is valid in every dtype and unlikely as a result.
var fill = []byte{1}

// filler returns a host tensor like x, all of fill.
func filler(s *tensor.Scope, x *tensor.Tensor) *tensor.Tensor {
	return filled(s, x.DType(), x.Shape())
}

func filled(s *tensor.Scope, dt tensor.DType, shape []int) *tensor.Tensor {
	return s.Track(tensor.FromBytes(dt, bytes.Repeat(fill, numeric.Product(shape)/dt.BlockLen()*dt.Size()), shape...))
}

// scatter returns a view with x's values, in a larger tensor of filler on the device.
// The seed picks an axis to step, one to flip, and two to exchange. An axis of blocks is only narrowed.
func (r *Runner) scatter(s *tensor.Scope, x *tensor.Tensor, seed int) (view, whole *tensor.Tensor) {
	rank, block := x.Rank(), x.DType().BlockLen()
	free := rank // the axes that may be changed
	if block > 1 {
		free--
	}
	shape, order := []int{3}, []int{0}
	if rank > 0 {
		shape, order = x.Shape(), make([]int, rank)
		for axis := range order {
			order[axis] = axis
		}
		if free > 0 {
			shape[seed%free] *= 1 + seed/free%3
		}
		shape[rank-1] += 3 * block
		a, b := seed/2%max(free, 1), seed/5%max(free, 1)
		shape[a], shape[b], order[a], order[b] = shape[b], shape[a], b, a
	}
	carve := func(whole *tensor.Tensor) *tensor.Tensor {
		if rank == 0 {
			return s.Track(whole.Select(0, 1))
		}
		view := s.Track(whole.Permute(order...))
		view = s.Track(view.Narrow(-1, block, view.Dim(-1)-3*block))
		if free == 0 {
			return view
		}
		view = s.Track(view.Step(seed%free, 1+seed/free%3))
		if seed%3 == 0 {
			view = s.Track(view.Flip(seed / 3 % free))
		}
		return view
	}
	onHost := filled(s, x.DType(), shape)
	s.Track(ops.Copy(x, ops.Into(carve(onHost))))
	whole = s.Track(onHost.To(r.device))
	return carve(whole), whole
}
