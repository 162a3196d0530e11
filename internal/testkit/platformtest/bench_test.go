package platformtest

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func benchEachPlatform(b *testing.B, bench func(b *testing.B, d *device.Device)) {
	for _, name := range []string{"cuda", "opencl"} {
		b.Run(name, func(b *testing.B) { bench(b, open(b, name)) })
	}
}

type rival struct {
	name string
	run  func() error
}

// alternate reports each rival's median time for a call, in bursts that take turns so that all meet the same noise.
// The device catches up between bursts, off the clock.
func alternate(b *testing.B, d *device.Device, burst int, rivals []rival) {
	times := make([][]time.Duration, len(rivals))
	for b.Loop() {
		for i, r := range rivals {
			begun := time.Now()
			for range burst {
				if err := r.run(); err != nil {
					b.Fatal(err)
				}
			}
			times[i] = append(times[i], time.Since(begun)/time.Duration(burst))
			check.OK(b, d.Stream().Sync())
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, r := range rivals {
		slices.Sort(times[i])
		b.ReportMetric(float64(times[i][len(times[i])/2]), "ns/"+r.name)
	}
}

// BenchmarkLaunch shows what each layer adds to queueing a kernel on 16 elements.
func BenchmarkLaunch(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		x := upload(d.Stream(), sequence(16, 1))
		f, l, args := function(d, "scramble"), launcher(d), []driver.Arg{pointerTo(x), word(1)}
		matrix := check.Must(tensor.ZerosOn(d, tensor.F32, 8, 8))
		src, dst := check.Must(tensor.ZerosOn(d, tensor.F32, 4, 4)), check.Must(tensor.ZerosOn(d, tensor.F32, 4, 4))
		rivals := []rival{
			{"driver", func() error { return l.Launch(f, driver.Grid{GroupSize: [3]int{16}}, args) }},
			{"Slice", func() error { return check.ErrOf(ops.Slice(matrix, []int{1, 2}, []int{4, 4}, ops.Into(dst))) }},
			{"Add", func() error { return check.ErrOf(ops.Add(src, src, ops.Into(dst))) }},
		}
		if d.Info().Platform == "cuda" {
			rivals = append(rivals, rival{"cuLaunchKernel", bareLaunch(b, x)})
		}
		for _, r := range rivals {
			check.OK(b, r.run()) // loads its kernel
		}
		alternate(b, d, 200, rivals) // too few to fill the driver's queue
	})
}

// bareLaunch returns a call of cuLaunchKernel that has nothing left to prepare.
func bareLaunch(b *testing.B, x *tensor.Tensor) func() error {
	s := x.Device().Stream()
	f := foreignCUDA(b, x.Device())
	var module, kernel uintptr
	f.call("cuModuleLoadDataEx", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(dynlib.CString(kernelsPTX))), 0, 0, 0)
	b.Cleanup(func() { f.call("cuModuleUnload", module) })
	f.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(dynlib.CString("scramble"))))

	var pinner runtime.Pinner
	b.Cleanup(pinner.Unpin)
	pointer, rounds := check.Must(cuda.Pointer(check.Must(x.Storage(s)).Buffer)), uint32(1)
	params := &[2]unsafe.Pointer{unsafe.Pointer(&pointer), unsafe.Pointer(&rounds)}
	pinner.Pin(params)
	args := []uintptr{kernel, 1, 1, 1, 16, 1, 1, 0, check.Must(cuda.Stream(s)), uintptr(unsafe.Pointer(params)), 0}
	launch := f.proc("cuLaunchKernel")
	return func() error {
		if result := int32(launch.Call(args...)); result != 0 {
			return fmt.Errorf("cuLaunchKernel returned %d", result)
		}
		return nil
	}
}

// BenchmarkOverlap runs a kernel and an upload of 64 MiB that take about as long as each other.
// On one stream their times add up; on two they overlap.
func BenchmarkOverlap(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		const size, probeRounds = 64 << 20, 1 << 20
		pinned := check.Must(d.AllocPinned(size))
		defer pinned.Close()
		data, x := tensor.Vector(pinned.Bytes()), upload(d.Stream(), sequence(1, 1))
		first, second := newStream(b, d), newStream(b, d)
		work := func(rounds uint32, copier *device.Stream) func() error {
			return func() error {
				check.OK(b, scramble(first, x, rounds))
				if copier != nil {
					check.Must(data.ToStream(copier)).Release()
					check.OK(b, copier.Sync())
				}
				return first.Sync()
			}
		}
		rounds := uint32(probeRounds * fastest(b, work(1, second)) / fastest(b, work(probeRounds, nil)))
		alternate(b, d, 1, []rival{
			{"kernel", work(rounds, nil)}, {"copy", work(1, second)},
			{"one-stream", work(rounds, first)}, {"two-streams", work(rounds, second)},
		})
	})
}

func fastest(b *testing.B, run func() error) time.Duration {
	best := time.Hour
	for range 8 {
		begun := time.Now()
		check.OK(b, run())
		best = min(best, time.Since(begun))
	}
	return best
}

// BenchmarkTransfer moves ordinary host memory through Tenon's staging, and by the driver's own means.
func BenchmarkTransfer(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		for _, kib := range []int{4, 256, 4 << 10, 64 << 10} {
			b.Run(fmt.Sprint(kib, "KiB"), func(b *testing.B) {
				data, s := bytes.Repeat([]byte{1}, kib<<10), (*machine.Stream)(d.Stream())
				buffer := check.Must(s.Alloc(len(data)))
				defer buffer.Release()
				alternate(b, d, 1, []rival{
					{"up", func() error { return errors.Join(s.Upload(buffer, 0, data), s.Sync()) }},
					{"unstaged-up", func() error { return s.Driver().Upload(buffer.Memory(), 0, data) }},
					{"down", func() error { return s.Download(data, buffer, 0) }},
					{"unstaged-down", func() error { return s.Driver().Download(data, buffer.Memory(), 0) }},
				})
			})
		}
	})
}
