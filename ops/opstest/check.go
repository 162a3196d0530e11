package opstest

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A checker runs suites in one goroutine.
type checker struct {
	device   *device.Device
	registry *dispatch.Registry
	lost     *atomic.Bool // the device fails whatever it is asked
	flushes  bool         // the device has no float32 subnormals
	pages    guardedMemory
}

var errDeclined = errors.New("the kernel declined the call")

func (c *checker) runSuite(s *suite) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	for number := s.first; number < s.end && !c.lost.Load(); number++ {
		t, setupErr := c.newTrial(s, number)
		for _, target := range s.targets {
			err := setupErr
			if err == nil {
				err = c.check(t, s.tolerance, target.kernel)
			}
			if errors.Is(err, errDeclined) {
				continue
			}
			// A call with nothing to compute reaches no kernel.
			target.accepted = target.accepted || err != nil || s.end-s.first == 1 || slices.ContainsFunc(t.want, hasElements)
			if err == nil {
				continue
			}
			if target.failed = append(target.failed, number); target.problem == "" {
				target.problem = err.Error() + t.describe()
			}
			// Sync reports a temporary failure once, so a second error means that the device is lost.
			if stream := c.device.Stream(); stream.Sync() != nil {
				c.lost.CompareAndSwap(false, stream.Sync() != nil)
			}
		}
	}
}

func hasElements(a *array) bool { return a.len() > 0 }

func (c *checker) newTrial(s *suite, number int) (*trial, error) {
	t := &trial{generator: newGenerator(s, number), op: s.op, onHost: c.device == device.Host()}
	if t.call = s.generate(t.generator); t.err != nil {
		return t, t.err
	}
	for _, a := range t.inputs {
		if a != nil && c.flushes {
			a.flushSubnormals()
		}
	}
	t.placeInputs()
	t.want, t.wantErr = runReference(t.op, t.call, c.using())
	switch {
	case t.wantErr == nil && t.badData:
		return t, errors.New("the reference kernel takes the data that was said to be bad")
	case t.wantErr != nil && (!t.badData || !errors.Is(t.wantErr, tensor.ErrArgument)):
		return t, fmt.Errorf("the reference kernel fails: %w", t.wantErr)
	case t.wantErr != nil:
		t.want = outputsOf(t.op, t.call, c.using())
	}
	t.placeOutputs()
	return t, nil
}

func (c *checker) using() ops.Option {
	if c.registry == nil {
		return ops.Option{}
	}
	return dispatch.Using(c.registry)
}

// hostTensors returns tensors that wrap the arrays' memory.
func hostTensors(arrays []*array) []*tensor.Tensor {
	tensors := make([]*tensor.Tensor, len(arrays))
	for i, a := range arrays {
		if a != nil {
			tensors[i], _ = tensor.FromBytes(a.dtype, a.data, a.shape...) // an op refuses nil
		}
	}
	return tensors
}

func runReference(op string, c call, using ops.Option) ([]*array, error) {
	results, err := callSafely(op, hostTensors(c.inputs), c.attrs, ops.Kernel(reference), using)
	if err != nil {
		return nil, err
	}
	return download(results)
}

// outputsOf returns arrays shaped like the results of a call with bad data, or none if even those are unknown.
func outputsOf(op string, c call, using ops.Option) (outputs []*array) {
	if report, err := ops.Explain(op, hostTensors(c.inputs), c.attrs, using); err == nil {
		for _, output := range report.Outputs {
			outputs = append(outputs, newArray(output.DType(), output.Shape()))
		}
	}
	return outputs
}

func callSafely(op string, inputs []*tensor.Tensor, a attrs, opts ...ops.Option) (results []*tensor.Tensor, err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("it touched memory outside its operands, at address %#x", p.Addr())
		default:
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return ops.Call(op, inputs, a, opts...)
}

// download reads and releases some tensors.
func download(tensors []*tensor.Tensor) (arrays []*array, err error) {
	for _, t := range tensors {
		a, readErr := arrayOf(t)
		arrays, err = append(arrays, a), errors.Join(err, readErr)
		t.Release()
	}
	return arrays, err
}

