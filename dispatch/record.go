package dispatch

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// usable returns why the call cannot take an operand that has no storage, or nil. A stand-in has the call recorded.
func (c *Call) usable(h *view.Handle, role func() string) error {
	switch tape, _ := h.Recorder().(record.Tape); {
	case c.explaining && h.IsSpec():
	case tape == nil:
		return h.Problem(role())
	case c.tape != nil && c.tape != tape:
		return errs.Argumentf("%s is a stand-in of another plan; pass it to this one as an argument, once it has values", role())
	default:
		c.slow, c.tape = true, tape
	}
	return nil
}

// record hands a resolved call to the tape of its stand-ins, in place of executing it.
func (c *Call) record() error {
	for i, dst := range c.into() {
		if dst.Recorder() == nil {
			return c.badArgument("the destination for %s is an ordinary tensor, which a plan would not write again; "+
				"pass state as an argument of the plan, and take scratch from plan.Zeros", label(c.op.outputs, i))
		}
	}
	if c.fallsBack() {
		c.logFallback()
	}
	c.detached = true // the plan keeps the parameters, and the lists that they refer to
	call := &recordedCall{op: c.op, params: c.params, types: c.types, unguarded: c.unguarded, device: c.device}
	call.private, call.hasPrivate, call.kernelName, call.hasKernel = c.private, c.hasPrivate, c.kernelName, c.hasKernel
	return c.wrap(c.tape.Record(call, c.inputs, c.results))
}

// recordedCall implements [record.Call].
type recordedCall struct {
	op        *op
	params    unsafe.Pointer
	types     [maxTypeVariables]tensor.DType
	unguarded bool
	device    *machine.Device
	settings
}

func (r *recordedCall) Op() string              { return r.op.name }
func (r *recordedCall) Params() any             { return reflect.NewAt(r.op.paramsType, r.params).Interface() }
func (r *recordedCall) Device() *machine.Device { return r.device }

func (r *recordedCall) Bind(inputs, outputs []*view.Handle, checkData bool, scratch record.Scratch) record.Bound {
	b := &boundCall{given: inputs, newScratch: scratch}
	c := &b.call
	c.op, c.params, c.device, c.settings, c.bound = r.op, r.params, r.device, r.settings, b
	c.inputs, c.results = slices.Clone(inputs), outputs
	c.callState = callState{types: r.types, unguarded: r.unguarded || !checkData, hasInto: true, destinations: len(outputs), slow: true}
	return b
}

// boundCall implements [record.Bound] with a Call of its own, whose record it executes again and again.
type boundCall struct {
	call  Call
	given []*view.Handle

	// direct says that the kernel runs at once on the host, with no copy and no guard before it.
	direct bool

	prepared    func(*Call) error
	preparedBy  *kernel
	preparedFor [][view.MaxRank]int // the operands' strides

	newScratch record.Scratch
	scratch    []*view.Handle // by request, kept from run to run
}

func (b *boundCall) Resolve(s *machine.Stream, deferred bool) error {
	c := &b.call
	c.stream, c.on, c.deferFaults = s, s, deferred
	for i, dst := range c.results {
		if dst.View().Broadcast() {
			return c.failed(dst.View().WhyUnwritable("the destination for " + label(c.op.outputs, i)))
		}
	}
	err := c.resolveOnDevice()
	b.direct = err == nil && c.device == host && s.Inline() && c.kernel != nil && len(c.copies) == 0 && c.guard&guardBefore == 0
	return err
}

func (b *boundCall) Resolution() record.Resolution {
	c := &b.call
	r := record.Resolution{RunsOn: c.runsOn.Device(), GuardOnHost: c.guard&guardBefore != 0}
	if c.guard != noGuard {
		r.Guarded = c.op.guarded
	}
	if c.guard == guardByFlag {
		r.Fault = c.op.fault
	}
	if k := c.kernel; k != nil {
		r.Kernel, r.Tuned = k.name, !c.hasKernel && k.priority < 1000 && strings.HasPrefix(k.name, k.platform+"/")
		r.Replayable = k.replayable && r.RunsOn != host && !r.GuardOnHost && len(c.copies) == 0
	}
	for _, step := range c.copies {
		on := step.to
		if step.output {
			on = step.from
		}
		r.Copies = append(r.Copies, record.Copy{Output: step.output, Index: step.index, On: on, Count: func() { c.count(step) }})
	}
	return r
}

