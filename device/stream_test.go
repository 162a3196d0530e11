package device_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// withStreams runs a test with two new streams, on the host and on a fake device.
func withStreams(t *testing.T, test func(t *testing.T, a, b *device.Stream)) {
	t.Helper()
	onFake, _ := fake.New(t, fake.Full)
	for _, d := range []*device.Device{device.Host(), onFake} {
		t.Run(d.Info().Platform, func(t *testing.T) {
			a, b := check.Must(d.NewStream()), check.Must(d.NewStream())
			test(t, a, b)
			check.OK(t, a.Close())
			check.OK(t, b.Close())
		})
	}
}

// delay gives work that wrongly fails to wait for s the time to overtake it.
func delay(t *testing.T, s *device.Stream) {
	t.Helper()
	time.AfterFunc(20*time.Millisecond, check.Hold(t, s))
}

func fill(s *device.Stream, value int32, opts ...ops.Option) *tensor.Tensor {
	return check.Must(ops.Fill(tensor.Scalar(value), []int{3}, append(opts, ops.On(s))...))
}

func TestAReadFollowsAWriteOnAnotherStream(t *testing.T) {
	withStreams(t, func(t *testing.T, a, b *device.Stream) {
		for _, reader := range []*device.Stream{b, a.Device().Stream()} {
			delay(t, a)
			check.Values[int32](t, check.Must(ops.Copy(fill(a, 7), ops.On(reader))), 7, 7, 7)
		}
	})
}

func TestAWriteFollowsReadsAndWritesOnAnotherStream(t *testing.T) {
	withStreams(t, func(t *testing.T, a, b *device.Stream) {
		x, y := fill(b, 1), fill(b, 1)
		delay(t, a)
		old := check.Must(ops.Copy(x, ops.On(a)))
		fill(b, 2, ops.Into(x))
		check.Values[int32](t, old, 1, 1, 1)

		delay(t, a)
		fill(a, 3, ops.Into(y))
		fill(b, 4, ops.Into(y))
		check.OK(t, a.Sync())
		check.Values[int32](t, y, 4, 4, 4)
	})
}

func TestQueuedWorkOutlivesRelease(t *testing.T) {
	withStreams(t, func(t *testing.T, a, b *device.Stream) {
		x := fill(b, 1)
		view := check.Must(x.Flip())
		delay(t, a)
		kept := check.Must(ops.Copy(view, ops.On(a)))
		x.Release()
		view.Release()
		// Another tensor has to take that memory in the end.
		if d := a.Device(); d != device.Host() {
			check.OK(t, d.SetMemoryLimit(d.Stats().InUse+d.Stats().Cached))
		}
		check.Values[int32](t, fill(b, 2), 2, 2, 2)
		check.Values[int32](t, kept, 1, 1, 1)
	})
}

func TestAHeldStreamStopsNoOther(t *testing.T) {
	withStreams(t, func(t *testing.T, a, b *device.Stream) {
		weights := fill(a, 5)
		check.OK(t, a.Sync())
		defer check.Hold(t, a)()
		check.Must(ops.Copy(weights, ops.On(a))).Release()
		check.Values[int32](t, check.Must(ops.Copy(weights, ops.On(b))), 5, 5, 5)
	})
}

func TestAnUploadHasFinishedWithHostMemory(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	resume := check.Hold(t, d.Stream())
	var uploads []*tensor.Tensor
	data := []int32{0}
	for ; data[0] < 100; data[0]++ { // more than there are staging slots
		uploads = append(uploads, check.Must(tensor.Vector(data).To(d)))
	}
	resume()
	for i, x := range uploads {
		check.Values(t, x, int32(i))
	}
}

func TestLentMemoryIsOrderedBothWays(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	s := check.Must(d.NewStream())
	delay(t, d.Stream())
	x := fill(d.Stream(), 1)
	memory := check.Must(x.Storage(s)).Buffer.Driver().(*fake.Memory)
	check.OK(t, s.Sync())
	delay(t, s)
	fake.Run(s, func() { memory.Bytes()[4] += 8 })
	check.Values[int32](t, check.Must(ops.Copy(x)), 1, 9, 1)
}

func TestEventsCallbacksAndWaits(t *testing.T) {
	withStreams(t, func(t *testing.T, a, b *device.Stream) {
		var order []string
		start := check.Must(a.Record())
		check.OK(t, start.Sync())
		resume := check.Hold(t, a)
		check.OK(t, a.Callback(func() { time.Sleep(time.Millisecond); order = append(order, "a") }))
		end := check.Must(a.Record())
		check.OK(t, b.Wait(end))
		check.OK(t, b.Callback(func() { order = append(order, "b") }))
		check.Equal(t, "Done while held", check.Must(end.Done()), false)
		resume()
		check.OK(t, b.Sync())
		check.Equal(t, "the order", fmt.Sprint(order), "[a b]")
		check.Equal(t, "Done", check.Must(end.Done()), true)
		check.Equal(t, "the time covers the sleep", check.Must(end.Since(start)) >= time.Millisecond, true)
	})
}

