package platformtest

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/device/opencl"
	"github.com/tenon/tenon/dispatch"
	cldriver "github.com/tenon/tenon/internal/platform/opencl"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

// lesser opens the first OpenCL device again, within limits.
func lesser(t *testing.T, limits cldriver.Limits) *device.Device {
	open(t, "opencl")
	d := check.Must(device.Adopt("opencl", check.Must(cldriver.Platform{Limits: limits}.Open(0))))
	t.Cleanup(func() { check.OK(t, d.Close()) })
	return d
}

func TestOpenCLWithSmallGroups(t *testing.T) {
	for _, limit := range []int{64, 1} {
		d := lesser(t, cldriver.Limits{MaxGroupSize: limit})
		if got := function(d, "scramble").MaxGroupSize(); got != limit {
			t.Errorf("a kernel allows groups of %d, want %d", got, limit)
		}
		want := sequence(1000, 1)
		flipped := check.Must(upload(d.Stream(), want).Flip(0))
		slices.Reverse(want)
		wantWords(t, flipped, want)
	}
}

func TestOpenCLWithoutFloat64FallsBack(t *testing.T) {
	d := lesser(t, cldriver.Limits{Without: []string{"fp64"}})
	const tiny = 0x1p-40
	x := check.Must(tensor.Vector([]float64{1 + tiny, 3}).To(d))
	report := check.Must(ops.Explain("Add", []*tensor.Tensor{x, x}, nil))
	if !report.Fallback || !strings.Contains(report.String(), "fp64") {
		t.Errorf("want a fallback for lack of fp64, got\n%v", report)
	}
	check.Fails(t, check.ErrOf(ops.Add(x, x, ops.Strict())), dispatch.ErrStrict, "fp64")
	// Moving float64 needs no such arithmetic.
	sum := check.Must(ops.Add(x, check.Must(ops.Copy(check.Must(x.Flip(0)), ops.Strict()))))
	if got := check.Must(tensor.Values[float64](sum)); sum.Device() != d || !slices.Equal(got, []float64{4 + tiny, 4 + tiny}) {
		t.Errorf("got %v on %v", got, sum.Device())
	}
}

func TestOpenCLAllocationLimit(t *testing.T) {
	const limit = 1_000_004 // between the pool's size classes
	d := lesser(t, cldriver.Limits{MaxAllocation: limit})
	wantWords(t, upload(d.Stream(), sequence(limit/4, 1)), sequence(limit/4, 1))
	check.Fails(t, check.ErrOf(tensor.ZerosOn(d, tensor.U8, limit+1)), device.ErrOutOfMemory, "1000004")
	// Staging memory is over the limit too.
}

func TestOpenCLWithNoCompilerRunsABlob(t *testing.T) {
	full, d := open(t, "opencl"), lesser(t, cldriver.Limits{NoCompiler: true})
	x := upload(d.Stream(), sequence(64, 1))
	check.Fails(t, scramble(d.Stream(), x, 1), errors.ErrUnsupported, "no compiler")
	function(full, "scramble")
	check.OK(t, opencl.ImportPrograms(d, check.Must(opencl.ExportPrograms(full))))
	check.OK(t, scramble(d.Stream(), x, 1))
	wantWords(t, x, scrambled(sequence(64, 1), 1))
}

func TestOpenCLOptionsAreInTheKey(t *testing.T) {
	d := open(t, "opencl")
	x := upload(d.Stream(), sequence(1, 1))
	for options, want := range map[string]uint32{"-DVALUE=3": 3, "-DVALUE=4": 4} {
		source := driver.Source{OpenCL: "kernel void set(global uint* p) { *p = VALUE; }", Options: options}
		f := check.Must(check.Must(d.Driver().(driver.Loader).Load(source)).Function("set"))
		check.OK(t, launcher(d).Launch(f, driver.Grid{}, []driver.Arg{pointerTo(x)}))
		wantWords(t, x, []uint32{want})
	}
}

