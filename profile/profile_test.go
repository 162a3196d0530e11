package profile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/ops/opdef"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // some calls fall back on purpose
	if ending := os.Getenv(childEnding); ending != "" {
		runChild(ending)
		return
	}
	os.Exit(m.Run())
}

func eachDevice(t *testing.T, test func(*testing.T, *device.Device)) {
	gputest.On(t, []string{fake.Full, "opencl", "cuda"}, test)
}

// record profiles work, and checks that the trace is sound and agrees with the summary.
func record(t *testing.T, work func()) (*profile.Summary, []event) {
	t.Helper()
	var trace bytes.Buffer
	p := profile.Start(&trace)
	defer p.Stop() //nolint:errcheck // in case work panics
	work()
	summary := check.Must(p.Stop())
	var events []event
	check.OK(t, json.Unmarshal(trace.Bytes(), &events))
	checkTrace(t, events)
	if read := check.Must(profile.Read(&trace)); !slices.Equal(read.Rows, summary.Rows) {
		t.Errorf("the trace gives\n%+v\nand Stop\n%+v", read.Rows, summary.Rows)
	}
	return summary, events
}

// rowOf wants a row with so many calls, and returns it.
func rowOf(t *testing.T, s *profile.Summary, op string, kind profile.Kind, calls int64) profile.Row {
	t.Helper()
	at := slices.IndexFunc(s.Rows, func(r profile.Row) bool { return r.Op == op && r.Kind == kind })
	if at < 0 || s.Rows[at].Calls != calls {
		t.Fatalf("want %d calls of %s as %s in\n%v", calls, op, kind, s)
	}
	return s.Rows[at]
}

func slice(x *tensor.Tensor, opts ...ops.Option) *tensor.Tensor {
	return check.Must(ops.Slice(x, []int{1, 1}, []int{2, 2}, opts...))
}

func TestOnlyCallsBetweenStartAndStopCount(t *testing.T) {
	x := check.Iota[float32](4, 4)
	add := func() { check.Must(ops.Add(x, x, ops.Into(x))) }
	for range 3 { // each time, the fast path has remembered its kernel
		add()
		summary, events := record(t, func() {
			add()
			add()
			check.Values(t, slice(check.Iota[float32](3, 3)), 4, 5, 7, float32(8))
		})
		add()
		row := rowOf(t, summary, "Add", profile.Kernel, 2)
		check.Equal(t, "the kernel", row.Kernel, check.Must(ops.Explain("Add", []*tensor.Tensor{x, x}, nil)).Kernel)
		check.Equal(t, "the device", row.Device, "cpu")
		check.Equal(t, "the time", row.Time, row.Min+row.Max)
		check.Equal(t, "the host's time", row.HostTime, row.Time)
		check.Equal(t, "the number of rows", len(summary.Rows), 2)
		check.Equal(t, "the operands", events[2].Args.Operands, "float32[4 4], float32[4 4]")
	}
}

func TestNothingIsLeftOnAfterStop(t *testing.T) {
	x := check.Iota[float32](16)
	add := func() { check.Must(ops.Add(x, x, ops.Into(x))) }
	before := testing.AllocsPerRun(100, add)
	record(t, add)
	check.Equal(t, "the allocations of a call", testing.AllocsPerRun(100, add), before)
	check.Equal(t, "whether spans are recorded", timeline.On(), false)
}

func TestProfilersOverlap(t *testing.T) {
	x := check.Iota[float32](4, 4)
	first := profile.Start(nil)
	slice(x)
	second := profile.Start(nil)
	slice(x)
	slice(x)
	rowOf(t, check.Must(first.Stop()), "Slice", profile.Kernel, 3)
	slice(x)
	slice(x)
	rowOf(t, check.Must(second.Stop()), "Slice", profile.Kernel, 4)
	rowOf(t, check.Must(first.Stop()), "Slice", profile.Kernel, 3)
	check.Fails(t, check.ErrOf(new(profile.Profiler).Stop()), tensor.ErrArgument, "not from Start")
}

