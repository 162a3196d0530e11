package opencl_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/opencl"
	"github.com/tenon/tenon/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A device's handles and a tensor's memory can be lent to any OpenCL code, and that code's can be adopted.
// Here Tenon plays both parts.
func Example_interop() {
	owner := must(device.Open("opencl:0"))
	x := must(tensor.Vector([]float32{1, 2, 3, 4}).To(owner))
	defer x.Release()

	// Lend: work on this queue may read and write the elements in this cl_mem.
	id, context, queue := must(opencl.DeviceID(owner)), must(opencl.Context(owner)), must(opencl.Queue(owner.Stream()))
	mem := must(opencl.Mem(must(x.Storage(owner.Stream())).Buffer))

	// Adopt: a device whose default stream is that queue, and a tensor over the same memory.
	d := must(opencl.Adopt(id, context, queue))
	defer d.Close()
	y := must(tensor.FromBuffer(must(opencl.WrapMemory(d, mem)), tensor.F32, 2, 2))
	defer y.Release()
	fmt.Println(y)
}

func ExampleImportPrograms() {
	// Where there is a compiler: run the workload once, and store the blob.
	first := must(device.Open("opencl:0"))
	must(tensor.ZerosOn(first, tensor.F32, 8)).Release()
	blob := must(opencl.ExportPrograms(first))

	// On another device of the same model: import it before the first op.
	second := must(opencl.Adopt(must(opencl.DeviceID(first)), must(opencl.Context(first)), 0))
	defer second.Close()
	if err := opencl.ImportPrograms(second, blob); err != nil {
		panic(err)
	}
	must(tensor.ZerosOn(second, tensor.F32, 8)).Release()
	fmt.Println(opencl.CompileCount(second), "programs compiled")
}