func TestAPanicInACallbackIsReportedOnce(t *testing.T) {
	bare, _ := fake.New(t, fake.Bare)
	test := func(t *testing.T, a, _ *device.Stream) {
		check.OK(t, a.Callback(func() { panic("ouch") }))
		check.Contains(t, fmt.Sprint(a.Sync()), "panicked: ouch")
		check.OK(t, a.Sync())
	}
	withStreams(t, test)
	test(t, bare.Stream(), nil)
}

func TestACallbackThatEndsItsGoroutineStopsNoStream(t *testing.T) {
	withStreams(t, func(t *testing.T, a, _ *device.Stream) {
		delay(t, a)
		check.OK(t, a.Callback(runtime.Goexit))
		x := fill(a, 6)
		check.Contains(t, fmt.Sprint(a.Sync()), "runtime.Goexit")
		check.Values[int32](t, x, 6, 6, 6)
	})
	bare, _ := fake.New(t, fake.Bare)
	check.OK(t, bare.Stream().Callback(runtime.Goexit))
	check.Contains(t, fmt.Sprint(bare.Stream().Sync()), "runtime.Goexit")
}

func TestClosedStream(t *testing.T) {
	withStreams(t, func(t *testing.T, a, _ *device.Stream) {
		delay(t, a)
		x := fill(a, 6)
		check.OK(t, a.Close())
		check.Values[int32](t, x, 6, 6, 6)
		explained := check.ErrOf(ops.Explain("Copy", []*tensor.Tensor{x}, nil, ops.On(a)))
		for _, err := range []error{a.Sync(), check.ErrOf(a.Record()), check.ErrOf(ops.Copy(x, ops.On(a))), explained} {
			check.Fails(t, err, device.ErrClosed)
		}
		check.Fails(t, a.Device().Stream().Close(), tensor.ErrArgument, "default stream")
	})
}

func TestGoroutinesWriteRowsOnStreamsOfTheirOwn(t *testing.T) {
	withStreams(t, func(t *testing.T, a, _ *device.Stream) {
		const rows, rounds = 16, 20
		table := check.Must(tensor.ZerosOn(a.Device(), tensor.I32, rows, 3))
		var all sync.WaitGroup
		for row := range rows {
			all.Go(func() {
				for round := range rounds {
					s := check.Must(a.Device().NewStream())
					value := fill(s, int32(row*round))
					check.Must(ops.Copy(value, ops.Into(check.Must(table.Select(0, row))), ops.On([]*device.Stream{a, s}[round%2])))
					value.Release()
					all.Go(func() { check.Equal(t, "Close", s.Close(), nil) })
				}
			})
		}
		all.Wait()
		for row := range int32(rows) {
			want := row * (rounds - 1)
			check.Values(t, check.Must(table.Select(0, int(row))), want, want, want)
		}
	})
}

// Each pair is two tensors over one memory. The write through the first waits behind a callback.
func TestMemoryWrappedTwiceIsOrderedAcrossStreams(t *testing.T) {
	d, drv := fake.New(t, fake.Full)
	data, owned := make([]uint8, 6), check.Must(tensor.Zeros(tensor.U8, 4))
	memory := check.Must(drv.Alloc(4))
	defer func() { check.OK(t, memory.Free()) }()
	wrap := func() *tensor.Tensor {
		return check.Must(tensor.FromBuffer(check.Must(d.WrapMemory(memory.(*fake.Memory).Alias(), 4)), tensor.U8, 4))
	}
	for name, pair := range map[string][2]*tensor.Tensor{
		"a slice":       {tensor.Vector(data), tensor.Vector(data[2:])},
		"Data":          {owned, tensor.Vector(check.Must(tensor.Data[uint8](owned)))},
		"device memory": {wrap(), wrap()},
	} {
		t.Run(name, func(t *testing.T) {
			writer, reader := check.Must(pair[0].Device().NewStream()), check.Must(pair[0].Device().NewStream())
			fill := func(value uint8) {
				check.OK(t, writer.Callback(func() { time.Sleep(20 * time.Millisecond) }))
				check.Must(ops.Fill(tensor.Scalar(value), pair[0].Shape(), ops.Into(pair[0]), ops.On(writer)))
			}
			fill(1)
			check.Values[uint8](t, check.Must(ops.Copy(pair[1])), 1, 1, 1, 1)
			fill(2)
			check.OK(t, reader.Callback(func() { time.Sleep(60 * time.Millisecond) }))
			before := check.Must(ops.Copy(pair[1], ops.On(reader)))
			fill(3)
			check.Values[uint8](t, before, 2, 2, 2, 2)
			check.OK(t, errors.Join(writer.Close(), reader.Close()))
		})
	}
}

func TestAHeldStreamDoesNotHoldUpOtherPartsOfASlice(t *testing.T) {
	data, held := []int8{1, 2, 3, 4}, make(chan struct{})
	s := check.Must(device.Host().NewStream())
	check.OK(t, s.Callback(func() { <-held }))
	first := tensor.Vector(data[:2])
	check.Must(ops.Neg(first, ops.Into(first), ops.On(s)))
	check.Values[int8](t, check.Must(ops.Neg(tensor.Vector(data[2:]))), -3, -4)
	close(held)
	check.Values[int8](t, tensor.Vector(data), -1, -2, 3, 4)
	check.OK(t, s.Close())
}
