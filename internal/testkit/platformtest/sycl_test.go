package platformtest

import (
	"math"
	"os"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/sycl"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const syclInOrder = 2

// foreignSYCL returns the library that d has loaded, and d's sycl::device.
func foreignSYCL(t *testing.T, d *device.Device) (f foreign, id uintptr) {
	f = foreignCode(t, "libDPCTLSyclInterface.so")
	return f, f.create("DPCTLQueue_GetDevice", check.Must(sycl.Queue(d.Stream())))
}

func TestSYCLAdoptsForeignQueuesAndMemory(t *testing.T) {
	shared := open(t, "sycl")
	f, id := foreignSYCL(t, shared)
	queue := f.create("DPCTLQueue_Create", f.create("DPCTLContext_Create", id, 0, 0), id, 0, syclInOrder)
	d := check.Must(sycl.Adopt(queue))
	defer func() { check.OK(t, d.Close()) }()
	words := sequence(64, 1)
	for _, allocate := range []string{"DPCTLmalloc_device", "DPCTLmalloc_shared", "DPCTLmalloc_host"} {
		pointer := f.create(allocate, 256, queue)
		f.create("DPCTLQueue_Memcpy", queue, pointer, uintptr(unsafe.Pointer(&words[0])), 256)
		x := check.Must(tensor.FromBuffer(check.Must(sycl.WrapMemory(d, pointer, 256)), tensor.U32, 64))
		check.OK(t, scramble(d.Stream(), x, 2))

		// A second tensor lies in the same memory, and is not aligned for vectors.
		tail := check.Must(tensor.FromBuffer(check.Must(sycl.WrapMemory(d, pointer+4, 252)), tensor.U32, 63))
		check.Must(ops.Slice(x, []int{0}, []int{63}, ops.Into(tail)))
		got, want := make([]uint32, 64), scrambled(words, 2)
		f.proc("DPCTLEvent_Wait").Call(f.create("DPCTLQueue_Memcpy", queue, uintptr(unsafe.Pointer(&got[0])), pointer, 256))
		wantWords(t, tensor.Vector(got), append(want[:1:1], want[:63]...))

		check.Fails(t, check.ErrOf(sycl.WrapMemory(d, pointer, math.MaxInt)), tensor.ErrArgument, "size of an allocation")
		check.Fails(t, check.ErrOf(sycl.WrapMemory(shared, pointer, 256)), tensor.ErrArgument, "context")
		x.Release()
		tail.Release()
		f.proc("DPCTLfree_with_queue").Call(pointer, queue)
	}
	check.Equal(t, "the bytes transferred", d.Stats().Uploaded+d.Stats().Downloaded, 0)
	check.Fails(t, check.ErrOf(sycl.WrapMemory(d, uintptr(unsafe.Pointer(&words[0])), 4)), tensor.ErrArgument, "unified shared memory")
	check.Fails(t, check.ErrOf(sycl.AdoptQueue(shared, queue)), tensor.ErrArgument, "another context")
	check.Fails(t, check.ErrOf(sycl.Adopt(f.create("DPCTLQueue_CreateForDevice", id, 0, 0))), tensor.ErrArgument, "out of order")
	check.Fails(t, check.ErrOf(sycl.Adopt(0)), tensor.ErrArgument, "null")

	f.proc("DPCTLQueue_Delete").Call(queue)
	passAround(t, d, shared)
	event := check.Must(d.Stream().Record())
	check.Contains(t, check.ErrOf(event.Since(event)).Error(), "enable_profiling")
}

func TestSYCLLendsMemoryAndQueue(t *testing.T) {
	d := open(t, "sycl")
	f, id := foreignSYCL(t, d)
	s := check.Must(sycl.AdoptQueue(d, f.create("DPCTLQueue_CreateForDevice", id, 0, syclInOrder))) // in the default context
	defer s.Close()
	x := upload(d.Stream(), sequence(4, 1))
	pointer := check.Must(sycl.Pointer(check.Must(x.Storage(s)).Buffer))
	f.create("DPCTLQueue_Memset", check.Must(sycl.Queue(s)), pointer+4, 1, 8)
	wantWords(t, x, []uint32{1 << 24, 0x01010101, 0x01010101, 1<<24 + 3})
}

// The host's slice is the device's memory, so nothing can have been copied.
func TestSYCLWorksInSharedMemory(t *testing.T) {
	d := open(t, "sycl")
	f, _ := foreignSYCL(t, d)
	pointer := f.create("DPCTLmalloc_shared", 3, check.Must(sycl.Queue(d.Stream())))
	copy(dynlib.Bytes(pointer, 3), []byte{1, 2, 3})
	x := check.Must(tensor.FromBuffer(check.Must(sycl.WrapMemory(d, pointer, 3)), tensor.U8, 3))
	check.Must(ops.Add(x, x, ops.Into(x)))
	x.Release()
	check.Equal(t, "the memory", string(dynlib.Bytes(pointer, 3)), "\x02\x04\x06")
}

func TestSYCLWithNoLibrary(t *testing.T) {
	inOwnProcess(t, func() {
		check.Fails(t, check.ErrOf(device.Open("sycl")), device.ErrUnavailable, "cannot load "+os.Getenv("TENON_SYCL"), "dpctl")
	}, "TENON_SYCL=/missing/libDPCTLSyclInterface.so")
}
