package device_test

import (
	"bytes"
	"errors"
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

const mib = 1 << 20

func alloc(d *device.Device, size int) (*tensor.Tensor, error) {
	return tensor.ZerosOn(d, tensor.U8, size)
}

// eachDevice runs a test on the host, with nothing left over from other tests, and on a new fake device.
func eachDevice(t *testing.T, test func(*testing.T, *device.Device)) {
	t.Helper()
	t.Run("host", func(t *testing.T) {
		collectUntil(t, func() bool { return device.Host().Stats().InUse == 0 })
		check.OK(t, device.Host().Trim())
		defer func() { check.OK(t, device.Host().SetMemoryLimit(0)) }()
		test(t, device.Host())
	})
	t.Run("bare", func(t *testing.T) {
		d, _ := fake.New(t, fake.Bare)
		test(t, d)
	})
}

func collectUntil(t *testing.T, done func() bool) {
	t.Helper()
	for range 1000 {
		if done() {
			return
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	t.Fatal("the collector never got there")
}

func TestPoolReusesAndTrims(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device.Device) {
		before := d.Stats()
		check.Must(alloc(d, mib)).Release()
		x := check.Must(alloc(d, mib-100))
		during := d.Stats()
		check.Equal(t, "allocations and reuses", [2]int64{during.Allocations - before.Allocations, during.Reuses - before.Reuses}, [2]int64{1, 1})
		check.Equal(t, "in use and cached", [2]int64{during.InUse, during.Cached}, [2]int64{mib, 0})
		x.Release()
		check.Equal(t, "cached", d.Stats().Cached, mib)
		check.OK(t, d.Trim())
		after := d.Stats()
		check.Equal(t, "in use and cached", [2]int64{after.InUse, after.Cached}, [2]int64{0, 0})
		check.Equal(t, "the peak is kept", after.Peak >= mib, true)
	})
}

func TestMemoryLimit(t *testing.T) {
	eachDevice(t, func(t *testing.T, d *device.Device) {
		const limit = 2*mib + 7
		check.OK(t, d.SetMemoryLimit(limit))
		check.Must(alloc(d, mib)).Release()
		all := check.Must(alloc(d, limit)) // needs the cache emptied, and no rounding
		check.Fails(t, check.ErrOf(alloc(d, mib)), device.ErrOutOfMemory, "1048576 bytes wanted", "limit of 2097159")
		all.Release()
		for range 20 {
			check.Must(alloc(d, mib)) // dropped with no Release
		}
		check.Fails(t, d.SetMemoryLimit(-1), tensor.ErrArgument)
	})
}

func TestRoundingNeverCausesARefusal(t *testing.T) {
	info := fake.Info()
	info.MaxAllocation = mib + 1
	d, _ := fake.NewWith(t, fake.Bare, info)
	check.Must(alloc(d, mib+1)).Release()
	check.Fails(t, check.ErrOf(alloc(d, mib+2)), device.ErrOutOfMemory, "limit of 1048577 for one allocation")
}

func TestDroppedTensorsReturnToThePool(t *testing.T) {
	d, _ := fake.New(t, fake.Bare)
	check.Must(alloc(d, mib))
	collectUntil(t, func() bool { return d.Stats().Cached == mib })
	check.Equal(t, "in use", d.Stats().InUse, 0)
}

func TestTheCacheIsBoundedByThePeak(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills hundreds of megabytes")
	}
	d, drv := fake.New(t, fake.Bare)
	x := check.Must(alloc(d, mib))
	for size := 2 * mib; size <= 40*mib; size += size / 8 {
		grown := check.Must(alloc(d, size))
		x.Release()
		if x = grown; drv.Held() > int64(2*(2*size)+48*mib) {
			t.Fatalf("the device holds %d bytes for a tensor of %d", drv.Held(), size)
		}
	}
}

// The second loop's sizes add up to more than the pool may keep, so larger blocks serve the smaller requests.
func TestALoopOverManySizesStopsAllocating(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills hundreds of megabytes")
	}
	for _, sizes := range [][]int{{16, 8, 4, 2, 1}, {32, 28, 24, 20, 16, 14, 12, 10, 8}} {
		d, _ := fake.NewIdle(t, "opencl")
		var allocations [4]int64
		for round := range allocations {
			for _, size := range sizes {
				check.Must(alloc(d, size*mib)).Release()
			}
			allocations[round] = d.Stats().Allocations
		}
		check.Equal(t, "the allocations after two more rounds", allocations[3], allocations[1])
	}
}

func TestAScopeTakesAResultThatWasUpdatedInPlace(t *testing.T) {
	const size = 4 * mib
	update := func(x *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.Fill(tensor.Scalar[uint8](7), x.Shape(), ops.Into(x))
	}
	for name, c := range map[string]struct {
		layer func(d *device.Device) (*tensor.Tensor, error)
		peak  int64
	}{
		"kept from a scope": {func(d *device.Device) (*tensor.Tensor, error) {
			var s tensor.Scope
			defer s.Close()
			return s.Keep(s.Track(update(s.Track(alloc(d, size))))), s.Err()
		}, 2 * size},
		// No scope can tell this one from the cache, so the collector must find it.
		"in no scope": {func(d *device.Device) (*tensor.Tensor, error) { return update(check.Must(alloc(d, size))) }, 64 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			d, _ := fake.NewIdle(t, "opencl")
			cache := check.Must(c.layer(d))
			for range 32 {
				var s tensor.Scope
				s.Track(c.layer(d))
				s.Keep(s.Track(update(cache)))
				s.Track(update(cache))
				s.Close()
				check.OK(t, s.Err())
			}
			if peak := d.Stats().Peak; peak > c.peak {
				t.Errorf("the peak is %d bytes, want at most %d", peak, c.peak)
			}
			check.OK(t, check.ErrOf(update(cache)))
		})
	}
}

