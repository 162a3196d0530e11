package collective

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A transport is a library that moves one device's tensors between ranks.
type transport interface {
	// reducesAs returns the dtype in which the library reduces a real dtype.
	reducesAs(dt tensor.DType, how Reduction) tensor.DType

	// turn returns a buffer that every transfer is taken to write, so that they run in order whatever their streams.
	turn() *machine.Buffer

	// move runs or queues a transfer that all ranks have agreed on.
	move(ctx context.Context, s *machine.Stream, t transfer) error
}

// A transfer is one collective of a library. Its views are dense, not empty, and the same or else apart.
type transfer struct {
	kind     kind
	how      Reduction
	root     int
	dtype    tensor.DType // of a reduction, which may differ from the views'
	dst, src view.View
}

// A call is one collective on this rank.
type call struct {
	signature
	group  *Group
	x, out *tensor.Tensor
	isNew  bool            // out is not the caller's
	stream *machine.Stream // of x's device

	transport transport
	via       *machine.Stream // of the transport's device
	transfers []transfer
	temporary []*tensor.Tensor
	err       error // the first from a step of preparing or finishing
}

var inline = machine.Host().Stream()

func viewOf(x *tensor.Tensor) *view.View { return (*view.Handle)(x).View() }

// run makes a call. All that can fail on one rank alone comes before the ranks agree, so that the others hear of it.
func (g *Group) run(ctx context.Context, s signature, x *tensor.Tensor, opts []ops.Option) (*tensor.Tensor, error) {
	c := &call{signature: s, group: g, x: x}
	if ctx == nil {
		ctx, c.err = context.Background(), errs.Argumentf("the context is nil")
	}
	if err := g.enter(ctx); err != nil {
		return nil, failed(s.kind, err)
	}
	defer g.leave()
	defer c.release()
	finish := func() {}
	if s.kind != barrier && c.err == nil {
		if c.err = c.check(opts); c.err == nil {
			defer c.stream.Leave()
			finish = c.prepare()
		}
	}
	if g.peers == nil {
		c.err = cmp.Or(c.err, ctx.Err())
	} else {
		c.err = g.peers.agree(ctx, c.signature, c.err)
	}
	for i := 0; i < len(c.transfers) && c.err == nil; i++ {
		t := &c.transfers[i]
		c.err = g.peers.breakWith(c.transport.move(ctx, c.via, *t))
		c.via.After(t.src.Buffer, machine.Read)
		c.via.After(t.dst.Buffer, machine.Write)
		c.via.After(c.transport.turn(), machine.Write)
	}
	if finish(); c.err != nil {
		return nil, failed(s.kind, c.err)
	}
	return c.out, nil
}

func (c *call) release() {
	for _, t := range c.temporary {
		t.Release()
	}
	if c.isNew && c.err != nil {
		c.out.Release()
	}
}

// check completes the signature and finds the destination. If it succeeds, it has entered the stream.
func (c *call) check(opts []ops.Option) error {
	options, err := record.ReadOptions(&opts)
	if err != nil {
		return err
	}
	g, h := c.group, (*view.Handle)(c.x)
	if err := h.Problem("x"); err != nil && (!h.IsSpec() || c.kind != broadcast || int(c.root) == g.rank) {
		return err
	}
	x := h.View()
	if !x.Device.IsHost() && x.Device != g.device {
		return errs.Argumentf("x is on %v, and the group was opened for %v", x.Device, g.device)
	}
	c.dtype, c.axes, c.onCUDA = c.x.DType(), uint8(x.Rank), g.gpu != nil && !x.Device.IsHost()
	for axis, dim := range x.Dims() {
		c.shape[axis] = int64(dim)
	}
	out, err := c.describeResult()
	if err != nil {
		return err
	}
	if c.stream = cmp.Or(options.On, x.Device.Stream()); c.stream.Device() != x.Device {
		return errs.Argumentf("the stream is of %v, want one of x's device, %v", c.stream.Device(), x.Device)
	}
	if options.HasInto {
		if err := checkDestination(options.Into, &out); err != nil {
			return err
		}
		options.Into[0].MarkDestination()
		c.out = (*tensor.Tensor)(options.Into[0])
	} else {
		if err := out.Alloc(c.stream); err != nil {
			return err
		}
		c.out, c.isNew = (*tensor.Tensor)(view.NewHandle(&out)), true
	}
	return c.stream.Enter()
}

// describeResult returns a dense view with no storage, or why there can be no result.
func (c *call) describeResult() (view.View, error) {
	x, ranks := viewOf(c.x), c.group.size
	out, shape := x.Like(x.Device), c.x.Shape()
	reducible := tensor.NumberTypes
	if c.how != Sum {
		reducible = tensor.RealTypes | tensor.SetOf(tensor.Bool)
	}
	switch {
	case c.kind.reduces() && (c.how < Sum || c.how > Min):
		return out, errs.Argumentf("the reduction is %v, want Sum, Max or Min", c.how)
	case c.kind.reduces() && !reducible.Has(c.dtype):
		return out, errs.Argumentf("x holds %v, and %v takes %v", c.dtype, c.how, reducible)
	case c.kind == broadcast && (c.root < 0 || int(c.root) >= ranks):
		return out, errs.Argumentf("the root is %d, want a rank from 0 to %d", c.root, ranks-1)
	case c.kind == broadcast || c.kind == allReduce:
	case x.Rank == 0:
		return out, errs.Argumentf("x has no axis 0; reshape it to [1]")
	case c.kind == reduceScatter && shape[0]%ranks != 0:
		return out, errs.Argumentf("shape %v is %d on axis 0, want a multiple of the %d ranks", shape, shape[0], ranks)
	case c.kind == reduceScatter:
		shape[0] /= ranks
	default:
		if _, err := view.Count([]int{ranks, shape[0]}, 1); err != nil {
			return out, err
		}
		shape[0] *= ranks
	}
	err := out.SetDense(shape)
	return out, err
}

