package mpi

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// A Comm is a communicator. One goroutine uses it at a time.
//
// Its methods wait for the other ranks. They take slices that are not empty, and that have under 2³¹ bytes for each rank.
// The dtypes of reductions are the signed integers, float32 and float64.
type Comm struct {
	handle     uintptr
	rank, size int32
}

// Rank returns this process's number.
func (c *Comm) Rank() int { return int(c.rank) }

// Size returns the number of ranks.
func (c *Comm) Size() int { return int(c.size) }

// A wait polls without pause for this long, and then mostly sleeps.
const eagerWait = 20 * time.Millisecond

// Exchange gives every rank each rank's small message, in order.
// Unlike the other methods it lets go of the core while it waits, which may be for long.
func Exchange[T any](c *Comm, all []T, own *T) error {
	state := new(struct {
		request uintptr
		done    int32
		// The library uses these after the call that gives them has returned, so they must be on the heap.
		all []T
		own *T
	})
	state.all, state.own = all, own
	defer runtime.KeepAlive(state)
	size := unsafe.Sizeof(*own)
	err := call(iallgather, uintptr(unsafe.Pointer(own)), size, byteType.value,
		uintptr(unsafe.Pointer(&all[0])), size, byteType.value, c.handle, uintptr(unsafe.Pointer(&state.request)))
	const pollsPerPause = 16
	for polls, began := 1, time.Now(); err == nil && state.done == 0; polls++ {
		switch {
		case polls%pollsPerPause != 0:
		case time.Since(began) < eagerWait:
			schedYield.Call()
		default:
			time.Sleep(200 * time.Microsecond)
		}
		err = call(test, uintptr(unsafe.Pointer(&state.request)), uintptr(unsafe.Pointer(&state.done)), statusIgnore)
	}
	return err
}

// AllReduce reduces every rank's src into dst, which is the same memory or else apart.
func (c *Comm) AllReduce(dst, src []byte, dt tensor.DType, op Op) error {
	count, datatype := uintptr(len(dst)/dt.Size()), datatypes[dt].value
	if &dst[0] == &src[0] {
		return call(allreduce, inPlace, uintptr(unsafe.Pointer(&dst[0])), count, datatype, op.value, c.handle)
	}
	return call(allreduce, uintptr(unsafe.Pointer(&src[0])), uintptr(unsafe.Pointer(&dst[0])), count, datatype, op.value, c.handle)
}

// ReduceScatter reduces every rank's src, and gives rank r part r of the result.
func (c *Comm) ReduceScatter(dst, src []byte, dt tensor.DType, op Op) error {
	return call(reduceScatterBlock, uintptr(unsafe.Pointer(&src[0])), uintptr(unsafe.Pointer(&dst[0])),
		uintptr(len(dst)/dt.Size()), datatypes[dt].value, op.value, c.handle)
}

// AllGather puts rank r's src at dst[r*stride:].
func (c *Comm) AllGather(dst, src []byte, stride int) error {
	size := uintptr(len(src))
	gather := func(count, datatype uintptr) error {
		return call(allgather, uintptr(unsafe.Pointer(&src[0])), size, byteType.value, uintptr(unsafe.Pointer(&dst[0])), count, datatype, c.handle)
	}
	if stride == len(src) {
		return gather(size, byteType.value)
	}
	var run, spaced uintptr
	if err := call(typeContiguous, size, byteType.value, uintptr(unsafe.Pointer(&run))); err != nil {
		return err
	}
	err := call(typeCreateResized, run, 0, uintptr(stride), uintptr(unsafe.Pointer(&spaced)))
	if err == nil {
		if err = call(typeCommit, uintptr(unsafe.Pointer(&spaced))); err == nil {
			err = gather(1, spaced)
		}
		err = errors.Join(err, call(typeFree, uintptr(unsafe.Pointer(&spaced))))
	}
	return errors.Join(err, call(typeFree, uintptr(unsafe.Pointer(&run))))
}

// Broadcast copies root's data to the other ranks'.
func (c *Comm) Broadcast(data []byte, root int) error {
	return call(bcast, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), byteType.value, uintptr(root), c.handle)
}
