package opencl

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// The OpenCL 1.2 functions in use.
var (
	clBuildProgram               = dynlib.Proc{Name: "clBuildProgram"}
	clCreateBuffer               = dynlib.Proc{Name: "clCreateBuffer"}
	clCreateCommandQueue         = dynlib.Proc{Name: "clCreateCommandQueue"}
	clCreateContext              = dynlib.Proc{Name: "clCreateContext"}
	clCreateKernel               = dynlib.Proc{Name: "clCreateKernel"}
	clCreateProgramWithBinary    = dynlib.Proc{Name: "clCreateProgramWithBinary"}
	clCreateProgramWithSource    = dynlib.Proc{Name: "clCreateProgramWithSource"}
	clEnqueueBarrierWithWaitList = dynlib.Proc{Name: "clEnqueueBarrierWithWaitList"}
	clEnqueueCopyBuffer          = dynlib.Proc{Name: "clEnqueueCopyBuffer"}
	clEnqueueFillBuffer          = dynlib.Proc{Name: "clEnqueueFillBuffer"}
	clEnqueueMapBuffer           = dynlib.Proc{Name: "clEnqueueMapBuffer"}
	clEnqueueMarkerWithWaitList  = dynlib.Proc{Name: "clEnqueueMarkerWithWaitList"}
	clEnqueueNDRangeKernel       = dynlib.Proc{Name: "clEnqueueNDRangeKernel"}
	clEnqueueReadBuffer          = dynlib.Proc{Name: "clEnqueueReadBuffer"}
	clEnqueueUnmapMemObject      = dynlib.Proc{Name: "clEnqueueUnmapMemObject"}
	clEnqueueWriteBuffer         = dynlib.Proc{Name: "clEnqueueWriteBuffer"}
	clFinish                     = dynlib.Proc{Name: "clFinish"}
	clFlush                      = dynlib.Proc{Name: "clFlush"}
	clGetCommandQueueInfo        = dynlib.Proc{Name: "clGetCommandQueueInfo"}
	clGetContextInfo             = dynlib.Proc{Name: "clGetContextInfo"}
	clGetDeviceIDs               = dynlib.Proc{Name: "clGetDeviceIDs"}
	clGetDeviceInfo              = dynlib.Proc{Name: "clGetDeviceInfo"}
	clGetEventInfo               = dynlib.Proc{Name: "clGetEventInfo"}
	clGetEventProfilingInfo      = dynlib.Proc{Name: "clGetEventProfilingInfo"}
	clGetKernelInfo              = dynlib.Proc{Name: "clGetKernelInfo"}
	clGetKernelWorkGroupInfo     = dynlib.Proc{Name: "clGetKernelWorkGroupInfo"}
	clGetMemObjectInfo           = dynlib.Proc{Name: "clGetMemObjectInfo"}
	clGetPlatformIDs             = dynlib.Proc{Name: "clGetPlatformIDs"}
	clGetPlatformInfo            = dynlib.Proc{Name: "clGetPlatformInfo"}
	clGetProgramBuildInfo        = dynlib.Proc{Name: "clGetProgramBuildInfo"}
	clGetProgramInfo             = dynlib.Proc{Name: "clGetProgramInfo"}
	clReleaseCommandQueue        = dynlib.Proc{Name: "clReleaseCommandQueue"}
	clReleaseContext             = dynlib.Proc{Name: "clReleaseContext"}
	clReleaseDevice              = dynlib.Proc{Name: "clReleaseDevice"}
	clReleaseEvent               = dynlib.Proc{Name: "clReleaseEvent"}
	clReleaseKernel              = dynlib.Proc{Name: "clReleaseKernel"}
	clReleaseMemObject           = dynlib.Proc{Name: "clReleaseMemObject"}
	clReleaseProgram             = dynlib.Proc{Name: "clReleaseProgram"}
	clRetainCommandQueue         = dynlib.Proc{Name: "clRetainCommandQueue"}
	clRetainContext              = dynlib.Proc{Name: "clRetainContext"}
	clRetainDevice               = dynlib.Proc{Name: "clRetainDevice"}
	clRetainMemObject            = dynlib.Proc{Name: "clRetainMemObject"}
	clSetKernelArg               = dynlib.Proc{Name: "clSetKernelArg"}
	clWaitForEvents              = dynlib.Proc{Name: "clWaitForEvents"}
)