// A new buffer often has the handle of one just freed, and must be bound all the same.
func TestOpenCLRebindsNewBuffers(t *testing.T) {
	d := lesser(t, cldriver.Limits{})
	for seed := range uint32(20) {
		words := sequence(64<<(seed%4), seed)
		x := upload(d.Stream(), words)
		check.OK(t, scramble(d.Stream(), x, 1))
		wantWords(t, x, scrambled(words, 1))
		x.Release()
		check.OK(t, d.Trim())
	}
}

// withTwoDevices runs test where PoCL offers two devices.
func withTwoDevices(t *testing.T, test func(first, second *device.Device)) {
	if info := open(t, "opencl").Info(); !strings.Contains(info.Driver, "Portable Computing Language") {
		t.Skipf("%s cannot be made to show two devices", info.Driver)
	}
	inOwnProcess(t, func() { test(open(t, "opencl:0"), open(t, "opencl:1")) }, "POCL_DEVICES=pthread basic")
}

func TestOpenCLCopyBetweenDevices(t *testing.T) {
	withTwoDevices(t, func(first, second *device.Device) { passAround(t, first, second) })
}

func TestOpenCLAdoptsASharedContext(t *testing.T) {
	withTwoDevices(t, func(first, second *device.Device) {
		f := foreignCode(t, "libOpenCL.so.1")
		ids := [2]uintptr{check.Must(opencl.DeviceID(first)), check.Must(opencl.DeviceID(second))}
		context := f.create("clCreateContext", 0, 2, uintptr(unsafe.Pointer(&ids)), 0, 0)
		queue := f.create("clCreateCommandQueue", context, ids[0], 0)
		check.Fails(t, check.ErrOf(opencl.Adopt(ids[1], context, queue)), tensor.ErrArgument, "another device")
		check.Fails(t, check.ErrOf(opencl.Adopt(ids[1], check.Must(opencl.Context(first)), 0)), tensor.ErrArgument, "does not include")

		a, b := check.Must(opencl.Adopt(ids[0], context, queue)), check.Must(opencl.Adopt(ids[1], context, 0))
		passAround(t, a, b)
		if stats := b.Stats(); stats.Uploaded+stats.Downloaded != 0 {
			t.Error("a copy within one context went through the host")
		}
		check.OK(t, check.ErrOf(opencl.ExportPrograms(b)))
		check.OK(t, errors.Join(a.Close(), b.Close()))
	})
}

func TestOpenCLAdoptsForeignHandles(t *testing.T) {
	const outOfOrder, copyHostPointer, contextReferences = 1, 1 << 5, 0x1080
	own := open(t, "opencl")
	f, id := foreignCode(t, "libOpenCL.so.1"), check.Must(opencl.DeviceID(own))
	context := f.create("clCreateContext", 0, 1, uintptr(unsafe.Pointer(&id)), 0, 0)
	queue := f.create("clCreateCommandQueue", context, id, 0)
	unordered := f.create("clCreateCommandQueue", context, id, outOfOrder)
	words := sequence(64, 1)
	mem := f.create("clCreateBuffer", context, copyHostPointer, 4*64, uintptr(unsafe.Pointer(&words[0])))

	check.Fails(t, check.ErrOf(opencl.Adopt(0, context, 0)), tensor.ErrArgument, "null")
	check.Fails(t, check.ErrOf(opencl.Adopt(id, context, unordered)), tensor.ErrArgument, "out of order")
	check.Fails(t, check.ErrOf(opencl.Adopt(id, check.Must(opencl.Context(own)), queue)), tensor.ErrArgument, "another context")
	check.Fails(t, check.ErrOf(opencl.WrapMemory(own, mem)), tensor.ErrArgument, "another context")
	check.Fails(t, check.ErrOf(opencl.WrapMemory(own, 0)), tensor.ErrArgument, "null")

	d := check.Must(opencl.Adopt(id, context, queue))
	buffer := check.Must(opencl.WrapMemory(d, mem))
	check.Fails(t, check.ErrOf(tensor.FromBuffer(buffer, tensor.U32, 65)), tensor.ErrArgument)
	x := check.Must(tensor.FromBuffer(buffer, tensor.U32, 64))
	if check.Must(opencl.Context(d)) != context || check.Must(opencl.Queue(d.Stream())) != queue || check.Must(opencl.Mem(buffer)) != mem {
		t.Error("the handles given out are not those that were adopted")
	}
	f.call("clReleaseCommandQueue", unordered)
	f.call("clReleaseCommandQueue", queue)
	f.call("clReleaseMemObject", mem)
	check.OK(t, scramble(d.Stream(), x, 2))
	wantWords(t, x, scrambled(words, 2))

	event, pinned := check.Must(d.Stream().Record()), check.Must(d.AllocPinned(64))
	check.OK(t, d.Close())
	check.Fails(t, event.Sync(), device.ErrClosed)
	pinned.Bytes()[0] = 1
	check.Fails(t, check.ErrOf(tensor.Values[uint32](x)), device.ErrClosed)
	check.Fails(t, check.ErrOf(opencl.Context(d)), device.ErrClosed)
	var references uint32
	f.call("clGetContextInfo", context, contextReferences, 4, uintptr(unsafe.Pointer(&references)), 0)
	if references != 1 {
		t.Errorf("after Close the context has %d references, want only its owner's", references)
	}
	f.call("clReleaseContext", context)
}

