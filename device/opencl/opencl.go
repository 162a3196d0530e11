// Package opencl adds the devices of every installed OpenCL platform as "opencl:0", "opencl:1" and so on,
// and shares them with other OpenCL code. GPUs come first, then accelerators, then CPUs.
// Most programs import ops/opencl instead, which adds the kernels too.
//
// It needs no cgo: only the system's ICD loader and a driver for OpenCL 1.2 or later.
// They are loaded when a device is first listed or opened. Without them, those calls say why.
//
// Native handles are given as uintptr. Those that Tenon is given it retains, so the caller may release its own.
// Those that it gives out it does not. Passing one that is not valid can crash the driver, as it would from C.
package opencl

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/interop"
	cldriver "github.com/tenon/tenon/internal/platform/opencl"
)

const platform interop.Platform[*cldriver.Device] = "opencl"

func init() { device.Register(string(platform), cldriver.Platform{}) }

// Adopt returns a Device over a caller's cl_device_id and cl_context. Close it when it is done with.
// Its default stream is queue, adopted as by [AdoptQueue], or a new one if queue is 0.
func Adopt(deviceID, context, queue uintptr) (*device.Device, error) {
	native, err := cldriver.Adopt(deviceID, context, queue)
	if err != nil {
		return nil, err
	}
	return device.Adopt(string(platform), native)
}

// AdoptQueue returns a Stream that queues its work on an in-order cl_command_queue of d's device and context.
// Its events can be timed only if the queue has profiling enabled.
// On an adopted queue, Callback waits for earlier work and then runs its function before returning.
func AdoptQueue(d *device.Device, queue uintptr) (*device.Stream, error) {
	return platform.AdoptStream(d, func(native *cldriver.Device) (driver.Stream, error) { return native.AdoptQueue(queue) })
}

// WrapMemory returns a cl_mem buffer or sub-buffer of d's context as a Buffer, for tensor.FromBuffer. Nothing is copied.
// The buffer's access flags still hold: a read-only one must not be an op's destination.
func WrapMemory(d *device.Device, mem uintptr) (*device.Buffer, error) {
	return platform.WrapMemory(d, func(native *cldriver.Device) (driver.Memory, int, error) { return native.Wrap(mem) })
}

// DeviceID returns d's cl_device_id.
func DeviceID(d *device.Device) (uintptr, error) {
	return interop.WithDevice(platform, d, func(native *cldriver.Device) (uintptr, error) { return native.ID(), nil })
}

// Context returns d's cl_context.
func Context(d *device.Device) (uintptr, error) {
	return interop.WithDevice(platform, d, func(native *cldriver.Device) (uintptr, error) { return native.Context(), nil })
}

// Queue returns s's cl_command_queue, which is valid until s is closed.
// Work that the caller now queues there follows all the work queued on s so far.
// To that end Queue waits for s's callbacks, so call it again after queueing one on any stream.
func Queue(s *device.Stream) (uintptr, error) { return platform.StreamHandle(s) }

// Mem returns b's cl_mem, which may be larger than b. Tensor.Storage gives a tensor's Buffer and its place in it.
func Mem(b *device.Buffer) (uintptr, error) {
	return interop.WithDevice(platform, b.Device(), func(*cldriver.Device) (uintptr, error) {
		return b.Driver().(*cldriver.Memory).Handle(), nil
	})
}

// ExportPrograms returns the binary of every program that d has loaded or imported, as a blob to store.
// It first waits for the work that is queued on d.
func ExportPrograms(d *device.Device) ([]byte, error) { return platform.ExportPrograms(d) }

// ImportPrograms lets d run the programs in a blob without compiling them, which is also how a device with
// no compiler runs any. Call it right after opening d, which compiles nothing by itself.
// The blob must come from the same model of device.
// Every later release reads it, and compiles only the programs whose source has changed.
func ImportPrograms(d *device.Device, blob []byte) error { return platform.ImportPrograms(d, blob) }

// CompileCount returns how many programs d has compiled, because neither a blob nor the cache on disk had them.
func CompileCount(d *device.Device) int { return platform.Compiles(d) }
