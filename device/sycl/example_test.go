package sycl_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/sycl"
	"github.com/tenon/tenon/tensor"
)

// A queue and a tensor's memory can be lent to any SYCL code, and that code's can be adopted. Here Tenon plays both parts.
func Example_interop() {
	exitOn := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	owner, err := device.Open("sycl:0")
	exitOn(err)
	x, err := tensor.Vector([]float32{1, 2, 3, 4}).To(owner)
	exitOn(err)
	defer x.Release()

	// Lend: work on this queue may read and write the elements at this pointer.
	storage, err := x.Storage(owner.Stream())
	exitOn(err)
	queue, err := sycl.Queue(owner.Stream())
	exitOn(err)
	pointer, err := sycl.Pointer(storage.Buffer)
	exitOn(err)

	// Adopt: a device whose default stream is that queue, and a tensor over the same memory.
	d, err := sycl.Adopt(queue)
	exitOn(err)
	defer d.Close()
	buffer, err := sycl.WrapMemory(d, pointer, 16)
	exitOn(err)
	y, err := tensor.FromBuffer(buffer, tensor.F32, 2, 2)
	exitOn(err)
	defer y.Release()
	fmt.Println(y)
}