func TestTransfersAndFallbacks(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device.Device) {
		other, _ := fake.New(t, fake.Bare)
		z := check.Must(check.Must(tensor.Zeros(tensor.C64, 8)).To(d))
		size := check.Must(tensor.Vector([]int64{2, 2}).To(d))
		warm := check.Must(check.Iota[float32](4, 4).To(d))
		slice(warm) // so that the dispatcher remembers its kernel
		summary, _ := record(t, func() { slice(warm) })
		rowOf(t, summary, "Slice", profile.Kernel, 1)

		before := d.Stats()
		summary, _ = record(t, func() {
			x := check.Must(check.Iota[float32](4, 4).To(d))
			y := check.Must(ops.Call("Slice", []*tensor.Tensor{x, tensor.Vector([]int64{1, 1}), size}, nil))
			check.Values(t, y[0], 5, 6, 9, float32(10))
			check.Must(ops.Mul(z, z))
			check.Fails(t, check.ErrOf(ops.Mul(z, z, ops.Strict())), dispatch.ErrStrict, "wins")
		})
		for _, want := range []profile.Row{
			{Op: "To", Kind: profile.Upload, Calls: 1, Bytes: 64},
			{Op: "Slice", Kind: profile.Download, Calls: 1, Bytes: 16},
			{Op: "Slice", Kind: profile.Kernel, Calls: 1},
			{Op: "Values", Kind: profile.Download, Calls: 1, Bytes: 16},
			{Op: "Mul", Kind: profile.Download, Calls: 2, Bytes: 128},
			{Op: "Mul", Kind: profile.Fallback, Calls: 1},
			{Op: "Mul", Kind: profile.Upload, Calls: 1, Bytes: 64},
		} {
			got := rowOf(t, summary, want.Op, want.Kind, want.Calls)
			if got.Bytes != want.Bytes || got.Device != d.Name() || got.Untimed != 0 {
				t.Errorf("got %+v, want %d bytes, timed on %v", got, want.Bytes, d)
			}
		}
		check.Equal(t, "the number of rows", len(summary.Rows), 7)
		check.Equal(t, "the bytes that the device took", d.Stats().Uploaded-before.Uploaded, 64+64)
		check.Contains(t, summary.String(), "fallback to ", "download, 128 B", "fallbacks: 1 in ", "transfers: 6 in ", "(288 B)")

		summary, _ = record(t, func() {
			x := check.Must(check.Must(check.Iota[float32](4, 4).To(d)).Permute(1, 0))
			check.Must(ops.Copy(check.Must(x.Permute(1, 0)), ops.Into(x)))
			check.Must(z.To(other))
		})
		check.Equal(t, "the bytes of the layout copy", rowOf(t, summary, "Copy", profile.LayoutCopy, 1).Bytes, 64)
		check.Equal(t, "the peer", rowOf(t, summary, "To", profile.PeerCopy, 1).Device, other.Name())
	})
}

func TestTimeIsTheDevicesAndNoCallWaits(t *testing.T) {
	const nap = 20 * time.Millisecond
	eachDevice(t, func(t *testing.T, d *device.Device) {
		registry := dispatch.NewRegistry()
		dispatch.RegisterIn(registry, opdef.Copy, dispatch.Kernel[opdef.CopyParams]{
			Name: "nap", Platform: d.Info().Platform, Priority: 1000,
			Run: func(c *dispatch.Call, _ *opdef.CopyParams) error {
				return c.Stream().Callback(func() { time.Sleep(nap) })
			},
		})
		stream := check.Must(d.NewStream())
		defer stream.Close()
		x := check.Must(check.Iota[float32](4, 4).ToStream(stream))
		y := check.Must(ops.Copy(x, ops.On(stream)))
		var released time.Duration
		begun := time.Now()
		summary, events := record(t, func() {
			release := check.Hold(t, stream) // a call that waited would never return
			for range 3 {
				check.Must(ops.Copy(x, ops.On(stream), ops.Into(y), dispatch.Using(registry)))
			}
			release()
			released = time.Since(begun)
		})
		row := rowOf(t, summary, "Copy", profile.Kernel, 3)
		if row.Min < nap*9/10 || row.Time > time.Since(begun)*11/10 || row.HostTime > released {
			t.Errorf("got %+v, want %v or more for each call, and at most %v on the host", row, nap, released)
		}
		onDevice := slices.DeleteFunc(events, func(e event) bool { return !e.FlowIn })
		check.Equal(t, "the device's events", len(onDevice), 3)
	})
}

