package platformtest

import (
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestTransfers(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		for _, n := range []int{1, 16 << 10, 16<<10 + 1, 1 << 20, 3<<20 + 5} { // around the sizes of staging memory
			words := sequence(n, 1)
			x := upload(d.Stream(), words)
			clear(words)
			wantWords(t, x, sequence(n, 1))
			x.Release()
		}
	})
}

func TestPinnedMemory(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		const n = 1 << 18
		pinned := check.Must(d.AllocPinned(4 * n))
		words := unsafe.Slice((*uint32)(unsafe.Pointer(&pinned.Bytes()[0])), n)
		copy(words, sequence(n, 2))
		s := newStream(t, d)
		delay := upload(s, sequence(1, 0))
		check.OK(t, scramble(s, delay, busyRounds))
		x := upload(s, words)
		clear(words)
		check.OK(t, pinned.Close())
		wantWords(t, x, sequence(n, 2))
	})
}

func TestStreamsShareTensors(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		streams := []*device.Stream{d.Stream(), newStream(t, d), newStream(t, d)}
		words := sequence(2, 3)
		x := upload(streams[0], words)
		check.OK(t, scramble(streams[1], x, busyRounds))
		for i := range 9 {
			check.OK(t, scramble(streams[(i+2)%3], x, 1))
		}
		wantWords(t, x, scrambled(words, busyRounds+9))
	})
}

func TestHeldStreamKeepsWhatItReads(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		const n = 4096
		delayed := newStream(t, d)
		source := upload(d.Stream(), sequence(n, 4))
		view := check.Must(source.Flip(0))
		release := check.Hold(t, delayed)
		result := check.Must(ops.Copy(view, ops.On(delayed)))
		view.Release()
		source.Release()
		for range 8 { // more than the pool makes afresh, so the released memory is taken and overwritten
			upload(newStream(t, d), sequence(n, 5)).Release()
		}
		release()
		want := sequence(n, 4)
		slices.Reverse(want)
		wantWords(t, result, want)
	})
}

func TestHeldStreamHasFinishedWithHostMemory(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := newStream(t, d)
		release := check.Hold(t, s)
		var results []*tensor.Tensor
		for i := range 100 { // more than there is staging memory for
			words := sequence(16, uint32(i))
			x := upload(s, words)
			clear(words)
			check.OK(t, scramble(s, x, uint32(i)))
			results = append(results, x)
		}
		release()
		for i, x := range results {
			wantWords(t, x, scrambled(sequence(16, uint32(i)), i))
			x.Release()
		}
	})
}

// Loading a program and freeing memory wait for the whole device in some drivers.
func TestHeldStreamStopsNoOther(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		check.OK(t, d.Trim())
		held := newStream(t, d)
		release := check.Hold(t, held)
		waiting := upload(held, sequence(64, 6))
		check.OK(t, scramble(held, waiting, 1))

		fresh := kernels
		fresh.PTX, fresh.OpenCL = fresh.PTX+"\n// new", fresh.OpenCL+"\n// new"
		check.OK(t, check.ErrOf(check.Must(d.Driver().(driver.Loader).Load(fresh)).Function("scramble")))
		for range 16 { // more streams than a GPU has hardware queues
			s := newStream(t, d)
			x := upload(s, sequence(128, 7))
			check.OK(t, scramble(s, x, 2))
			wantWords(t, x, scrambled(sequence(128, 7), 2))
			x.Release()
		}
		check.OK(t, check.Must(d.AllocPinned(1<<16)).Close())
		check.OK(t, d.Trim())

		release()
		wantWords(t, waiting, scrambled(sequence(64, 6), 1))
	})
}

func TestCallbacksRunInOrder(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := newStream(t, d)
		x := upload(s, sequence(1, 8))
		check.OK(t, scramble(s, x, busyRounds))
		before, after := check.Must(s.Record()), make(chan *device.Event)
		var order []int
		check.OK(t, s.Callback(func() {
			if !check.Must(before.Done()) || check.Must((<-after).Done()) {
				t.Error("the callback did not run between the events")
			}
		}))
		after <- check.Must(s.Record())
		for i := range 20 {
			check.OK(t, s.Callback(func() { order = append(order, i) }))
		}
		check.OK(t, s.Sync())
		if len(order) != 20 || !slices.IsSorted(order) {
			t.Errorf("callbacks ran in the order %v", order)
		}
	})
}

func TestWaitFollowsAHeldStream(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		first, second := newStream(t, d), newStream(t, d)
		release := check.Hold(t, first)
		signal := check.Must(first.Record())
		check.OK(t, second.Wait(signal))
		following := check.Must(second.Record())
		time.Sleep(10 * time.Millisecond) // time to go wrong in
		if check.Must(signal.Done()) || check.Must(following.Done()) {
			t.Error("an event happened behind a callback that has not returned")
		}
		release()
		check.OK(t, following.Sync())
		if !check.Must(signal.Done()) {
			t.Error("the second stream did not wait")
		}
	})
}

func TestWaitFollowsABusyStream(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		first, second := newStream(t, d), newStream(t, d)
		check.OK(t, scramble(first, upload(first, sequence(1, 9)), busyRounds))
		signal := check.Must(first.Record())
		check.OK(t, second.Wait(signal))
		check.OK(t, scramble(second, upload(second, sequence(1, 9)), 1))
		check.OK(t, second.Sync())
		if !check.Must(signal.Done()) {
			t.Error("the second stream did not wait")
		}
	})
}

func TestEventsMeasureDeviceTime(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := check.Must(d.NewStream())
		x := upload(s, sequence(1, 10))
		check.OK(t, scramble(s, x, 1))
		begun := time.Now()
		start := check.Must(s.Record())
		check.OK(t, scramble(s, x, busyRounds))
		end := check.Must(s.Record())
		check.OK(t, s.Close())
		// Each round is a chain of three operations, and no device does one in less than 0.1 ns.
		least := busyRounds * 3 * time.Nanosecond / 10
		if got, most := check.Must(end.Since(start)), time.Since(begun)*11/10; got < least || got > most {
			t.Errorf("the events are %v apart, want between %v and %v", got, least, most)
		}
	})
}

// passAround moves a tensor through the devices and back, changing it on each.
func passAround(t *testing.T, devices ...*device.Device) {
	words := sequence(5<<20, 11) // more than one piece, where it goes through the host
	x := tensor.Vector(words)
	for _, d := range append(devices, devices[0]) {
		moved := check.Must(x.To(d))
		x.Release()
		x = moved
		check.OK(t, scramble(d.Stream(), x, 1))
	}
	wantWords(t, x, scrambled(words, len(devices)+1))
	x.Release()
}

func TestCopyBetweenPlatforms(t *testing.T) { passAround(t, open(t, "cuda"), open(t, "opencl")) }
