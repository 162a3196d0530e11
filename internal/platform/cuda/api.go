package cuda

import (
	"errors"
	"runtime"

	"github.com/tenon/tenon/internal/platform/dynlib"
)

// The driver functions in use. The names are those that cuda.h maps each to in CUDA 12.0.
var (
	cuCtxGetCurrent           = dynlib.Proc{Name: "cuCtxGetCurrent"}
	cuCtxPopCurrent           = dynlib.Proc{Name: "cuCtxPopCurrent_v2"}
	cuCtxPushCurrent          = dynlib.Proc{Name: "cuCtxPushCurrent_v2"}
	cuCtxSetCurrent           = dynlib.Proc{Name: "cuCtxSetCurrent"}
	cuDeviceGet               = dynlib.Proc{Name: "cuDeviceGet"}
	cuDeviceGetAttribute      = dynlib.Proc{Name: "cuDeviceGetAttribute"}
	cuDeviceGetCount          = dynlib.Proc{Name: "cuDeviceGetCount"}
	cuDeviceGetName           = dynlib.Proc{Name: "cuDeviceGetName"}
	cuDevicePrimaryCtxRelease = dynlib.Proc{Name: "cuDevicePrimaryCtxRelease_v2"}
	cuDevicePrimaryCtxRetain  = dynlib.Proc{Name: "cuDevicePrimaryCtxRetain"}
	cuDeviceTotalMem          = dynlib.Proc{Name: "cuDeviceTotalMem_v2"}
	cuDriverGetVersion        = dynlib.Proc{Name: "cuDriverGetVersion"}
	cuEventCreate             = dynlib.Proc{Name: "cuEventCreate"}
	cuEventDestroy            = dynlib.Proc{Name: "cuEventDestroy_v2"}
	cuEventElapsedTime        = dynlib.Proc{Name: "cuEventElapsedTime"}
	cuEventQuery              = dynlib.Proc{Name: "cuEventQuery"}
	cuEventRecord             = dynlib.Proc{Name: "cuEventRecord"}
	cuEventSynchronize        = dynlib.Proc{Name: "cuEventSynchronize"}
	cuFuncGetAttribute        = dynlib.Proc{Name: "cuFuncGetAttribute"}
	cuFuncSetAttribute        = dynlib.Proc{Name: "cuFuncSetAttribute"}
	cuGetErrorName            = dynlib.Proc{Name: "cuGetErrorName"}
	cuGetErrorString          = dynlib.Proc{Name: "cuGetErrorString"}
	cuGraphAddChildGraphNode  = dynlib.Proc{Name: "cuGraphAddChildGraphNode"}
	cuGraphAddKernelNode      = dynlib.Proc{Name: "cuGraphAddKernelNode_v2"}
	cuGraphCreate             = dynlib.Proc{Name: "cuGraphCreate"}
	cuGraphDestroy            = dynlib.Proc{Name: "cuGraphDestroy"}
	cuGraphExecDestroy        = dynlib.Proc{Name: "cuGraphExecDestroy"}
	cuGraphInstantiate        = dynlib.Proc{Name: "cuGraphInstantiateWithFlags"}
	cuGraphLaunch             = dynlib.Proc{Name: "cuGraphLaunch"}
	cuInit                    = dynlib.Proc{Name: "cuInit"}
	cuLaunchKernel            = dynlib.Proc{Name: "cuLaunchKernel"}
	cuLinkAddData             = dynlib.Proc{Name: "cuLinkAddData_v2"}
	cuLinkComplete            = dynlib.Proc{Name: "cuLinkComplete"}
	cuLinkCreate              = dynlib.Proc{Name: "cuLinkCreate_v2"}
	cuLinkDestroy             = dynlib.Proc{Name: "cuLinkDestroy"}
	cuMemAlloc                = dynlib.Proc{Name: "cuMemAlloc_v2"}
	cuMemFree                 = dynlib.Proc{Name: "cuMemFree_v2"}
	cuMemFreeHost             = dynlib.Proc{Name: "cuMemFreeHost"}
	cuMemGetAddressRange      = dynlib.Proc{Name: "cuMemGetAddressRange_v2"}
	cuMemHostAlloc            = dynlib.Proc{Name: "cuMemHostAlloc"}
	cuMemHostRegister         = dynlib.Proc{Name: "cuMemHostRegister_v2"}
	cuMemHostUnregister       = dynlib.Proc{Name: "cuMemHostUnregister"}
	cuMemcpyDtoDAsync         = dynlib.Proc{Name: "cuMemcpyDtoDAsync_v2"}
	cuMemcpyDtoHAsync         = dynlib.Proc{Name: "cuMemcpyDtoHAsync_v2"}
	cuMemcpyHtoDAsync         = dynlib.Proc{Name: "cuMemcpyHtoDAsync_v2"}
	cuMemcpyPeerAsync         = dynlib.Proc{Name: "cuMemcpyPeerAsync"}
	cuModuleGetFunction       = dynlib.Proc{Name: "cuModuleGetFunction"}
	cuModuleLoadData          = dynlib.Proc{Name: "cuModuleLoadData"}
	cuModuleLoadDataEx        = dynlib.Proc{Name: "cuModuleLoadDataEx"}
	cuModuleUnload            = dynlib.Proc{Name: "cuModuleUnload"}
	cuPointerGetAttributes    = dynlib.Proc{Name: "cuPointerGetAttributes"}
	cuStreamBeginCapture      = dynlib.Proc{Name: "cuStreamBeginCapture_v2"}
	cuStreamCreate            = dynlib.Proc{Name: "cuStreamCreate"}
	cuStreamDestroy           = dynlib.Proc{Name: "cuStreamDestroy_v2"}
	cuStreamEndCapture        = dynlib.Proc{Name: "cuStreamEndCapture"}
	cuStreamGetCtx            = dynlib.Proc{Name: "cuStreamGetCtx"}
	cuStreamSynchronize       = dynlib.Proc{Name: "cuStreamSynchronize"}
	cuStreamWaitEvent         = dynlib.Proc{Name: "cuStreamWaitEvent"}
)