func TestStopWaitsForAHostStream(t *testing.T) {
	stream := check.Must(device.Host().NewStream())
	defer stream.Close()
	summary, events := record(t, func() {
		check.OK(t, stream.Callback(func() { time.Sleep(20 * time.Millisecond) }))
		slice(check.Iota[float32](4, 4), ops.On(stream))
	})
	check.Equal(t, "the untimed calls", rowOf(t, summary, "Slice", profile.Kernel, 1).Untimed, 0)
	check.Equal(t, "the stream's events", len(slices.DeleteFunc(events, func(e event) bool { return !e.FlowIn })), 1)
}

func TestManyGoroutinesAndStreams(t *testing.T) {
	const goroutines, calls = 8, 150
	test := func(t *testing.T, d *device.Device) {
		x := check.Must(check.Iota[float32](4, 4).To(d))
		slice(x)
		summary, _ := record(t, func() {
			var group sync.WaitGroup
			for i := range goroutines {
				group.Go(func() {
					stream := d.Stream()
					if i%2 == 0 {
						stream = check.Must(d.NewStream())
						defer stream.Close()
					}
					for call := range calls {
						y := slice(x, ops.On(stream))
						if call%50 == i {
							check.Values(t, y, 5, 6, 9, float32(10))
							check.Must(profile.Start(io.Discard).Stop())
						}
						y.Release()
					}
				})
			}
			group.Wait()
		})
		check.Equal(t, "the untimed calls", rowOf(t, summary, "Slice", profile.Kernel, goroutines*calls).Untimed, 0)
	}
	t.Run("cpu", func(t *testing.T) { test(t, device.Host()) })
	eachDevice(t, test)
}

func TestAStalledStreamHoldsBoundedEvents(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x := check.Must(check.Iota[float32](4, 4).To(d))
	y := slice(x)
	p := profile.Start(nil)
	release := check.Hold(t, d.Stream())
	for range timeline.MaxPending + 5 {
		slice(x, ops.Into(y))
	}
	release()
	check.OK(t, d.Stream().Sync())
	slice(x, ops.Into(y))
	summary := check.Must(p.Stop())
	check.Equal(t, "the untimed calls", rowOf(t, summary, "Slice", profile.Kernel, timeline.MaxPending+6).Untimed, 5)
	check.Contains(t, summary.String(), "unknown: 5")
}

func TestADeviceMayCloseBeforeStop(t *testing.T) {
	summary, _ := record(t, func() {
		d, _ := fake.New(t, fake.Full)
		slice(check.Must(check.Iota[float32](4, 4).To(d)))
		check.OK(t, d.Close())
	})
	rowOf(t, summary, "Slice", profile.Kernel, 1)
}

func TestAWritersErrorComesWithTheSummary(t *testing.T) {
	errFull := errors.New("full")
	reader, writer := io.Pipe()
	reader.CloseWithError(errFull)
	p := profile.Start(writer)
	slice(check.Iota[float32](4, 4))
	summary, err := p.Stop()
	check.Fails(t, err, errFull, "write the trace")
	rowOf(t, summary, "Slice", profile.Kernel, 1)
}
