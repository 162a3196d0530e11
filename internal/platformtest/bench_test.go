package platformtest

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/dynlib"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func benchEachPlatform(b *testing.B, bench func(b *testing.B, d *device.Device)) {
	for _, name := range []string{"cuda", "opencl"} {
		b.Run(name, func(b *testing.B) { bench(b, open(b, name)) })
	}
}

// timeQueueing times the host's side of launch, in bursts too short to fill the driver's queue.
func timeQueueing(b *testing.B, s *device.Stream, launch func() error) {
	const burst = 500
	check(b, launch())
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := launch(); err != nil {
			b.Fatal(err)
		}
		if i%burst == burst-1 {
			b.StopTimer()
			check(b, s.Sync())
			b.StartTimer()
		}
	}
	check(b, s.Sync())
}

// BenchmarkLaunch shows what each layer adds to queueing a kernel on 16 elements.
func BenchmarkLaunch(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		x := upload(d.Stream(), sequence(16, 1))
		if d.Info().Platform == "cuda" {
			b.Run("bare", func(b *testing.B) { benchBareLaunch(b, x) })
		}
		b.Run("driver", func(b *testing.B) {
			f, l, args := function(d, "scramble"), launcher(d), []driver.Arg{pointerTo(x), word(1)}
			timeQueueing(b, d.Stream(), func() error { return l.Launch(f, driver.Grid{GroupSize: [3]int{16}}, args) })
		})
		b.Run("Slice", func(b *testing.B) {
			matrix, dst := must(tensor.ZerosOn(d, tensor.F32, 8, 8)), must(tensor.ZerosOn(d, tensor.F32, 4, 4))
			timeQueueing(b, d.Stream(), func() error { return errorOf(ops.Slice(matrix, []int{1, 2}, []int{4, 4}, ops.Into(dst))) })
		})
		b.Run("Add", func(b *testing.B) {
			v, dst := must(tensor.ZerosOn(d, tensor.F32, 16)), must(tensor.ZerosOn(d, tensor.F32, 16))
			timeQueueing(b, d.Stream(), func() error { return errorOf(ops.Add(v, v, ops.Into(dst))) })
		})
	})
}

func benchBareLaunch(b *testing.B, x *tensor.Tensor) {
	s := x.Device().Stream()
	f := foreignCUDA(b, x.Device())
	var module, kernel uintptr
	f.call("cuModuleLoadData", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(dynlib.CString(kernelsPTX))))
	defer f.call("cuModuleUnload", module)
	f.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(dynlib.CString("scramble"))))

	var pinner runtime.Pinner
	defer pinner.Unpin()
	pointer, rounds := must(cuda.Pointer(must(x.Storage(s)).Buffer)), uint32(1)
	params := &[2]unsafe.Pointer{unsafe.Pointer(&pointer), unsafe.Pointer(&rounds)}
	pinner.Pin(params)
	args := []uintptr{kernel, 1, 1, 1, 16, 1, 1, 0, must(cuda.Stream(s)), uintptr(unsafe.Pointer(params)), 0}
	launch := f.proc("cuLaunchKernel")
	timeQueueing(b, s, func() error {
		if result := int32(launch.Call(args...)); result != 0 {
			return fmt.Errorf("cuLaunchKernel returned %d", result)
		}
		return nil
	})
}

// BenchmarkOverlap runs a kernel and an upload of 64 MiB that take about as long as each other.
// On one stream their times add up; on two they overlap.
func BenchmarkOverlap(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		const size, probeRounds = 64 << 20, 1 << 20
		pinned := must(d.AllocPinned(size))
		defer pinned.Close()
		data, x := tensor.Vector(pinned.Bytes()), upload(d.Stream(), sequence(1, 1))
		first, second := newStream(b, d), newStream(b, d)
		run := func(rounds uint32, copier *device.Stream) time.Duration {
			begun := time.Now()
			check(b, scramble(first, x, rounds))
			if copier != nil {
				must(data.ToStream(copier)).Release()
				check(b, copier.Sync())
			}
			check(b, first.Sync())
			return time.Since(begun)
		}
		copying, computing := time.Hour, time.Hour
		for range 8 {
			copying, computing = min(copying, run(1, second)), min(computing, run(probeRounds, nil))
		}
		rounds := uint32(probeRounds * copying / computing)
		for _, c := range []struct {
			name   string
			rounds uint32
			copier *device.Stream
		}{{"kernel", rounds, nil}, {"copy", 1, second}, {"one stream", rounds, first}, {"two streams", rounds, second}} {
			b.Run(c.name, func(b *testing.B) {
				for b.Loop() {
					run(c.rounds, c.copier)
				}
			})
		}
	})
}

// BenchmarkTransfer moves 64 MiB of ordinary host memory.
func BenchmarkTransfer(b *testing.B) {
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		onHost := tensor.Vector(sequence(16<<20, 1))
		onDevice := must(onHost.To(d))
		defer onDevice.Release()
		move := func(x *tensor.Tensor, to *device.Device) func(*testing.B) {
			return func(b *testing.B) {
				b.SetBytes(int64(4 * x.Len()))
				for range 3 { // fills the pools
					must(x.To(to)).Release()
				}
				for b.Loop() {
					must(x.To(to)).Release()
					check(b, d.Stream().Sync())
				}
			}
		}
		b.Run("upload", move(onHost, d))
		b.Run("download", move(onDevice, device.Host()))
	})
}
