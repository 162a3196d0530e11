// Package opencl implements the device/driver interfaces on OpenCL 1.2, through the system's ICD loader.
package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Platform offers the devices of every installed OpenCL platform: GPUs, then accelerators, then CPUs.
type Platform struct {
	Limits Limits
}

// Limits make a device act as a lesser one, for tests. A zero field changes nothing.
type Limits struct {
	MaxGroupSize  int
	MaxAllocation int64
	Without       []string // features to hide
	NoCompiler    bool
}

// Count implements [driver.Platform].
func (Platform) Count() (int, error) {
	all, err := installedDevices()
	return len(all), err
}

// Describe implements [driver.Platform].
func (p Platform) Describe(index int) (driver.Info, error) {
	h, err := p.hardware(index)
	return h.info, err
}

// Open implements [driver.Platform]. The result is a [*Device] with a context of its own.
func (p Platform) Open(index int) (driver.Device, error) {
	h, err := p.hardware(index)
	if err != nil {
		return nil, err
	}
	return open(h)
}

func (p Platform) hardware(index int) (hardware, error) {
	all, err := installedDevices()
	if err != nil {
		return hardware{}, err
	}
	if index < 0 || index >= len(all) {
		return hardware{}, errs.Newf(errs.ErrUnavailable, "opencl: no device %d among %d", index, len(all))
	}
	return all[index].limited(p.Limits), nil
}

// hardware is what is known of a device before it is opened.
type hardware struct {
	id, platform    uintptr
	info            driver.Info
	version         string // CL_DEVICE_VERSION
	platformVersion string
	littleEndian    bool
	hasLong         bool
	hasCompiler     bool
}

func (h hardware) limited(l Limits) hardware {
	if l.MaxGroupSize > 0 {
		h.info.MaxGroupSize = min(h.info.MaxGroupSize, l.MaxGroupSize)
	}
	if l.MaxAllocation > 0 {
		h.info.MaxAllocation = min(h.info.MaxAllocation, l.MaxAllocation)
	}
	h.info.Features = slices.DeleteFunc(slices.Clone(h.info.Features), func(feature string) bool {
		return slices.Contains(l.Without, feature)
	})
	h.hasCompiler = h.hasCompiler && !l.NoCompiler
	return h
}

func (h hardware) isPoCL() bool { return strings.Contains(h.platformVersion, "PoCL") }

// usable says why Tenon cannot run on the device, if it cannot.
func (h hardware) usable() error {
	var major, minor int
	if _, err := fmt.Sscanf(h.version, "OpenCL %d.%d", &major, &minor); err != nil || major == 1 && minor < 2 {
		return errs.Newf(errs.ErrUnavailable, "opencl: %s offers %q, and OpenCL 1.2 is needed", h.info.Model, h.version)
	}
	if !h.littleEndian {
		return errs.Newf(errs.ErrUnavailable, "opencl: %s is big-endian", h.info.Model)
	}
	if !h.hasLong {
		return errs.Newf(errs.ErrUnavailable, "opencl: %s has the embedded profile without 64-bit integers, which the kernels need", h.info.Model)
	}
	return nil
}

