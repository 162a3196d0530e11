package platformtest

import (
	"runtime"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// emptyPool frees what earlier tests left on d, and returns the accounts.
func emptyPool(t *testing.T, d *device.Device) device.Stats {
	check.OK(t, d.SetMemoryLimit(1))
	probe, _ := tensor.Scalar(true).To(d) // if anything is in use, the device is full and collects
	probe.Release()
	check.OK(t, d.SetMemoryLimit(0))
	check.OK(t, d.Trim())
	return d.Stats()
}

func limitMemory(t *testing.T, d *device.Device, room int64) {
	check.OK(t, d.SetMemoryLimit(emptyPool(t, d).InUse+room))
	t.Cleanup(func() { check.OK(t, d.SetMemoryLimit(0)) })
}

func TestStatisticsAndTrim(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		const size = 1 << 20
		before := emptyPool(t, d)
		for range 3 {
			x := upload(d.Stream(), sequence(size/4, 1))
			if got := d.Stats().InUse - before.InUse; got != size {
				t.Errorf("%d more bytes are in use, want %d", got, size)
			}
			wantWords(t, x, sequence(size/4, 1))
			x.Release()
		}
		want := before
		want.Cached, want.Peak = size, max(before.Peak, before.InUse+size)
		want.Allocations, want.Reuses = before.Allocations+1, before.Reuses+2
		want.Uploaded, want.Downloaded = before.Uploaded+3*size, before.Downloaded+3*size
		if got := d.Stats(); got != want {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		check.OK(t, d.Trim())
		if got := d.Stats().Cached; got != 0 {
			t.Errorf("%d bytes are cached after Trim", got)
		}
	})
}

func TestMemoryLimit(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		limitMemory(t, d, 3<<20)
		words := sequence(2<<20/4, 2)
		x := upload(d.Stream(), words)
		check.Fails(t, check.ErrOf(tensor.Vector(words).To(d)), device.ErrOutOfMemory)
		wantWords(t, x, words)
		x.Release()
		upload(d.Stream(), sequence(3<<20/4, 3)).Release()
	})
}

func TestDriverReportsOutOfMemory(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		check.Fails(t, check.ErrOf(d.Driver().Alloc(int(d.Info().Memory+1))), driver.ErrOutOfMemory)
		wantWords(t, upload(d.Stream(), sequence(4, 4)), sequence(4, 4))
	})
}

func TestDroppedTensorsAreCollected(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		size, times := 256<<20, 1000
		if d.Info().Kind == driver.CPU {
			size, times = 1<<20, 200
			limitMemory(t, d, 8<<20)
		}
		kept := upload(d.Stream(), sequence(64, 5))
		for range times {
			check.OK(t, check.ErrOf(tensor.ZerosOn(d, tensor.U32, size/4)))
			check.OK(t, scramble(d.Stream(), kept, 1))
		}
		wantWords(t, kept, scrambled(sequence(64, 5), times))
	})
}

func TestCollectionsDuringCallsFreeNothingInUse(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		done := make(chan struct{})
		defer close(done)
		go func() {
			for {
				select {
				case <-done:
					return
				default:
					runtime.GC()
				}
			}
		}()
		streams := []*device.Stream{newStream(t, d), newStream(t, d)}
		words := sequence(1024, 6)
		x := upload(streams[0], words)
		for i := range 100 {
			s := streams[i%2]
			x = check.Must(callScramble(x, 50, ops.On(s)))
			upload(streams[1-i%2], make([]uint32, len(words)))
		}
		wantWords(t, x, scrambled(words, 100*50))
	})
}
