package platformtest

import (
	"cmp"
	_ "embed"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// foreignCUDA pins the test to a thread where d's context is current.
func foreignCUDA(tb testing.TB, d *device.Device) foreign {
	f := foreignCode(tb, "libcuda.so.1")
	runtime.LockOSThread()
	tb.Cleanup(runtime.UnlockOSThread)
	f.call("cuCtxSetCurrent", check.Must(cuda.Context(d)))
	return f
}

func TestCUDADynamicSharedMemory(t *testing.T) {
	d := open(t, "cuda")
	x := upload(d.Stream(), sequence(1, 1))
	for _, size := range []int{1024, d.Info().SharedMemory, 64} {
		check.OK(t, launcher(d).Launch(function(d, "share"), driver.Grid{SharedMemory: size}, []driver.Arg{pointerTo(x)}))
		wantWords(t, x, []uint32{uint32(size)})
	}
}

func TestCUDAWrapsForeignMemoryAndStream(t *testing.T) {
	d := open(t, "cuda")
	f := foreignCUDA(t, d)
	const n, skipped = 1 << 19, 3 // the offset leaves the memory aligned only for its dtype
	var pointer, handle uintptr
	f.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&pointer)), 4*n)
	f.call("cuStreamCreate", uintptr(unsafe.Pointer(&handle)), 1)
	s := check.Must(cuda.AdoptStream(d, handle))
	x := check.Must(tensor.FromBuffer(check.Must(cuda.WrapMemory(d, pointer+4*skipped, 4*64)), tensor.U32, 64))

	f.call("cuMemsetD32Async", pointer, 7, n, handle)
	check.OK(t, scramble(s, x, 2))
	want := slices.Repeat([]uint32{7}, 100)
	copy(want[skipped:], scrambled(want[:64], 2))
	wantWords(t, check.Must(x.Flip(0)), want[skipped:][:64])
	got := make([]uint32, len(want))
	f.call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&got[0])), pointer, uintptr(4*len(got)))
	if !slices.Equal(got, want) {
		t.Errorf("the owner reads %x, want %x", got, want)
	}

	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, pointer+4, 4*n)), tensor.ErrArgument, "allocation has")
	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, pointer, -1)), tensor.ErrArgument)
	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, 0, 4)), tensor.ErrArgument)
	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, uintptr(unsafe.Pointer(&got[0])), 4)), tensor.ErrArgument)
	check.Fails(t, check.ErrOf(cuda.AdoptStream(d, 2)), tensor.ErrArgument, "per-thread")
	x.Release()
	check.OK(t, s.Close())
	f.call("cuStreamDestroy_v2", handle)
	f.call("cuMemFree_v2", pointer)
}

func TestCUDALendsMemoryAndStream(t *testing.T) {
	d := open(t, "cuda")
	f, s := foreignCUDA(t, d), newStream(t, d)
	x := upload(d.Stream(), sequence(2, 1))
	check.OK(t, scramble(d.Stream(), x, busyRounds))
	storage := check.Must(check.Must(x.Narrow(0, 1, 1)).Storage(s))
	f.call("cuMemsetD32Async", check.Must(cuda.Pointer(storage.Buffer))+uintptr(4*storage.Offset), 7, 1, check.Must(cuda.Stream(s)))
	wantWords(t, x, append(scrambled(sequence(1, 1), busyRounds), 7))
}

func TestCUDALeavesAForeignContextAlone(t *testing.T) {
	d := open(t, "cuda")
	f := foreignCUDA(t, d)
	var context, current, pointer, stream uintptr
	f.call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&context)), 0, 0)
	defer f.call("cuCtxDestroy_v2", context)
	f.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&pointer)), 64)
	f.call("cuStreamCreate", uintptr(unsafe.Pointer(&stream)), 1)

	s := newStream(t, d)
	x := upload(s, sequence(777, 1))
	check.OK(t, scramble(s, x, 2))
	wantWords(t, x, scrambled(sequence(777, 1), 2))
	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, pointer, 64)), tensor.ErrArgument, "primary context")
	check.Fails(t, check.ErrOf(cuda.AdoptStream(d, stream)), tensor.ErrArgument, "primary context")
	if f.call("cuCtxGetCurrent", uintptr(unsafe.Pointer(&current))); current != context {
		t.Errorf("the thread's context is now %#x, want %#x", current, context)
	}
}

