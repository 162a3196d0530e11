// Package sycl implements the device/driver interfaces on SYCL, through oneAPI's C interface, libDPCTLSyclInterface.
package sycl

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Platform offers the runtime's devices: GPUs, accelerators and CPUs, and then those that cannot run the kernels.
type Platform struct{}

// Count implements [driver.Platform].
func (Platform) Count() (int, error) {
	all, err := installedDevices()
	return len(all), err
}

// Describe implements [driver.Platform].
func (Platform) Describe(index int) (driver.Info, error) {
	h, err := find(index)
	return h.info, err
}

// Open implements [driver.Platform]. The result is a [*Device] in its platform's default context.
func (Platform) Open(index int) (driver.Device, error) {
	h, err := find(index)
	if err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	context, err := create(getCachedContext, h.id)
	if err != nil {
		return nil, err
	}
	h.id = deviceCopy.Call(h.id)
	d, err := newDevice(h, context)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func find(index int) (hardware, error) {
	all, err := installedDevices()
	if err != nil {
		return hardware{}, err
	}
	if index < 0 || index >= len(all) {
		return hardware{}, errs.Newf(errs.ErrUnavailable, "sycl: no device %d among %d", index, len(all))
	}
	return all[index], all[index].usable()
}

// hardware is what is known of a device before it is opened.
type hardware struct {
	id      uintptr
	info    driver.Info
	backend uint32
	hasUSM  bool
}

var backendNames = map[uint32]string{backendCUDA: "CUDA", backendLevelZero: "Level Zero", backendOpenCL: "OpenCL", backendHIP: "HIP"}

// usable says why Tenon cannot run on the device, if it cannot.
func (h hardware) usable() error {
	switch {
	case h.backend != backendOpenCL:
		return errs.Newf(errs.ErrUnavailable, "%s is on SYCL's %s backend, which cannot build Tenon's kernels from OpenCL C",
			h.info.Model, cmp.Or(backendNames[h.backend], "unknown"))
	case !h.hasUSM:
		return errs.Newf(errs.ErrUnavailable, "%s has no unified shared memory", h.info.Model)
	}
	return nil
}

var installedDevices = sync.OnceValues(func() ([]hardware, error) {
	if err := load(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	list := getDevices.Call(allBackends | allTypes)
	defer devicesDelete.Call(list)
	var all []hardware
	for i := range devicesSize.Call(list) {
		all = append(all, describe(devicesAt.Call(list, i)))
	}
	if len(all) == 0 {
		return nil, errs.Newf(errs.ErrUnavailable,
			"the SYCL runtime finds no device; for pip's intel-opencl-rt, set OCL_ICD_VENDORS to a folder whose .icd file holds the path of libintelocl.so")
	}
	sortByPreference(all)
	return all, nil
})

func sortByPreference(all []hardware) {
	order := []driver.Kind{driver.GPU, driver.Accelerator, driver.CPU}
	place := func(h hardware) int {
		if h.usable() != nil {
			return len(order)
		}
		return slices.Index(order, h.info.Kind)
	}
	slices.SortStableFunc(all, func(a, b hardware) int { return place(a) - place(b) })
}

func describe(id uintptr) hardware {
	h := hardware{id: id, backend: uint32(deviceBackend.Call(id)), hasUSM: holds(deviceHasAspect, id, aspectDeviceUSM)}
	h.info = driver.Info{
		Model:         strings.TrimSpace(text(deviceName, id)),
		Driver:        "SYCL on " + backendNames[h.backend] + " " + text(deviceDriverVersion, id),
		Kind:          cmp.Or(map[uint32]driver.Kind{typeCPU: driver.CPU, typeGPU: driver.GPU}[uint32(deviceType.Call(id))], driver.Accelerator),
		Memory:        int64(deviceMemory.Call(id)),
		MaxAllocation: int64(deviceMaxAllocation.Call(id)),
		ComputeUnits:  int(uint32(deviceComputeUnits.Call(id))),
		MaxGroupSize:  int(deviceMaxGroupSize.Call(id)),
		SharedMemory:  int(deviceLocalMemory.Call(id)),
	}
	if holds(deviceHasAspect, id, aspectFP16) {
		h.info.Features = append(h.info.Features, "fp16")
	}
	if holds(deviceHasAspect, id, aspectFP64) {
		h.info.Features = append(h.info.Features, "fp64")
	}
	return h
}
