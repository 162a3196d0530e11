package plan_test

import (
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// lookUp doubles the sum of a table's entry and the greatest of a vector, by way of a constant, temporaries and a guard.
func lookUp(s *tensor.Scope, args tensors) tensors {
	table := s.Track(check.Iota[float32](64).To(args[0].Device()))
	y := s.Track(ops.Add(s.Track(ops.Gather(table, args[1], 0)), s.Track(ops.Max(args[0]))))
	return tensors{s.Track(ops.Add(y, y))}
}

func lookUpArguments(d *device.Device, i int) tensors {
	return tensors{vector(d, 0, float32(i)), vector(d, int32(i))}
}

func release(lists ...tensors) {
	for _, list := range lists {
		for _, x := range list {
			x.Release()
		}
	}
}

func TestARunWithIntoAllocatesNothing(t *testing.T) {
	check.SkipUnderRace(t)
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		args, dst := lookUpArguments(d, 3), vector[float32](d, 0)
		p := newPlan(t, lookUp, args...)
		var results tensors
		check.Equal(t, "the allocations", testing.AllocsPerRun(50, func() { results = check.Must(p.Run(args, ops.Into(dst))) }), 0)
		check.Values[float32](t, results[0], 12)
	})
}

func TestMemoryIsFlatOverManyPlans(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		args, plans := lookUpArguments(d, 3), 10_000
		if testing.Short() || strings.HasPrefix(d.Name(), "opencl") {
			plans = 1000
		}
		usage := func(plans int) (heap, onDevice int64) {
			for range plans {
				p := check.Must(plan.New(scoped(lookUp), args...))
				release(check.Must(p.Run(args)))
				check.OK(t, p.Close())
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc), d.Stats().InUse
		}
		heap, onDevice := usage(100)
		if laterHeap, laterOnDevice := usage(plans); laterHeap > heap+1<<19 || laterOnDevice > onDevice {
			t.Errorf("the heap grew from %d to %d, and the device's use from %d to %d", heap, laterHeap, onDevice, laterOnDevice)
		}
	})
}

func TestADroppedPlanIsClosed(t *testing.T) {
	x := tensor.Vector([]float32{1})
	check.Must(plan.New(scoped(func(s *tensor.Scope, args tensors) tensors { return tensors{s.Track(ops.Add(args[0], x))} }), x))
	for check.ErrOf(ops.Neg(x, ops.Into(x))) != nil { // the test times out if x stays a constant
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	check.Values[float32](t, x, -1)
}

func TestAGraphKeepsItsMemory(t *testing.T) {
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		args := lookUpArguments(d, 5)
		closed, kept := newPlan(t, lookUp, args...), newPlan(t, lookUp, args...)
		for _, p := range []*plan.Plan{closed, kept, closed, kept} {
			release(check.Must(p.Run(args)))
		}
		check.OK(t, closed.Close())
		runtime.GC()
		check.OK(t, d.Trim())
		var fresh tensors
		for i := range 200 {
			fresh = append(fresh, check.Must(ops.Fill(tensor.Scalar(float32(math.NaN())), []int{1 << (i % 10)}, ops.On(d.Stream()))))
		}
		for range 3 {
			check.Values[float32](t, check.Must(kept.Run(args))[0], 20)
		}
		for _, x := range fresh {
			for _, value := range check.Must(tensor.Values[float32](x)) {
				check.Equal(t, "whether new memory is untouched", math.IsNaN(float64(value)), true)
			}
		}
	})
}

func TestEachDeviceRequestCanFail(t *testing.T) {
	for name, open := range map[string]func() (*device.Device, *fake.Device){
		"computing": func() (*device.Device, *fake.Device) { return fake.New(t, fake.Full) },
		"idle":      func() (*device.Device, *fake.Device) { return fake.NewIdle(t, "opencl") },
	} {
		for n, failed := 0, true; failed; n++ {
			d, drv := open()
			args := lookUpArguments(d, 0)
			drv.FailAfter(n)
			p, err := plan.New(scoped(lookUp), args...)
			for i := 0; i < 2 && err == nil; i++ {
				var results tensors
				results, err = p.Run(args)
				release(results)
			}
			if failed = drv.FailAfter(-1); err != nil {
				check.Fails(t, err, fake.ErrInjected)
			}
			if !failed && n < 5 {
				t.Errorf("%s: there were only %d requests", name, n)
			}
			if p != nil {
				release(check.Must(p.Run(args)))
			}
			check.OK(t, p.Close())
			release(args)
			check.Equal(t, "the memory in use", d.Stats().InUse, 0)
		}
	}
}

func TestGoroutinesShareAPlan(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		p := newPlan(t, lookUp, lookUpArguments(d, 0)...)
		var all sync.WaitGroup
		for i := range 64 {
			all.Go(func() {
				args, stream := lookUpArguments(d, i), d.Stream()
				if i%4 == 0 {
					stream = check.Must(d.NewStream())
					defer stream.Close()
				}
				for range 10 {
					results := check.Must(p.Run(args, ops.On(stream)))
					check.Values(t, results[0], float32(4*i))
					release(results)
				}
			})
		}
		all.Wait()
	})
}

func TestRecordingAmongOtherGoroutines(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		var done atomic.Bool
		var others sync.WaitGroup
		others.Go(func() {
			for i := 1; !done.Load(); i++ {
				x := check.Must(ops.Fill(tensor.Scalar[int32](1), []int{1 + i%999}, ops.On(d.Stream())))
				check.OK(t, d.Stream().Sync())
				if x.Release(); i%50 == 0 {
					check.OK(t, d.Trim())
					runtime.GC()
				}
			}
		})
		for i := range 1000 {
			args := lookUpArguments(d, i%64)
			p := check.Must(plan.New(scoped(lookUp), args...))
			check.Values(t, check.Must(p.Run(args))[0], float32(4*(i%64)))
			check.OK(t, p.Close())
		}
		done.Store(true)
		others.Wait()
	})
}

func TestUploadsOfHostArgumentsAllocateNothing(t *testing.T) {
	check.SkipUnderRace(t)
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		for _, length := range []int{1, 1000, 100_000} {
			args, dst := tensors{vector(d, make([]float32, length)...), check.Iota[float32](length)}, vector(d, make([]float32, length)...)
			p := newPlan(t, func(s *tensor.Scope, args tensors) tensors { return tensors{s.Track(ops.Add(args[0], args[1]))} }, args...)
			run := func() { // it waits, or staging memory would grow while the device lags
				check.Must(p.Run(args, ops.Into(dst)))
				check.Must(0, d.Stream().Sync())
			}
			check.Equal(t, "the allocations", testing.AllocsPerRun(50, run), 0)
			check.Values(t, dst, check.Must(tensor.Values[float32](args[1]))...)
		}
	})
}
