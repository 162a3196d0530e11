package sycl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

var (
	procs []*dynlib.Proc

	stringDelete     = declare("CString_Delete")
	getDevices       = declare("DeviceMgr_GetDevices")
	getCachedContext = declare("DeviceMgr_GetCachedContext")
	devicesSize      = declare("DeviceVector_Size")
	devicesAt        = declare("DeviceVector_GetAt")
	devicesDelete    = declare("DeviceVector_Delete")

	deviceCopy          = declare("Device_Copy")
	deviceDelete        = declare("Device_Delete")
	deviceAreEq         = declare("Device_AreEq")
	deviceName          = declare("Device_GetName")
	deviceDriverVersion = declare("Device_GetDriverVersion")
	deviceBackend       = declare("Device_GetBackend")
	deviceType          = declare("Device_GetDeviceType")
	deviceHasAspect     = declare("Device_HasAspect")
	deviceMemory        = declare("Device_GetGlobalMemSize")
	deviceMaxAllocation = declare("Device_GetMaxMemAllocSize")
	deviceComputeUnits  = declare("Device_GetMaxComputeUnits")
	deviceMaxGroupSize  = declare("Device_GetMaxWorkGroupSize")
	deviceLocalMemory   = declare("Device_GetLocalMemSize")
	contextAreEq        = declare("Context_AreEq")
	contextDelete       = declare("Context_Delete")

	queueCreate    = declare("Queue_Create")
	queueCopy      = declare("Queue_Copy")
	queueDelete    = declare("Queue_Delete")
	queueContext   = declare("Queue_GetContext")
	queueDevice    = declare("Queue_GetDevice")
	queueIsInOrder = declare("Queue_IsInOrder")
	queueMemcpy    = declare("Queue_Memcpy")
	queueSubmit    = declare("Queue_SubmitNDRange")
	queueBarrier   = declare("Queue_SubmitBarrierForEvents")
	eventWait      = declare("Event_WaitAndThrow")
	eventStatus    = declare("Event_GetCommandExecutionStatus")
	eventEnd       = declare("Event_GetProfilingInfoEnd")
	eventDelete    = declare("Event_Delete")

	allocDevice   = declare("aligned_alloc_device")
	allocHost     = declare("aligned_alloc_host")
	free          = declare("free_with_context")
	pointerType   = declare("USM_GetPointerType")
	pointerDevice = declare("USM_GetPointerDevice")

	bundleCreate    = declare("KernelBundle_CreateFromOCLSource")
	bundleKernel    = declare("KernelBundle_GetKernel")
	bundleDelete    = declare("KernelBundle_Delete")
	kernelArgs      = declare("Kernel_GetNumArgs")
	kernelGroupSize = declare("Kernel_GetWorkGroupSize")
	kernelDelete    = declare("Kernel_Delete")
	rawArgCreate    = declare("RawKernelArg_Create")
	rawArgDelete    = declare("RawKernelArg_Delete")
)

func declare(name string) *dynlib.Proc {
	p := &dynlib.Proc{Name: "DPCTL" + name}
	procs = append(procs, p)
	return p
}

// These are from dpctl_sycl_enum_types.h.
const (
	backendCUDA, backendLevelZero, backendOpenCL, backendHIP = 1 << 16, 1 << 17, 1 << 18, 1 << 19
	allBackends                                              = 31 << 16

	typeCPU, typeGPU, allTypes = 1 << 2, 1 << 4, 63

	aspectFP16, aspectFP64, aspectProfiling, aspectDeviceUSM = 5, 6, 11, 12

	usmUnknown, usmDevice = 0, 1

	argPointer, argRaw = 10, 13

	withProfiling, inOrder = 1, 2

	statusUnknown, statusComplete = 0, 3
)

const libraryName = "libDPCTLSyclInterface.so"

var load = sync.OnceValue(func() error {
	names := []string{libraryName}
	if prefix := cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")); filepath.IsAbs(prefix) {
		installed, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "site-packages", "dpctl", libraryName))
		names = append(installed, names...)
	}
	if path := os.Getenv("TENON_SYCL"); path != "" {
		names = []string{path}
	}
	defer dynlib.KeepSignals()()
	library, err := dynlib.Open(names...)
	if err == nil {
		err = library.Bind(procs...)
	}
	if err != nil {
		return errs.Newf(errs.ErrUnavailable, "%w; activate a Python environment that has dpctl, or set TENON_SYCL to the library's path", err)
	}
	return nil
})

// made returns the object that a function has made. The interface keeps the reason for a failure to itself.
func made(p *dynlib.Proc, object uintptr) (uintptr, error) {
	if object == 0 {
		return 0, fmt.Errorf("sycl: %s failed; with DPCTL_VERBOSITY=error it prints why", p.Name)
	}
	return object, nil
}

// create calls a function that makes an object. Pointers are passed as for [dynlib.Proc.Call].
//
//go:uintptrescapes
func create(p *dynlib.Proc, args ...uintptr) (uintptr, error) { return made(p, p.Call(args...)) }

// holds calls a function that returns a bool.
func holds(p *dynlib.Proc, args ...uintptr) bool { return uint8(p.Call(args...)) != 0 }

func text(p *dynlib.Proc, object uintptr) string {
	s := p.Call(object)
	defer stringDelete.Call(s)
	return dynlib.TextAt(s)
}

// failure is the first error in queued work. The runtime does not say whose it was, so every later wait reports it.
var failure atomic.Pointer[error]

var failureHandler = sync.OnceValue(func() uintptr {
	return dynlib.Callback(func(code uintptr) uintptr {
		failure.CompareAndSwap(nil, new(errs.Newf(errs.ErrUnavailable, "sycl: queued work failed with code %d", int32(code))))
		return 0
	})
})
