package collective_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenon/tenon/collective"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

func wantUsable(t *testing.T, g *collective.Group, d *device.Device) {
	t.Helper()
	one := check.Must(tensor.Vector([]int32{1}).To(d))
	check.Values(t, check.Must(g.AllReduce(t.Context(), one, collective.Sum)), int32(g.Size()))
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there is no error, want one with %q", phrases)
	}
	check.Contains(t, err.Error(), phrases...)
}

func TestRanksThatDisagree(t *testing.T) {
	needPeers(t)
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		ctx := t.Context()
		zeros := func(dt tensor.DType, shape ...int) *tensor.Tensor { return check.Must(tensor.ZerosOn(d, dt, shape...)) }
		x := zeros(tensor.F32, 2, 3)
		for phrase, odd := range map[string]func() error{
			"float32[3 2]": func() error { return check.ErrOf(g.AllReduce(ctx, zeros(tensor.F32, 3, 2), collective.Sum)) },
			"float32[0]":   func() error { return check.ErrOf(g.AllReduce(ctx, zeros(tensor.F32, 0), collective.Sum)) },
			"int32[2 3]":   func() error { return check.ErrOf(g.AllReduce(ctx, zeros(tensor.I32, 2, 3), collective.Sum)) },
			"with Max":     func() error { return check.ErrOf(g.AllReduce(ctx, x, collective.Max)) },
			"from rank 1":  func() error { return check.ErrOf(g.Broadcast(ctx, x, 1)) },
			"Barrier":      func() error { return g.Barrier(ctx) },
		} {
			if g.Rank() == 1 {
				check.Fails(t, odd(), tensor.ErrArgument, "the ranks disagree", phrase)
			} else {
				check.Fails(t, check.ErrOf(g.AllReduce(ctx, x, collective.Sum)), tensor.ErrArgument, "the ranks disagree", "float32[2 3]", "rank 1 calls")
			}
		}
		check.Fails(t, check.ErrOf(g.Broadcast(ctx, x, g.Rank())), tensor.ErrArgument, "the ranks disagree")
		wantUsable(t, g, d)
	})
}

func TestRanksHearOfOneBadCall(t *testing.T) {
	g, d := openGroup(t, "cpu")
	ctx, x := t.Context(), check.Iota[float32](6)
	other, _ := fake.New(t, "fake")
	released, constant := check.Iota[float32](6), check.Iota[float32](6)
	released.Release()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	p := check.Must(plan.New(func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		sum, err := ops.Add(args[0], constant)
		return []*tensor.Tensor{sum}, err
	}, x))
	defer p.Close()
	sum := func(ctx context.Context, x *tensor.Tensor, opts ...ops.Option) func() error {
		return func() error { return check.ErrOf(g.AllReduce(ctx, x, collective.Sum, opts...)) }
	}
	for _, c := range []struct {
		call   func() error
		kind   error
		phrase string
	}{
		{sum(ctx, nil), tensor.ErrArgument, "x is nil"},
		{sum(nil, x), tensor.ErrArgument, "context is nil"},
		{sum(cancelled, x), context.Canceled, "AllReduce"},
		{sum(ctx, released), tensor.ErrReleased, "x was released"},
		{sum(ctx, check.Must(tensor.Spec(d, tensor.F32, 6))), tensor.ErrArgument, "Spec"},
		{sum(ctx, check.Must(tensor.Zeros(tensor.Q8_0, 32))), tensor.ErrArgument, "q8_0"},
		{sum(ctx, check.Must(x.To(other))), tensor.ErrArgument, "opened for cpu"},
		{sum(ctx, x, ops.On(other.Stream())), tensor.ErrArgument, "stream"},
		{sum(ctx, x, ops.Axes(0)), tensor.ErrArgument, "options"},
		{sum(ctx, x, ops.Into(nil)), tensor.ErrArgument, "destination is nil"},
		{sum(ctx, x, ops.Into(x, x)), tensor.ErrArgument, "2 tensors"},
		{sum(ctx, x, ops.Into(check.Iota[float32](5))), tensor.ErrArgument, "want float32[6]"},
		{sum(ctx, x, ops.Into(check.Must(tensor.Scalar[float32](0).BroadcastTo(6)))), tensor.ErrArgument, "broadcast"},
		{sum(ctx, x, ops.Into(constant)), tensor.ErrArgument, "constant of a plan"},
		{func() error { return check.ErrOf(g.AllReduce(ctx, x, 0)) }, tensor.ErrArgument, "want Sum, Max or Min"},
		{func() error { return check.ErrOf(g.Broadcast(ctx, x, g.Size())) }, tensor.ErrArgument, "root"},
		{func() error { return check.ErrOf(g.AllGather(ctx, tensor.Scalar(1.0))) }, tensor.ErrArgument, "no axis 0"},
	} {
		if g.Rank() == 0 {
			check.Fails(t, c.call(), c.kind, c.phrase)
		} else {
			wantError(t, sum(ctx, x)(), "rank 0 failed")
		}
	}
	if g.Size() > 1 {
		check.Fails(t, check.ErrOf(g.ReduceScatter(ctx, check.Iota[float32](7), collective.Sum)), tensor.ErrArgument, "multiple")
	}
	wantUsable(t, g, d)
	check.OK(t, errors.Join(g.Close(), g.Close()))
	check.Fails(t, g.Barrier(ctx), device.ErrClosed)
}