var installedDevices = sync.OnceValues(func() ([]hardware, error) {
	if err := loadAPI(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	platforms, err := platformIDs()
	if err != nil {
		return nil, errs.Newf(errs.ErrUnavailable, "%w", err)
	}
	var all []hardware
	var faults []error // one broken platform must not hide the others
	for _, platform := range platforms {
		ids, err := deviceIDs(platform)
		faults = append(faults, err)
		for _, id := range ids {
			h, err := describe(id)
			if faults = append(faults, err); err == nil {
				all = append(all, h)
			}
		}
	}
	if len(all) == 0 {
		reason := cmp.Or(errors.Join(faults...), errors.New("no installed OpenCL platform has a device"))
		return nil, errs.Newf(errs.ErrUnavailable, "%w", reason)
	}
	sortByKind(all)
	return all, nil
})

func sortByKind(all []hardware) {
	order := []driver.Kind{driver.GPU, driver.Accelerator, driver.CPU}
	slices.SortStableFunc(all, func(a, b hardware) int {
		return slices.Index(order, a.info.Kind) - slices.Index(order, b.info.Kind)
	})
}

func platformIDs() ([]uintptr, error) {
	var n uint32
	err := call(&clGetPlatformIDs, 0, 0, uintptr(unsafe.Pointer(&n)))
	if errors.Is(err, platformNotFound) || err == nil && n == 0 {
		return nil, errors.New("the OpenCL loader finds no platform: install the device's OpenCL driver (ICD)")
	} else if err != nil {
		return nil, err
	}
	ids := make([]uintptr, n)
	return ids, call(&clGetPlatformIDs, uintptr(n), uintptr(unsafe.Pointer(&ids[0])), 0)
}

func deviceIDs(platform uintptr) ([]uintptr, error) {
	var n uint32
	err := call(&clGetDeviceIDs, platform, deviceTypeAll, 0, 0, uintptr(unsafe.Pointer(&n)))
	if errors.Is(err, deviceNotFound) || err == nil && n == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ids := make([]uintptr, n)
	if err := call(&clGetDeviceIDs, platform, deviceTypeAll, uintptr(n), uintptr(unsafe.Pointer(&ids[0])), 0); err != nil {
		return nil, err
	}
	return ids, nil
}

// nvidiaQueries is the extension that has the properties whose names end in NV.
const nvidiaQueries = "cl_nv_device_attribute_query"

func describe(id uintptr) (hardware, error) {
	q := &query{proc: &clGetDeviceInfo, object: id}
	extensions := strings.Fields(q.text(deviceExtensions))
	h := hardware{
		id:           id,
		platform:     value[uintptr](q, devicePlatform),
		version:      q.text(deviceVersion),
		littleEndian: value[uint32](q, deviceEndianLittle) != 0,
		hasLong:      hasLong(q.text(deviceProfile), extensions),
		hasCompiler:  value[uint32](q, deviceCompilerAvailable) != 0,
		info: driver.Info{
			Model:         q.text(deviceName),
			Kind:          kindOf(value[uint64](q, deviceType)),
			Features:      features(q, extensions),
			Memory:        int64(value[uint64](q, deviceGlobalMemSize)),
			MaxAllocation: int64(value[uint64](q, deviceMaxMemAllocSize)),
			ComputeUnits:  int(value[uint32](q, deviceMaxComputeUnits)),
			MaxGroupSize:  int(value[uintptr](q, deviceMaxWorkGroupSize)),
			SharedMemory:  int(value[uint64](q, deviceLocalMemSize)),
			Watchdog:      slices.Contains(extensions, nvidiaQueries) && value[uint32](q, deviceKernelTimeoutNV) != 0,
		},
	}
	// Kernels lay their groups along the first axis, whose own limit can be the lower one.
	if perAxis := list[uintptr](q, deviceMaxWorkItemSizes); len(perAxis) > 0 {
		h.info.MaxGroupSize = min(h.info.MaxGroupSize, int(perAxis[0]))
	}
	platform := &query{proc: &clGetPlatformInfo, object: h.platform, err: q.err}
	h.info.Driver = platform.text(platformName) + " " + q.text(driverVersion)
	h.platformVersion = platform.text(platformVersion)
	return h, cmp.Or(q.err, platform.err)
}

func kindOf(typeBits uint64) driver.Kind {
	switch {
	case typeBits&deviceTypeCPU != 0: // first, because simulators claim every type
		return driver.CPU
	case typeBits&deviceTypeGPU != 0:
		return driver.GPU
	}
	return driver.Accelerator
}

// hasLong reports whether the device has 64-bit integers, which the embedded profile makes optional.
func hasLong(profile string, extensions []string) bool {
	return profile != "EMBEDDED_PROFILE" || slices.Contains(extensions, "cles_khr_int64")
}

func features(q *query, extensions []string) []string {
	single := value[uint64](q, deviceSingleFPConfig)
	var names []string
	add := func(name string, present bool) {
		if present {
			names = append(names, name)
		}
	}
	add("fp16", slices.Contains(extensions, "cl_khr_fp16"))
	add("fp64", slices.Contains(extensions, "cl_khr_fp64"))
	add("subnormals", single&fpDenorm != 0)
	add("rounded_divide_sqrt", single&fpCorrectlyRoundedDivideSqrt != 0)
	// NVIDIA's compiler takes inline PTX, whose bfloat16 instructions start with this generation.
	add("sm_80", slices.Contains(extensions, nvidiaQueries) && value[uint32](q, deviceCapabilityMajorNV) >= 8)
	return names
}