// Constants of CL/cl.h.
const (
	platformName    = 0x0902
	platformVersion = 0x0901

	deviceTypeCPU = 1 << 1
	deviceTypeGPU = 1 << 2
	deviceTypeAll = 0xFFFFFFFF

	deviceType              = 0x1000
	deviceMaxComputeUnits   = 0x1002
	deviceMaxWorkGroupSize  = 0x1004
	deviceMaxWorkItemSizes  = 0x1005
	deviceMaxMemAllocSize   = 0x1010
	deviceSingleFPConfig    = 0x101B
	deviceGlobalMemSize     = 0x101F
	deviceLocalMemSize      = 0x1023
	deviceEndianLittle      = 0x1026
	deviceCompilerAvailable = 0x1028
	deviceName              = 0x102B
	driverVersion           = 0x102D
	deviceProfile           = 0x102E
	deviceVersion           = 0x102F
	deviceExtensions        = 0x1030
	deviceCapabilityMajorNV = 0x4000
	deviceKernelTimeoutNV   = 0x4005
	devicePlatform          = 0x1031

	fpDenorm                     = 1 << 0
	fpCorrectlyRoundedDivideSqrt = 1 << 7

	contextDevices  = 0x1081
	contextPlatform = 0x1084

	queueOutOfOrder = 1 << 0
	queueProfiling  = 1 << 1
	queueContext    = 0x1090
	queueDevice     = 0x1091
	queueProperties = 0x1093

	memReadWrite    = 1 << 0
	memAllocHostPtr = 1 << 4
	mapReadWrite    = 1<<0 | 1<<1

	memObjectBuffer = 0x10F0
	memType         = 0x1100
	memSize         = 0x1102
	memHostPointer  = 0x1103
	memContext      = 0x1106
	memParent       = 0x1107 // CL_MEM_ASSOCIATED_MEMOBJECT
	memOffset       = 0x1108

	programBinarySizes = 0x1165
	programBinaries    = 0x1166
	programBuildLog    = 0x1183

	kernelNumArgs       = 0x1191
	kernelWorkGroupSize = 0x11B0

	eventStatus  = 0x11D3
	profilingEnd = 0x1283

	blocking    = 1
	nonBlocking = 0
)

func libraryNames() []string {
	switch runtime.GOOS {
	case "windows":
		return []string{"OpenCL.dll"}
	case "darwin":
		return []string{"/System/Library/Frameworks/OpenCL.framework/OpenCL"}
	}
	return []string{"libOpenCL.so.1", "libOpenCL.so"}
}

// loadAPI loads the ICD loader, once.
var loadAPI = sync.OnceValue(func() error {
	defer dynlib.KeepSignals()()
	library, err := dynlib.Open(libraryNames()...)
	if err != nil {
		return errs.Newf(errs.ErrUnavailable, "no OpenCL loader: %w", err)
	}
	return library.Bind(
		&clBuildProgram, &clCreateBuffer, &clCreateCommandQueue, &clCreateContext, &clCreateKernel,
		&clCreateProgramWithBinary, &clCreateProgramWithSource, &clEnqueueBarrierWithWaitList,
		&clEnqueueCopyBuffer, &clEnqueueFillBuffer, &clEnqueueMapBuffer, &clEnqueueMarkerWithWaitList,
		&clEnqueueNDRangeKernel, &clEnqueueReadBuffer, &clEnqueueUnmapMemObject, &clEnqueueWriteBuffer,
		&clFinish, &clFlush, &clGetCommandQueueInfo, &clGetContextInfo, &clGetDeviceIDs, &clGetDeviceInfo,
		&clGetEventInfo, &clGetEventProfilingInfo, &clGetKernelInfo, &clGetKernelWorkGroupInfo,
		&clGetMemObjectInfo, &clGetPlatformIDs, &clGetPlatformInfo, &clGetProgramBuildInfo,
		&clGetProgramInfo, &clReleaseCommandQueue, &clReleaseContext, &clReleaseDevice, &clReleaseEvent,
		&clReleaseKernel, &clReleaseMemObject, &clReleaseProgram, &clRetainCommandQueue, &clRetainContext,
		&clRetainDevice, &clRetainMemObject, &clSetKernelArg, &clWaitForEvents,
	)
})

// call calls a function that returns a status. Pointers are passed as for [dynlib.Proc.Call].
//
//go:uintptrescapes
func call(p *dynlib.Proc, args ...uintptr) error {
	return check(p, status(p.Call(args...)))
}

// A frame holds what the driver reads and writes during a call, on the heap.
type frame struct {
	args   [9]uintptr
	result int32
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// callPooled is call for arguments that do not point to a stack. It allocates nothing.
func callPooled(p *dynlib.Proc, args ...uintptr) error {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	return call(p, append(f.args[:0], args...)...)
}

// create calls a function that returns an object, and gives it its last argument: where to put the status.
//
//go:uintptrescapes
func create(p *dynlib.Proc, args ...uintptr) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	result := new(status)
	pinner.Pin(result)
	object := p.Call(append(args, uintptr(unsafe.Pointer(result)))...)
	return object, check(p, *result)
}

// A query reads the properties of an object through one of the clGet…Info functions.
// It keeps its first error, after which every property reads as zero.
type query struct {
	proc   *dynlib.Proc
	object uintptr
	device uintptr // for the functions that take one after the object
	err    error
}

// read fills a buffer with a property, and returns the property's size.
func (q *query) read(property uintptr, into unsafe.Pointer, size uintptr) (actual uintptr) {
	switch {
	case q.err != nil:
	case q.device != 0:
		q.err = call(q.proc, q.object, q.device, property, size, uintptr(into), uintptr(unsafe.Pointer(&actual)))
	default:
		q.err = call(q.proc, q.object, property, size, uintptr(into), uintptr(unsafe.Pointer(&actual)))
	}
	return actual
}

func value[T int32 | uint32 | uint64 | uintptr](q *query, property uintptr) (v T) {
	q.read(property, unsafe.Pointer(&v), unsafe.Sizeof(v))
	return v
}

func list[T byte | uintptr](q *query, property uintptr) []T {
	size := q.read(property, nil, 0)
	if q.err != nil || size == 0 {
		return nil
	}
	items := make([]T, size/unsafe.Sizeof(T(0)))
	q.read(property, unsafe.Pointer(&items[0]), size)
	return items
}

func (q *query) text(property uintptr) string {
	return dynlib.Text(list[byte](q, property))
}
