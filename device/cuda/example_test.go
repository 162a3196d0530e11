package cuda_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A tensor's memory and stream can be lent to any CUDA library, and a library's can be borrowed.
// Here Tenon plays both parts.
func Example_interop() {
	gpu := must(device.Open("cuda:0"))
	x := must(tensor.Vector([]float32{1, 2, 3, 4}).To(gpu))
	defer x.Release()

	// Lend: work queued on this CUstream may read and write the elements at this pointer.
	storage := must(x.Storage(gpu.Stream()))
	pointer := must(cuda.Pointer(storage.Buffer)) + uintptr(storage.Offset*x.DType().Size())
	handle := must(cuda.Stream(gpu.Stream()))

	// Borrow: a tensor over the same memory, ordered after the owner's work on that CUstream.
	stream := must(cuda.AdoptStream(gpu, handle))
	defer stream.Close()
	y := must(tensor.FromBuffer(must(cuda.WrapMemory(gpu, pointer, 16)), tensor.F32, 2, 2))
	defer y.Release()
	must(y.Storage(stream))
	fmt.Println(y)
}

func ExampleExportPrograms() {
	// When building a release: run the workload once, and store the blob.
	gpu := must(device.Open("cuda:0"))
	must(tensor.ZerosOn(gpu, tensor.F32, 8)).Release()
	blob := must(cuda.ExportPrograms(gpu))

	// At every later start: import it before the first op.
	if err := cuda.ImportPrograms(gpu, blob); err != nil {
		log.Fatal(err)
	}
}