func checkDestination(into []*view.Handle, want *view.View) error {
	const role = "the destination"
	if len(into) != 1 {
		return errs.Argumentf("Into has %d tensors, want 1", len(into))
	}
	if err := into[0].Problem(role); err != nil {
		return err
	}
	if dst := into[0].View(); !dst.Is(want.DType, want.Dims()) || dst.Device != want.Device {
		return errs.Argumentf("%s is %v%v on %v, want %v%v on %v", role, tensor.DType(dst.DType), slices.Clone(dst.Dims()), dst.Device,
			tensor.DType(want.DType), slices.Clone(want.Dims()), want.Device)
	}
	return into[0].View().WhyUnwritable(role)
}

// prepare lists the transfers and queues the work that makes their sources. It returns the work that follows them.
func (c *call) prepare() (finish func()) {
	g := c.group
	c.transport, c.via = g.host, c.stream
	switch {
	case c.out.Len() == 0:
		return func() {}
	case g.peers == nil:
		return func() { c.deliver(c.x) }
	case c.onCUDA:
		c.transport = g.gpu
	case !c.stream.Device().IsHost():
		c.via = inline
	}
	switch {
	case c.kind.reduces():
		return c.prepareReduction()
	case c.kind == allGather:
		src := c.dense(c.x)
		dst := c.destinationApartFrom(src)
		c.add(dst, src, c.how, c.dtype)
		return func() { c.deliver(dst) }
	}
	var data *tensor.Tensor
	if int(c.root) == g.rank {
		data = c.dense(c.x)
	} else {
		data = c.destinationApartFrom(nil)
	}
	c.add(data, data, c.how, c.dtype)
	return func() { c.deliver(data) }
}

// The methods below do nothing once one has failed.

// add lists a transfer, and has the transport's stream wait for other streams' work on its memory.
func (c *call) add(dst, src *tensor.Tensor, how Reduction, dt tensor.DType) {
	if c.err != nil {
		return
	}
	t := transfer{kind: c.kind, how: how, root: int(c.root), dtype: dt, dst: *viewOf(dst), src: *viewOf(src)}
	c.transfers = append(c.transfers, t)
	c.err = errors.Join(c.via.Before(t.src.Buffer, machine.Read), c.via.Before(t.dst.Buffer, machine.Write),
		c.via.Before(c.transport.turn(), machine.Write))
}

// compute returns a temporary: the result of an op that runs on the transport's stream.
func (c *call) compute(op func(on ops.Option) (*tensor.Tensor, error)) (result *tensor.Tensor) {
	if c.err == nil {
		result, c.err = op(ops.On((*device.Stream)(c.via)))
		c.temporary = append(c.temporary, result)
	}
	return result
}

// scratch returns a temporary of the result's shape on the transport's device.
func (c *call) scratch(dt tensor.DType) *tensor.Tensor {
	return c.compute(func(ops.Option) (*tensor.Tensor, error) {
		v := view.View{Device: c.via.Device(), DType: uint8(dt), Width: dt.Size()}
		if err := v.SetDense(viewOf(c.out).Dims()); err != nil {
			return nil, err
		}
		err := v.Alloc(c.via)
		return (*tensor.Tensor)(view.NewHandle(&v)), err
	})
}

// clone returns a dense temporary copy of x on a device.
func (c *call) clone(x *tensor.Tensor, d *machine.Device) *tensor.Tensor {
	return c.compute(func(ops.Option) (*tensor.Tensor, error) {
		h, err := view.CloneFor(c.kind.String(), c.stream, d, viewOf(x))
		return (*tensor.Tensor)(h), err
	})
}

// dense returns x, or a copy if the transport cannot read it.
func (c *call) dense(x *tensor.Tensor) *tensor.Tensor {
	if c.err != nil || c.reaches(x) {
		return x
	}
	return c.clone(x, c.via.Device())
}

func (c *call) reaches(x *tensor.Tensor) bool { return x.Dense() && viewOf(x).Device == c.via.Device() }

// destinationApartFrom returns the result itself if a transfer from src, which may be nil, can write it, and otherwise a temporary.
func (c *call) destinationApartFrom(src *tensor.Tensor) *tensor.Tensor {
	if c.err != nil {
		return nil
	}
	out := viewOf(c.out)
	inPlace := src != nil && c.kind == allReduce && view.Same(out, viewOf(src))
	if c.reaches(c.out) && (src == nil || inPlace || !view.Overlap(out, viewOf(src))) {
		return c.out
	}
	return c.scratch(c.dtype)
}

// deliver copies values to the result, unless they are there.
func (c *call) deliver(values *tensor.Tensor) {
	if c.err != nil || view.Same(viewOf(c.out), viewOf(values)) {
		return
	}
	if view.Overlap(viewOf(c.out), viewOf(values)) {
		values = c.clone(values, c.stream.Device())
	}
	if c.err == nil {
		c.err = view.CopyFor(c.kind.String(), c.stream, viewOf(c.out), viewOf(values))
	}
}
