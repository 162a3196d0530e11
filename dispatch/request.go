package dispatch

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Request gathers the arguments of one call. An op's typed function is written with one:
//
//	func Scale(x *tensor.Tensor, factor float64, opts ...dispatch.Option) (*tensor.Tensor, error) {
//		r := scaleOp.NewRequest()
//		r.Params.Factor = factor
//		r.Input(x)
//		return r.Run(opts)
//	}
//
// Requests are pooled, so one must not be used after it has been run.
type Request[P any] struct {
	Params P // starts as the op's defaults
	call   Call
}

// NewRequest starts a call of the op.
func (o *Op[P]) NewRequest() *Request[P] {
	r := o.requests.Get().(*Request[P])
	r.Params = o.defaults
	return r
}

func (o *Op[P]) makeRequest() any {
	r := new(Request[P])
	r.call = Call{resolved: resolved{op: &o.op, params: unsafe.Pointer(&r.Params)}, pool: &o.requests, request: r}
	return r
}

// Input adds the next inputs. An omitted one is nil.
func (r *Request[P]) Input(tensors ...*tensor.Tensor) { r.call.addInputs(tensors) }

// InputInts adds a copy of values as the next input: a host vector, of int64 unless another input says int32.
func (r *Request[P]) InputInts(values []int) { r.call.addLiteral(values) }

// Keep returns a copy of values that lasts as long as the call, for a field of Params.
func (r *Request[P]) Keep(values []int) []int { return r.call.keepInts(values) }

// Run runs the call and returns its first output.
func (r *Request[P]) Run(opts []Option) (*tensor.Tensor, error) { return r.call.runFirst(opts) }

// RunAll runs the call and returns all its outputs.
func (r *Request[P]) RunAll(opts []Option) ([]*tensor.Tensor, error) { return r.call.runAll(opts) }

// Run runs any op by name. Attribute values are as Go or encoding/json gives them, json.Number too.
// Optional inputs are nil, or at the end left out.
func Run(op string, inputs []*tensor.Tensor, attrs map[string]any, opts ...Option) ([]*tensor.Tensor, error) {
	c, err := callByName(op, inputs, attrs)
	if err != nil {
		return nil, err
	}
	return c.runAll(opts)
}

func callByName(name string, inputs []*tensor.Tensor, attrs map[string]any) (*Call, error) {
	o, err := lookup(name)
	if err != nil {
		return nil, err
	}
	c := o.newCall()
	if err := c.setAttributes(attrs); err != nil {
		c.finish()
		return nil, err
	}
	c.addInputs(inputs)
	return c, nil
}

func (c *Call) addInputs(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		c.inputs = append(c.inputs, (*view.Handle)(t))
	}
}

func (c *Call) runFirst(opts []Option) (first *tensor.Tensor, err error) {
	if err = c.resolve(opts); err == nil {
		err = c.run()
	}
	if err == nil {
		first = (*tensor.Tensor)(c.results[0])
	}
	c.finish()
	return first, err
}

func (c *Call) runAll(opts []Option) (all []*tensor.Tensor, err error) {
	if err = c.resolve(opts); err == nil {
		err = c.run()
	}
	if err == nil {
		all = make([]*tensor.Tensor, len(c.results))
		for i, h := range c.results {
			all[i] = (*tensor.Tensor)(h)
		}
	}
	c.finish()
	return all, err
}