func TestPinnedMemoryOutlivesItsClose(t *testing.T) {
	for _, closeDevice := range []bool{false, true} {
		d, drv := fake.New(t, fake.Full)
		pinned := check.Must(d.AllocPinned(mib))
		data := pinned.Bytes()
		data[0] = 3
		x := tensor.Vector(data)
		check.Must(x.To(d)).Release()
		check.Equal(t, "the memory held, with none for staging", drv.Held(), 2*mib)
		if closeDevice {
			check.OK(t, d.Close())
		}
		check.OK(t, errors.Join(pinned.Close(), d.Trim()))
		check.Equal(t, "the memory held after Close", drv.Held(), 0)
		runtime.GC()
		data[1] = 4
		check.Values[uint8](t, check.Must(ops.Neg(check.Must(x.Narrow(0, 0, 3)))), 253, 252, 0)
	}
}

func TestTransfersCrossEveryStagingBoundary(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	other, _ := fake.New(t, fake.Bare)
	pinned := check.Must(d.AllocPinned(17 * mib))
	copy(pinned.Bytes(), bytes.Repeat(check.Must(check.Iota[uint8](251).Bytes()), 17*mib/251+1))
	for _, size := range []int{1, 64 << 10, 64<<10 + 1, 4 * mib, 8*mib + 5, 16*mib + 1} {
		for _, data := range [][]byte{pinned.Bytes()[3:][:size], bytes.Clone(pinned.Bytes()[:size])} {
			x := check.Must(tensor.Vector(data).To(d))
			y := check.Must(x.To(other))
			if !bytes.Equal(check.Must(x.Bytes()), data) || !bytes.Equal(check.Must(y.Bytes()), data) {
				t.Errorf("%d bytes came back changed", size)
			}
			x.Release()
			y.Release()
		}
	}
	check.OK(t, pinned.Close())
	check.OK(t, pinned.Close())
	check.Equal(t, "the length after Close", len(pinned.Bytes()), 0)
}

func TestWrappedMemoryIsFreedWithItsLastTensor(t *testing.T) {
	d, drv := fake.New(t, fake.Bare)
	memory := check.Must(drv.Alloc(8))
	copy(memory.(*fake.Memory).Bytes(), []byte{1, 0, 2, 0, 3, 0, 4, 0})
	buffer := check.Must(d.WrapMemory(memory, 8))
	check.Fails(t, check.ErrOf(tensor.FromBuffer(buffer, tensor.I16, 5)), tensor.ErrArgument, "has 8 bytes, want 10")
	a, b := check.Must(tensor.FromBuffer(buffer, tensor.I16, 4)), check.Must(tensor.FromBuffer(buffer, tensor.U8, 3))
	storage := check.Must(check.Must(a.Narrow(0, 1, 0)).Storage(d.Stream()))
	check.Equal(t, "an empty view's buffer", storage.Buffer, nil)
	check.Equal(t, "the buffer", check.Must(a.Storage(d.Stream())).Buffer.Driver(), memory)
	check.Values[int16](t, a, 1, 2, 3, 4)
	a.Release()
	check.Values[uint8](t, b, 1, 0, 2)
	b.Release()
	check.Equal(t, "the memory held", drv.Held(), 0)
	check.Fails(t, check.ErrOf(tensor.FromBuffer(buffer, tensor.U8, 1)), tensor.ErrReleased)
}

func TestGoroutinesThatFitTheLimitTogetherAreNeverRefused(t *testing.T) {
	const goroutines, size = 8, 256 << 10
	d, _ := fake.New(t, fake.Full)
	check.OK(t, d.SetMemoryLimit((goroutines+2)*size))
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for range 20 {
				if _, err := alloc(d, size); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestAFullHostWaitsForTheStreamToReleaseMemory(t *testing.T) {
	const size = 1 << 20
	host := device.Host()
	s := check.Must(host.NewStream())
	check.OK(t, host.SetMemoryLimit(host.Stats().InUse+2*size))
	defer func() { check.OK(t, errors.Join(s.Close(), host.SetMemoryLimit(0))) }()
	check.OK(t, s.Callback(func() { time.Sleep(200 * time.Millisecond) }))
	for range 8 {
		check.Must(ops.Fill(tensor.Scalar[uint8](1), []int{size}, ops.On(s))).Release()
	}
}

func TestALimitOnTheHostCountsMiddlingBuffers(t *testing.T) {
	const size = 256 << 10
	check.OK(t, device.Host().SetMemoryLimit(size/2))
	_, err := tensor.Zeros(tensor.U8, size)
	check.OK(t, device.Host().SetMemoryLimit(0))
	if !errors.Is(err, device.ErrOutOfMemory) {
		t.Errorf("over the limit, the error is %v", err)
	}
	before := device.Host().Stats()
	check.Must(tensor.Zeros(tensor.U8, size)).Release()
	after := device.Host().Stats()
	check.Equal(t, "requests of the pool, with no limit", after.Allocations+after.Reuses, before.Allocations+before.Reuses)
}
