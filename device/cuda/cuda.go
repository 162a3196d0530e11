// Package cuda adds NVIDIA GPUs as the devices "cuda:0", "cuda:1" and so on, and shares them with other CUDA code.
// Most programs import ops/cuda instead, which adds the kernels too.
//
// It needs no cgo and no toolkit: only a driver for CUDA 12.0 or later and a GPU of compute capability 7.5 or more.
// The driver is loaded when a device is first listed or opened. Without one, those calls say why.
//
// Tenon works in each GPU's primary context, as the CUDA runtime does, so pointers and streams pass freely between them.
// Native handles are given as uintptr. Passing one that is not valid can crash the driver, as it would from C.
package cuda

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	cudadriver "github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/interop"
)

const platform interop.Platform[*cudadriver.Device] = "cuda"

func init() { device.Register(string(platform), cudadriver.Platform{}) }

// AdoptStream returns a Stream that queues its work on a CUstream (or cudaStream_t) of d's primary context.
// The caller keeps the CUstream, and may destroy it after closing the result.
// On an adopted stream, Callback waits for earlier work and then runs its function before returning.
func AdoptStream(d *device.Device, stream uintptr) (*device.Stream, error) {
	return platform.AdoptStream(d, func(native *cudadriver.Device) (driver.Stream, error) { return native.AdoptStream(stream) })
}

// WrapMemory returns size bytes at a pointer into d's memory as a Buffer, for tensor.FromBuffer. Nothing is copied.
// The caller keeps the memory, and may free it after releasing every tensor over it: the last Release waits for queued work.
func WrapMemory(d *device.Device, pointer uintptr, size int) (*device.Buffer, error) {
	return platform.WrapMemory(d, func(native *cudadriver.Device) (driver.Memory, int, error) {
		m, err := native.Wrap(pointer, size)
		return m, size, err
	})
}

// Context returns d's CUcontext.
func Context(d *device.Device) (uintptr, error) {
	return interop.WithDevice(platform, d, func(native *cudadriver.Device) (uintptr, error) { return native.Context(), nil })
}

// Stream returns s's CUstream, which is valid until s is closed.
// Work that the caller now queues there follows all the work queued on s so far.
// To that end Stream waits for s's callbacks, so call it again after queueing one on any stream.
func Stream(s *device.Stream) (uintptr, error) { return platform.StreamHandle(s) }

// Pointer returns the CUdeviceptr at which b starts. Tensor.Storage gives a tensor's Buffer and its place in it.
func Pointer(b *device.Buffer) (uintptr, error) {
	return interop.WithDevice(platform, b.Device(), func(*cudadriver.Device) (uintptr, error) {
		return b.Driver().(*cudadriver.Memory).Pointer(), nil
	})
}

// ExportPrograms returns the machine code of every program that d has loaded or imported, as a blob to store.
// It first waits for the work that is queued on d.
func ExportPrograms(d *device.Device) ([]byte, error) { return platform.ExportPrograms(d) }

// ImportPrograms lets d run the programs in a blob without compiling them. Call it right after opening d,
// which compiles nothing by itself. The blob must come from a GPU of the same compute capability.
// Every later release reads it, and compiles only the programs whose source has changed.
func ImportPrograms(d *device.Device, blob []byte) error { return platform.ImportPrograms(d, blob) }

// CompileCount returns how many programs d has compiled, because neither a blob nor the cache on disk had them.
func CompileCount(d *device.Device) int { return platform.Compiles(d) }