func TestNoGroup(t *testing.T) {
	check.Fails(t, check.ErrOf(collective.Open(nil)), tensor.ErrArgument, "nil")
	for _, g := range []*collective.Group{nil, {}} {
		check.Equal(t, "the size", g.Size()+g.Rank(), 0)
		check.Fails(t, g.Barrier(t.Context()), tensor.ErrArgument, "Open")
		check.Fails(t, g.Close(), tensor.ErrArgument, "Open")
	}
}

func shortly(t *testing.T, wait time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	t.Cleanup(cancel)
	return ctx
}

// Rank 1 calls only when the others have given up, and with no deadline.
func TestRanksGiveUpOnALateOne(t *testing.T) {
	needPeers(t)
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		x := check.Must(tensor.Vector([]int32{1}).To(d))
		if g.Rank() != 1 {
			check.Fails(t, check.ErrOf(g.AllReduce(shortly(t, 100*time.Millisecond), x, collective.Sum, ops.Into(x))), context.DeadlineExceeded)
		}
		check.OK(t, world.Barrier(t.Context()))
		if g.Rank() == 1 {
			if _, err := g.AllReduce(context.Background(), x, collective.Sum, ops.Into(x)); err == nil {
				t.Error("the late call succeeded")
			}
		}
		check.Values[int32](t, x, 1)
	})
}

func TestRanksHearOfOneThatCloses(t *testing.T) {
	needPeers(t)
	g, _ := openGroup(t, "cpu")
	for i := 0; i < 2 && g.Rank() > 0; i++ {
		wantError(t, g.Barrier(context.Background()), "rank 0 calls Close")
	}
	check.OK(t, g.Close())
}

// Rank 1 makes its call, but its stream never reaches the transfer. Meanwhile rank 0 frees memory, which on a GPU waits for the transfer.
func TestLastTransferStalls(t *testing.T) {
	needPeers(t)
	try := func(name string, connected bool) {
		t.Run(name, func(t *testing.T) {
			g, d := openGroup(t, name)
			if connected {
				wantUsable(t, g, d)
			}
			x, s := check.Must(tensor.Vector([]int32{1}).To(d)), check.Must(d.NewStream())
			if g.Rank() == 1 {
				check.OK(t, s.Callback(func() { select {} }))
				check.Must(g.AllReduce(context.Background(), x, collective.Sum, ops.On(s)))
			} else {
				check.Must(tensor.ZerosOn(d, tensor.U8, 1<<22)).Release()
				sum, err := g.AllReduce(shortly(t, time.Second), x, collective.Sum, ops.On(s))
				if err == nil {
					_ = d.Trim() // it may report the failure
					check.Fails(t, check.ErrOf(sum.Bytes()), context.DeadlineExceeded, "AllReduce")
					err = s.Sync()
				}
				check.Fails(t, err, context.DeadlineExceeded, "AllReduce")
				wantError(t, g.Barrier(t.Context()), "broken")
				_ = d.Stream().Sync() // on a GPU it reports the failure too
				check.Values[int32](t, x, 1)
			}
			check.OK(t, world.Barrier(t.Context()))
		})
	}
	try("cpu", true)
	try("cuda", true)
	try("cuda", false)
	if world.Rank() == 0 {
		leave(t, "rank 0 got its errors")
	}
	time.Sleep(time.Hour)
}
