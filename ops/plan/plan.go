package plan

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A Func is a function that a plan can record.
type Func = func(args []*tensor.Tensor) ([]*tensor.Tensor, error)

// A Plan is a recorded function. It is safe to use from many goroutines.
type Plan struct {
	state   *state
	cleanup runtime.Cleanup
}

// state is all of a Plan, kept apart so that it can be closed once the Plan is unreachable.
type state struct {
	inUse  sync.RWMutex // runs share it, and Close takes it
	closed bool

	tape      *tape
	optimized *program

	// inOrder runs the steps as they were recorded. It serves when an argument that is written shares memory.
	inOrder struct {
		sync.Mutex
		program *program
	}
}

// New records fn. The args give the dtypes, shapes and devices of its arguments, and may be from tensor.Spec.
// Their values are neither read nor written.
//
// Inside fn, these calls fail with tensor.ErrArgument: reading a stand-in's values, an op whose output's shape depends
// on them, a recorded op that writes to an ordinary tensor, and any op that writes to a constant.
func New(fn Func, args ...*tensor.Tensor) (_ *Plan, err error) {
	if fn == nil {
		return nil, failed("New", errs.Argumentf("the function is nil"))
	}
	s, made := &state{tape: newTape()}, false
	defer func() { // also if fn panics
		if s.tape.stop(); !made {
			err = errors.Join(err, s.close())
		}
	}()
	if err := s.tape.recordFunc(fn, handles(args)); err != nil {
		return nil, failed("New", err)
	}
	steps, err := s.tape.optimize()
	if err == nil {
		s.optimized, err = compile(s.tape, steps, false)
	}
	if err != nil {
		return nil, failed("New", err)
	}
	p := &Plan{state: s}
	made, p.cleanup = true, runtime.AddCleanup(p, func(s *state) { go s.close() }, s) // nobody is left to tell of an error
	return p, nil
}

// Run gives what the function would for these arguments, and writes to them as it would. They must have the recorded
// dtypes, shapes and devices. They may be any views and may overlap, but the same tensors as last time are fastest.
//
// The results are new tensors, unless ops.Into has a destination for each. With ops.On, the steps of that
// stream's device run on it. Bad data, such as an index out of range, gives the op's own error, or with ops.Deferred
// fails the stream's next Sync. After that, the results and the arguments that were to be written are unspecified.
func (p *Plan) Run(args []*tensor.Tensor, opts ...ops.Option) ([]*tensor.Tensor, error) {
	if p == nil || p.state == nil {
		return nil, failed("Run", errs.Argumentf("the plan is not from New"))
	}
	defer runtime.KeepAlive(p)
	options, err := readOptions(opts)
	if err != nil {
		return nil, failed("Run", err)
	}
	results, err := p.state.run(handles(args), &options)
	return unsafe.Slice((**tensor.Tensor)(unsafe.Pointer(unsafe.SliceData(results))), len(results)), err
}

// optionLists keep Run's own list off the heap.
var optionLists = sync.Pool{New: func() any { return new([]ops.Option) }}

func readOptions(opts []ops.Option) (record.Options, error) {
	if len(opts) == 0 {
		return record.Options{}, nil
	}
	list := optionLists.Get().(*[]ops.Option)
	*list = append((*list)[:0], opts...)
	options, err := record.ReadOptions(list)
	clear(*list)
	optionLists.Put(list)
	return options, err
}

// Close frees the plan's memory and lets its constants be written again. It waits for the calls of Run that are under
// way, but not for work that they have queued. A later Run fails with device.ErrClosed.
func (p *Plan) Close() error {
	if p == nil || p.state == nil {
		return nil
	}
	p.cleanup.Stop()
	return p.state.close()
}

func (s *state) close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	err := errors.Join(s.optimized.close(), s.inOrder.program.close())
	s.tape.releaseConstants()
	s.tape, s.optimized, s.inOrder.program = nil, nil, nil
	return err
}

// Zeros gives a function scratch to write to. If like is a stand-in, so is the result, which is on like's device and is
// zero at the start of each run. Otherwise it is tensor.ZerosOn for like's device.
func Zeros(like *tensor.Tensor, dt tensor.DType, shape ...int) (*tensor.Tensor, error) {
	h := (*view.Handle)(like)
	t, recording := h.Recorder().(*tape)
	if !recording {
		if err := h.Problem("like"); err != nil {
			return nil, failed("Zeros", err)
		}
		return tensor.ZerosOn(like.Device(), dt, shape...)
	}
	spec, err := tensor.Spec(like.Device(), dt, shape...)
	if err != nil {
		return nil, failed("Zeros", err)
	}
	return ops.Fill(tensor.ScalarOf(dt, 0), shape, ops.Into((*tensor.Tensor)(t.newTemporary((*view.Handle)(spec).View()))))
}

var host = machine.Host()

func handles(tensors []*tensor.Tensor) []*view.Handle {
	return unsafe.Slice((**view.Handle)(unsafe.Pointer(unsafe.SliceData(tensors))), len(tensors))
}

func failed(function string, err error) error { return fmt.Errorf("plan.%s: %w", function, err) }