func TestCUDAFatalErrorReachesEveryCall(t *testing.T) {
	d := open(t, "cuda")
	inOwnProcess(t, func() {
		held, x := check.Must(d.NewStream()), upload(d.Stream(), sequence(1, 1))
		// These are in the middle of calls when the error comes, and stop only once they have seen it.
		lastErrors := make(chan error)
		for range 4 {
			s := check.Must(d.NewStream())
			y := upload(s, sequence(1, 2))
			go func() {
				var err error
				for err == nil {
					err = cmp.Or(scramble(s, y, 1), s.Callback(func() {}), check.ErrOf(y.Bytes()))
				}
				lastErrors <- err
			}()
		}
		release := check.Hold(t, held)
		check.OK(t, scramble(held, x, 1))
		event := check.Must(held.Record())
		check.OK(t, held.Callback(func() { t.Error("a callback ran after failed work") }))

		earlier := check.Must(d.Stream().Record())

		check.OK(t, launcher(d).Launch(function(d, "scramble"), driver.Grid{}, []driver.Arg{{}, word(1)}))
		first := d.Stream().Sync()
		release()
		for _, err := range []error{
			first, d.Stream().Sync(), event.Sync(), check.ErrOf(event.Done()), held.Sync(), held.Close(),
			check.ErrOf(d.NewStream()), check.ErrOf(tensor.ZerosOn(d, tensor.U8, 1<<20)), check.ErrOf(tensor.Values[uint32](x)),
			check.ErrOf(tensor.Scalar(1.0).To(d)), check.ErrOf(x.To(device.Host())), check.ErrOf(d.AllocPinned(64)),
			check.ErrOf(d.Stream().Record()), d.Stream().Wait(earlier), check.ErrOf(earlier.Since(earlier)), d.Stream().Callback(func() {}),
			scramble(d.Stream(), x, 1), check.ErrOf(ops.Neg(x)), check.ErrOf(ops.Slice(x, []int{0}, []int{1})),
			<-lastErrors, <-lastErrors, <-lastErrors, <-lastErrors,
		} {
			check.Fails(t, err, device.ErrUnavailable, "CUDA_ERROR_ILLEGAL_ADDRESS", "fatal")
		}
		check.Values[int8](t, check.Must(ops.Neg(tensor.Scalar[int8](1))), -1)
	})
}

var (
	//go:embed testdata/fakecuda.c
	fakeDriverSource string
	//go:embed testdata/fakegraph.c
	fakeGraphSource string
	//go:embed testdata/fakecublaslt.c
	fakeLibrarySource string
)