func TestOpenCLLendsMemoryAndQueue(t *testing.T) {
	d := open(t, "opencl")
	f, s := foreignCode(t, "libOpenCL.so.1"), newStream(t, d)
	x := upload(d.Stream(), sequence(2, 1))
	check.OK(t, scramble(d.Stream(), x, busyRounds))
	storage, value := check.Must(check.Must(x.Narrow(0, 1, 1)).Storage(s)), uint32(7)
	f.call("clEnqueueFillBuffer", check.Must(opencl.Queue(s)), check.Must(opencl.Mem(storage.Buffer)),
		uintptr(unsafe.Pointer(&value)), 4, uintptr(4*storage.Offset), 4, 0, 0, 0)
	wantWords(t, x, append(scrambled(sequence(1, 1), busyRounds), 7))
}

// PoCL loads a kernel again for a wider grid, and aborts if other streams are running the kernel then.
func TestOpenCLWidensAKernelThatIsRunning(t *testing.T) {
	d := open(t, "opencl")
	inOwnProcess(t, func() {
		const rounds = busyRounds / 4
		other := lesser(t, cldriver.Limits{})
		function(other, "scramble")
		streams := []*device.Stream{newStream(t, d), newStream(t, d), newStream(t, d), other.Stream()}
		var narrow []*tensor.Tensor
		for _, s := range streams {
			narrow = append(narrow, upload(s, sequence(64, 1)))
			check.OK(t, s.Sync())
		}
		wide := upload(d.Stream(), sequence(1<<17, 2))
		for i, s := range streams {
			check.OK(t, scramble(s, narrow[i], rounds))
		}
		check.OK(t, scramble(d.Stream(), wide, 1))
		check.OK(t, check.ErrOf(opencl.ExportPrograms(other)))
		wantWords(t, wide, scrambled(sequence(1<<17, 2), 1))
		want := scrambled(sequence(64, 1), rounds)
		for _, x := range narrow {
			wantWords(t, x, want)
		}
	}, "POCL_MAX_PTHREAD_COUNT=6")
}

func TestOpenCLThatFlushesSubnormals(t *testing.T) {
	d := open(t, "opencl")
	if driver := d.Info().Driver; !strings.Contains(driver, "Portable Computing Language") {
		t.Skipf("%s cannot be made to flush subnormals", driver)
	}
	inOwnProcess(t, func() {
		x := check.Must(tensor.Vector([]float32{0x1p-126, 0x1.ep-126, 0x1p-124}).To(d))
		check.Values[float32](t, check.Must(ops.Mul(x, tensor.Scalar[float32](0.5))), 0, 0, 0x1p-125)
		gelu := check.Must(tensor.Values[float32](check.Must(ops.GELU(x))))
		if gelu[0] != 0 || gelu[1] != 0 || math.Abs(float64(gelu[2])/0x1p-125-1) > 1e-6 {
			t.Errorf("GELU of %v is %v", x, gelu)
		}
		check.OK(t, opstest.TestDevice(d, opstest.Config{Ops: []string{"Mul", "GELU"}, Types: tensor.SetOf(tensor.F32)}))
	}, "POCL_EXTRA_BUILD_FLAGS=-cl-denorms-are-zero")
}