func (b *boundCall) Prepare() (err error) {
	c := &b.call
	if c.kernel == nil || c.kernel.prepare == nil || len(c.copies) > 0 {
		b.prepared = nil
		return nil
	}
	if b.noteStrides() && b.prepared != nil && b.preparedBy == c.kernel {
		return nil
	}
	b.preparedBy = c.kernel
	if b.prepared, err = c.kernel.prepare(c, c.params); err != nil {
		b.prepared = nil
		return c.errKernel(err)
	}
	return nil
}

// noteStrides reports whether the operands' strides are the same as when it was last called.
func (b *boundCall) noteStrides() (same bool) {
	if b.preparedFor == nil {
		b.preparedFor = make([][view.MaxRank]int, len(b.given)+len(b.call.results))
	}
	same, known := true, b.preparedFor
	for _, operands := range [...][]*view.Handle{b.given, b.call.results} {
		for i, h := range operands {
			if h != nil && h.View().Strides != known[i] {
				same, known[i] = false, h.View().Strides
			}
		}
		known = known[len(operands):]
	}
	return same
}

func (b *boundCall) Run(flag *machine.Buffer) error {
	defer b.reset()
	c := &b.call
	if c.flag = flag; b.direct && !observed.Load() && !anyQueued(c.inputs) && !anyQueued(c.results) {
		return c.runKernel()
	}
	return c.execute()
}

func anyQueued(operands []*view.Handle) bool {
	for _, h := range operands {
		if h != nil && h.View().Buffer != nil && h.View().Buffer.Queued() {
			return true
		}
	}
	return false
}

func (b *boundCall) Queue(s *machine.Stream, flag *machine.Buffer) error {
	c := &b.call
	defer b.reset()
	c.flag, c.runsOn = flag, s
	err := c.runKernel()
	c.runsOn = c.stream
	return err
}

func (b *boundCall) CheckData() error {
	defer b.reset()
	return b.call.guardOnHost()
}

// reset undoes what executing has changed.
func (b *boundCall) reset() {
	c := &b.call
	if len(c.owned) > 0 {
		c.releaseOwned()
		copy(c.inputs, b.given)
		c.staged, c.fetched = nil, nil
	}
	c.temporary, c.span = c.temporary[:0], nil
}

// takeScratch gives a dense view the plan's memory. A kernel asks for the same at each run, so the handle is kept.
func (b *boundCall) takeScratch(v *view.View) (*view.Handle, error) {
	n := len(b.call.temporary)
	buffer, err := b.newScratch(b.call.streamOf(v.Device), n, v.Size())
	if err != nil {
		return nil, err
	}
	v.Attach(buffer)
	for n >= len(b.scratch) { // an empty request has no handle here
		b.scratch = append(b.scratch, view.NewHandle(v))
	}
	*b.scratch[n].View() = *v
	return b.scratch[n], nil
}

func (o *Op[P]) erased() *op { return &o.op }

func init() {
	record.NewFused = func(fused, params any, dtype uint8, d *machine.Device, later ...uint8) record.Call {
		call := &recordedCall{op: fused.(interface{ erased() *op }).erased(), params: reflect.ValueOf(params).UnsafePointer(), device: d}
		for i := range call.op.variables {
			call.types[i] = tensor.DType(dtype)
		}
		for i, dt := range later {
			call.types[i+1] = tensor.DType(dt)
		}
		return call
	}
	record.ReadOptions = func(options any) (r record.Options, err error) {
		var s settings
		for _, o := range *options.(*[]Option) {
			switch o.kind {
			case 0:
			case intoOne:
				r.Into, r.HasInto = (*view.Handle)(o.ref).AsList(), true
			case intoMany:
				r.Into, r.HasInto = *(*[]*view.Handle)(o.ref), true
			case onStream:
				s.on, s.hasOn = (*machine.Stream)(o.ref), true
			case deferred:
				s.deferFaults = true
			default:
				return r, errs.Argumentf("the options are Into, On and Deferred; give any other to an op")
			}
		}
		r.On, r.Deferred = s.on, s.deferFaults
		return r, s.check()
	}
}