// fakeDriver builds the fake driver and two versions of a fake cuBLASLt, and returns the setting that makes a process load them.
func fakeDriver(t *testing.T) string {
	machine, err := exec.Command("cc", "-dumpmachine").Output()
	arch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	if err != nil || runtime.GOOS != "linux" || !strings.HasPrefix(string(machine), arch+"-") {
		t.Skip("the fake driver needs Linux and a C compiler for this architecture")
	}
	folder := t.TempDir()
	for name, source := range map[string]string{
		"libcuda.so.1":      fakeDriverSource + fakeGraphSource,
		"libcublasLt.so.12": "#define MAJOR 12\n" + fakeLibrarySource,
		"libcublasLt.so.13": "#define MAJOR 13\n" + fakeLibrarySource,
	} {
		build := exec.Command("cc", "-O1", "-shared", "-fPIC", "-o", filepath.Join(folder, name), "-x", "c", "-")
		build.Stdin = strings.NewReader(source)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return "LD_LIBRARY_PATH=" + folder
}

func withFakeDriver(t *testing.T, test func(), env ...string) {
	if !isChild() {
		env = append(env, fakeDriver(t))
	}
	inOwnProcess(t, test, env...)
}

// The fake runs only the scramble kernel, so these are the tests that need no other.
func TestFakeCUDA(t *testing.T) {
	fake := fakeDriver(t)
	runChild(t, "^TestCUDAFatal", fake)
	runChild(t, "^Test(Info|Launch(Refuses|Allocates).*|Goroutines.*|Transfers|Pinned.*|Streams.*|HeldStream(Has|Stops).*|"+
		"Graph.*|Callbacks.*|Wait.*|Events.*|Statistics.*|MemoryLimit|DriverReports.*|Collections.*|AdoptedStream.*)$/cuda", fake)
}

func TestFakeCUDAWithTwoGPUs(t *testing.T) {
	withFakeDriver(t, func() {
		first, second := open(t, "cuda:0"), open(t, "cuda:1")
		check.Fails(t, check.ErrOf(device.Open("cuda:2")), device.ErrUnavailable, "has 2 device(s)", "cuda:0, cuda:1")
		check.Equal(t, "the watchdogs", [2]bool{first.Info().Watchdog, second.Info().Watchdog}, [2]bool{false, true})
		churn(t, first, second)
		before := second.Stats()
		passAround(t, first, second)
		if after := second.Stats(); after.Uploaded != before.Uploaded || after.Downloaded != before.Downloaded {
			t.Error("a copy between GPUs went through the host")
		}
		var current uintptr
		f := foreignCUDA(t, second)
		check.OK(t, scramble(first.Stream(), upload(first.Stream(), sequence(1, 1)), 1))
		if f.call("cuCtxGetCurrent", uintptr(unsafe.Pointer(&current))); current != check.Must(cuda.Context(second)) {
			t.Error("the thread's context was not restored")
		}
		if features := first.Info().Features; !slices.Contains(features, "sm_75") ||
			!slices.Contains(features, "sm_80") || slices.Contains(features, "sm_86") {
			t.Errorf("compute capability 8.0 has the features %q", features)
		}
	})
}

func TestFakeCUDAWrapsOnlyMappedMemory(t *testing.T) {
	withFakeDriver(t, func() {
		const reserved, page = 1 << 30, 1 << 21 // as in the fake
		d := open(t, "cuda")
		check.OK(t, check.ErrOf(cuda.WrapMemory(d, reserved+8, 2*page-8)))
		check.Fails(t, check.ErrOf(cuda.WrapMemory(d, reserved+8, 2*page-7)), tensor.ErrArgument, "only 4194296 are mapped")
		check.Fails(t, check.ErrOf(cuda.WrapMemory(d, reserved, 4*page)), tensor.ErrArgument, "are mapped")
		check.Fails(t, check.ErrOf(cuda.WrapMemory(d, reserved+3*page, page+1)), tensor.ErrArgument, "allocation has")
	})
}

func TestCUDAWrapsOnlyTheMappedPartOfAReservedRange(t *testing.T) {
	d := open(t, "cuda")
	f := foreignCUDA(t, d)
	const page, pinned, onDevice, readWrite = 1 << 21, 1, 1, 3
	properties := [8]int32{0: pinned, 2: onDevice} // a CUmemAllocationProp for GPU 0
	access := [3]int32{onDevice, 0, readWrite}     // a CUmemAccessDesc
	var start, handle uintptr
	f.call("cuMemAddressReserve", uintptr(unsafe.Pointer(&start)), 4*page, 0, 0, 0)
	defer f.call("cuMemAddressFree", start, 4*page)
	for _, at := range []uintptr{start, start + page} {
		f.call("cuMemCreate", uintptr(unsafe.Pointer(&handle)), page, uintptr(unsafe.Pointer(&properties)), 0)
		f.call("cuMemMap", at, page, 0, handle, 0)
		defer f.call("cuMemUnmap", at, page)
		f.call("cuMemRelease", handle)
	}
	f.call("cuMemSetAccess", start, 2*page, uintptr(unsafe.Pointer(&access)), 1)
	check.Fails(t, check.ErrOf(cuda.WrapMemory(d, start, 2*page+1)), tensor.ErrArgument)
	check.Must(tensor.FromBuffer(check.Must(cuda.WrapMemory(d, start, 2*page)), tensor.U8, 2*page)).Release()
}

func TestCUDAWithNoDriver(t *testing.T) {
	if _, err := dynlib.Open("libcuda.so.1"); err == nil || runtime.GOOS != "linux" {
		t.Skip("it needs Linux with no NVIDIA driver")
	}
	check.Fails(t, check.ErrOf(device.Open("cuda:0")), device.ErrUnavailable, "no NVIDIA driver", "libcuda.so.1", "the devices are cpu")
}

func TestFakeCUDATooOld(t *testing.T) {
	for setting, versions := range map[string][]string{
		"FAKE_CUDA_VERSION=11080": {"11.8", "12.0"},
		"FAKE_CUDA_CAPABILITY=61": {"6.1", "7.5"},
	} {
		t.Run(setting, func(t *testing.T) {
			withFakeDriver(t, func() {
				check.Fails(t, check.ErrOf(device.Open("cuda:0")), device.ErrUnavailable, versions...)
				if best := device.Best(); best.Info().Platform == "cuda" {
					t.Errorf("Best chose %v", best)
				}
			}, setting)
		})
	}
}