// check returns the first thing that a kernel gets wrong in a trial.
func (c *checker) check(t *trial, allowed tolerance, kernel string) error {
	got, err := c.run(t, kernel)
	if err != nil || t.wantErr != nil {
		return err
	}
	allowed.flushes = c.flushes
	for i := range got {
		if err := allowed.compare(t, got[i], t.want[i]); err != nil {
			return fmt.Errorf("output %d%w", i, err)
		}
	}
	if allowed.exact() || !t.large && t.number%4 != 2 {
		return nil
	}
	again, err := c.run(t, kernel)
	if err == nil && !slices.EqualFunc(got, again, func(a, b *array) bool { return bytes.Equal(a.data, b.data) }) {
		return errors.New("the same call gave other bits the second time")
	}
	return err
}

// run makes the call on fresh copies of the storages, and checks all but the values of its results.
func (c *checker) run(t *trial, kernel string) ([]*array, error) {
	var scope tensor.Scope
	defer scope.Close()
	c.pages.used = 0
	loaded := make(map[*storage]*tensor.Tensor, len(t.storages))
	for _, s := range t.storages {
		loaded[s] = scope.Track(c.pages.load(s, c.device))
	}
	if err := scope.Err(); err != nil {
		return nil, fmt.Errorf("uploading the operands: %w", err)
	}
	views := func(operands []*operand) []*tensor.Tensor {
		tensors := make([]*tensor.Tensor, len(operands))
		for i, o := range operands {
			if o != nil {
				tensors[i] = scope.Track(o.viewOf(loaded[o.storage]), nil)
			}
		}
		return tensors
	}
	opts := []ops.Option{c.using(), ops.On(c.device.Stream())}
	if kernel != fallback {
		opts = append(opts, ops.Kernel(kernel))
	}
	if len(t.into) > 0 {
		opts = append(opts, ops.Into(views(t.into)...))
	}
	results, err := callSafely(t.op, views(t.given), t.attrs, opts...)
	scope.TrackAll(results, nil)
	if err := t.checkError(err); err != nil {
		return nil, err
	}
	after := make(map[*storage][]byte, len(loaded))
	for _, s := range t.storages {
		if after[s], err = loaded[s].Bytes(); err != nil {
			return nil, fmt.Errorf("reading the operands after the call: %w", err)
		}
	}
	got := t.extractResults(after)
	if len(t.into) == 0 {
		if got, err = download(results); err != nil {
			return nil, fmt.Errorf("reading the results: %w", err)
		}
	}
	return got, t.checkUnchanged(after)
}

func (t *trial) checkError(err error) error {
	switch {
	case errors.Is(err, dispatch.ErrNoKernel):
		return errDeclined
	case t.wantErr == nil:
		return err
	case err == nil:
		return fmt.Errorf("bad data gave no error, want %q", t.wantErr.Error())
	case !errors.Is(err, tensor.ErrArgument) || err.Error() != t.wantErr.Error():
		return fmt.Errorf("bad data gave the error %q, want %q", err.Error(), t.wantErr.Error())
	}
	return nil
}

// extractResults takes the destinations out of the storages, and puts back what was there before.
func (t *trial) extractResults(after map[*storage][]byte) (results []*array) {
	for _, o := range t.into {
		result, before := newArray(o.dtype, o.dims()), newArray(o.dtype, o.dims())
		o.gather(result, after[o.storage])
		o.gather(before, o.storage.image)
		o.scatter(after[o.storage], before)
		results = append(results, result)
	}
	return results
}

func (t *trial) checkUnchanged(after map[*storage][]byte) error {
	for _, s := range t.storages {
		if bytes.Equal(after[s], s.image) {
			continue
		}
		at := 0
		for after[s][at] == s.image[at] {
			at++
		}
		return fmt.Errorf("it wrote outside its destinations: byte %d of the storage of %s went from %#02x to %#02x",
			at, s.name, s.image[at], after[s][at])
	}
	return nil
}
