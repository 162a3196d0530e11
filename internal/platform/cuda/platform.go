// Package cuda implements the device/driver interfaces on the CUDA driver API.
package cuda

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// What the embedded PTX needs.
const (
	oldestDriver     version    = 12000
	oldestCapability capability = 75
)

// A version is a CUDA release: 1000 × major + 10 × minor.
type version int32

func (v version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// A capability is a generation of GPU: 10 × major + minor.
type capability int

func (c capability) String() string { return fmt.Sprintf("%d.%d", c/10, c%10) }

// features lists every generation whose PTX the GPU can run.
func (c capability) features() []string {
	names := []string{"fp16", "fp64", "subnormals", "rounded_divide_sqrt"}
	for _, generation := range []capability{75, 80, 86, 89, 90, 100, 120} {
		if generation <= c {
			names = append(names, fmt.Sprintf("sm_%d", int(generation)))
		}
	}
	if c == gpu.Hopper && hasHopperAPI {
		names = append(names, gpu.HopperFeature)
	}
	return names
}

// Platform offers NVIDIA's GPUs, in the driver's order.
type Platform struct{}

// driverState describes the loaded driver.
type driverState struct {
	version version
	devices int32
}

var loadDriver = sync.OnceValues(func() (in driverState, err error) {
	defer dynlib.KeepSignals()()
	library, err := openLibrary()
	if err != nil {
		return in, errs.Newf(errs.ErrUnavailable, "no NVIDIA driver: %w", err)
	}
	if err = bindQueries(library); err == nil {
		err = cmp.Or(
			call(&cuInit, 0),
			call(&cuDriverGetVersion, uintptr(unsafe.Pointer(&in.version))),
			call(&cuDeviceGetCount, uintptr(unsafe.Pointer(&in.devices))))
	}
	if err == nil && in.version >= oldestDriver {
		err = bindRest(library, in.version)
	}
	if err != nil {
		return driverState{}, errs.Newf(errs.ErrUnavailable, "%w", err)
	}
	return in, nil
})

// DriverMajor returns the major version of the latest CUDA release that the driver supports, or 0 if there is no driver.
func DriverMajor() int {
	in, _ := loadDriver()
	return int(in.version / 1000)
}

// Count implements [driver.Platform].
func (Platform) Count() (int, error) {
	in, err := loadDriver()
	return int(in.devices), err
}

// Describe implements [driver.Platform].
func (Platform) Describe(index int) (driver.Info, error) {
	h, err := describe(index)
	return h.info, err
}

// Open implements [driver.Platform]. The result is a [*Device] on the GPU's primary context,
// which it shares with the CUDA runtime and the libraries built on that.
func (Platform) Open(index int) (driver.Device, error) {
	h, err := describe(index)
	if err != nil {
		return nil, err
	}
	return open(h)
}

// hardware is what is known of a device before it is opened.
type hardware struct {
	ordinal    int32
	id         int32 // a CUdevice
	capability capability
	driver     version
	info       driver.Info
}

// usable says why the embedded PTX cannot run on the device, if it cannot.
func (h hardware) usable() error {
	if h.driver < oldestDriver {
		return errs.Newf(errs.ErrUnavailable,
			"cuda: the driver supports CUDA %v, and the kernels need CUDA %v or later: update the driver", h.driver, oldestDriver)
	}
	if h.capability < oldestCapability {
		return errs.Newf(errs.ErrUnavailable,
			"cuda: %s has compute capability %v, and the kernels need %v or later", h.info.Model, h.capability, oldestCapability)
	}
	return nil
}

func describe(index int) (hardware, error) {
	in, err := loadDriver()
	if err != nil {
		return hardware{}, err
	}
	if index < 0 || index >= int(in.devices) {
		return hardware{}, errs.Newf(errs.ErrUnavailable, "cuda: no device %d among %d", index, in.devices)
	}
	h := hardware{ordinal: int32(index), driver: in.version}
	if err := call(&cuDeviceGet, uintptr(unsafe.Pointer(&h.id)), uintptr(index)); err != nil {
		return hardware{}, err
	}
	var name [256]byte
	var memory int64
	err = cmp.Or(
		call(&cuDeviceGetName, uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(h.id)),
		call(&cuDeviceTotalMem, uintptr(unsafe.Pointer(&memory)), uintptr(h.id)))
	attribute := func(which uintptr) int {
		var v int32
		err = cmp.Or(err, call(&cuDeviceGetAttribute, uintptr(unsafe.Pointer(&v)), which, uintptr(h.id)))
		return int(v)
	}
	h.capability = capability(10*attribute(deviceCapabilityMajor) + attribute(deviceCapabilityMinor))
	h.info = driver.Info{
		Model:         dynlib.Text(name[:]),
		Driver:        driverName(in.version),
		Kind:          driver.GPU,
		Features:      h.capability.features(),
		Memory:        memory,
		MaxAllocation: memory,
		ComputeUnits:  attribute(deviceMultiprocessorCount),
		MaxGroupSize:  attribute(deviceMaxThreadsPerBlock),
		SharedMemory:  attribute(deviceMaxSharedOptIn),

		UnitItems:        attribute(deviceThreadsPerSM),
		UnitSharedMemory: attribute(deviceSharedPerSM),
		Watchdog:         attribute(deviceKernelExecTimeout) != 0,
	}
	return h, err
}

// driverName adds the driver's own release where the system shows it. The API gives only CUDA's.
func driverName(v version) string {
	name := "CUDA " + v.String()
	if release, err := os.ReadFile("/sys/module/nvidia/version"); err == nil {
		name += ", driver " + strings.TrimSpace(string(release))
	}
	return name
}