// Only kernels for Hopper use these, which every CUDA 12 driver has.
var (
	cuGraphKernelNodeSetAttribute = dynlib.Proc{Name: "cuGraphKernelNodeSetAttribute"}
	cuLaunchKernelEx              = dynlib.Proc{Name: "cuLaunchKernelEx"}
	cuOccupancyMaxActiveClusters  = dynlib.Proc{Name: "cuOccupancyMaxActiveClusters"}
	cuTensorMapEncodeIm2col       = dynlib.Proc{Name: "cuTensorMapEncodeIm2col"}
	cuTensorMapEncodeTiled        = dynlib.Proc{Name: "cuTensorMapEncodeTiled"}
	hasHopperAPI                  bool
)

// Edges that are not full dependencies came with CUDA 12.3.
var (
	cuGraphAddDependencies = dynlib.Proc{Name: "cuGraphAddDependencies_v2"}
	hasEdgeData            bool
)

// Constants of cuda.h.
const (
	deviceMaxThreadsPerBlock  = 1
	deviceMultiprocessorCount = 16
	deviceKernelExecTimeout   = 17
	deviceThreadsPerSM        = 39
	deviceCapabilityMajor     = 75
	deviceCapabilityMinor     = 76
	deviceSharedPerSM         = 81
	deviceMaxSharedOptIn      = 97

	functionMaxThreadsPerBlock = 0
	functionMaxDynamicShared   = 8

	pointerContext       = 1
	pointerMemoryType    = 2
	pointerDeviceOrdinal = 9
	pointerRangeStart    = 11
	pointerRangeSize     = 12
	memoryTypeDevice     = 2

	jitInfoLog      = 3
	jitInfoLogSize  = 4
	jitVerbose      = 12
	jitErrorLog     = 5
	jitErrorLogSize = 6
	jitInputPTX     = 1

	launchClusterDimension = 4
	launchDependent        = 6

	mapNoInterleave = 0
	mapPromoteTo256 = 3
	mapFillZeros    = 0

	captureRelaxed         = 2
	portProgrammatic       = 1
	dependencyProgrammatic = 1

	hostAllocPortable    = 1
	hostRegisterPortable = 1
	streamNonBlocking    = 1
	streamPerThread      = 2 // the last of the CUstreams that stand for one of the current context
)

func openLibrary() (*dynlib.Library, error) {
	switch runtime.GOOS {
	case "windows":
		return dynlib.Open("nvcuda.dll")
	case "darwin":
		return nil, errors.New("CUDA does not run on macOS")
	}
	// Not libcuda.so, which is often the toolkit's stub for linking.
	return dynlib.Open("libcuda.so.1")
}

// bindQueries binds what describes devices and errors. Drivers too old to run Tenon have these too.
func bindQueries(library *dynlib.Library) error {
	return library.Bind(&cuGetErrorName, &cuGetErrorString, &cuInit, &cuDriverGetVersion,
		&cuDeviceGet, &cuDeviceGetAttribute, &cuDeviceGetCount, &cuDeviceGetName, &cuDeviceTotalMem)
}

func bindRest(library *dynlib.Library, v version) error {
	hasEdgeData = v >= 12030 && library.Bind(&cuGraphAddDependencies) == nil
	hasHopperAPI = library.Bind(&cuGraphKernelNodeSetAttribute, &cuLaunchKernelEx, &cuOccupancyMaxActiveClusters,
		&cuTensorMapEncodeIm2col, &cuTensorMapEncodeTiled) == nil
	return library.Bind(
		&cuCtxGetCurrent, &cuCtxPopCurrent, &cuCtxPushCurrent, &cuCtxSetCurrent, &cuDevicePrimaryCtxRelease,
		&cuDevicePrimaryCtxRetain, &cuEventCreate, &cuEventDestroy, &cuEventElapsedTime, &cuEventQuery,
		&cuEventRecord, &cuEventSynchronize, &cuFuncGetAttribute, &cuFuncSetAttribute, &cuLaunchKernel,
		&cuLinkAddData, &cuLinkComplete, &cuLinkCreate, &cuLinkDestroy, &cuMemAlloc, &cuMemFree,
		&cuMemFreeHost, &cuMemGetAddressRange, &cuMemHostAlloc, &cuMemHostRegister, &cuMemHostUnregister, &cuMemcpyDtoDAsync, &cuMemcpyDtoHAsync, &cuMemcpyHtoDAsync,
		&cuMemcpyPeerAsync, &cuModuleGetFunction, &cuModuleLoadData, &cuModuleLoadDataEx, &cuModuleUnload,
		&cuPointerGetAttributes, &cuStreamCreate, &cuStreamDestroy, &cuStreamGetCtx, &cuStreamSynchronize, &cuStreamWaitEvent,
		&cuGraphAddChildGraphNode, &cuGraphAddKernelNode, &cuGraphCreate, &cuGraphDestroy, &cuGraphExecDestroy,
		&cuGraphInstantiate, &cuGraphLaunch, &cuStreamBeginCapture, &cuStreamEndCapture,
	)
}

// call calls a function that needs no context. Pointers are passed as for [dynlib.Proc.Call].
//
//go:uintptrescapes
func call(p *dynlib.Proc, args ...uintptr) error {
	return check(p, result(p.Call(args...)))
}
