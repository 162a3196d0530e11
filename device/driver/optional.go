package driver

// A Region places an array of some shape in device memory. The element at index i is number
//
//	Offset + i[0]*Strides[0] + i[1]*Strides[1] + …
//
// of Memory, counted in elements. Strides may be negative, and in a source zero.
type Region struct {
	Memory  Memory
	Offset  int
	Strides []int
}

// A StridedCopier is a [Stream] that moves strided arrays on the device.
// Without it, the span that covers the array goes through the host.
// An element is 1, 2, 4, 8 or 16 bytes wide, and a shape has at most 8 axes, none of length 0.
type StridedCopier interface {
	// CopyStrided queues a copy between regions that share no element, and writes nothing outside dst.
	CopyStrided(width int, shape []int, dst, src Region) error

	// Fill queues a write of element to every place in dst.
	Fill(element []byte, shape []int, dst Region) error
}

// A Pinner is a [Device] that allocates host memory which it can copy to and from asynchronously.
// Its streams must be [PinnedCopier]s.
type Pinner interface {
	AllocPinned(size int) (Pinned, error)
}

// Pinned is page-locked host memory, outside Go's heap.
type Pinned interface {
	Bytes() []byte
	Free() error
}

// A HostRegisterer is a [Pinner] that can also page-lock memory which it did not allocate. That is how users get pinned
// memory that stays valid after it is closed. Without it they get ordinary memory, whose transfers are staged.
type HostRegisterer interface {
	// RegisterHost page-locks data, which is whole pages, until unregister is called.
	// It returns errors.ErrUnsupported if this system cannot.
	RegisterHost(data []byte) (unregister func() error, err error)
}

// A PinnedCopier is a [Stream] that queues copies and returns at once.
// The host slices lie in the device's [Pinned] or registered memory, and are in use until the copy has run.
type PinnedCopier interface {
	StartUpload(dst Memory, offset int, src []byte) error
	StartDownload(dst []byte, src Memory, offset int) error
}

// A PeerCopier is a [Stream] that copies from other devices. Without it, the bytes go through the host.
type PeerCopier interface {
	// CopyFromPeer queues a copy from src, which no queued work writes.
	// It returns errors.ErrUnsupported if it cannot reach src.
	CopyFromPeer(dst Memory, dstOffset int, src Memory, srcOffset, size int) error
}

// A Holder is a [Stream] that the host can hold up, which lets a host callback be queued.
// Without it, queueing a callback waits for the stream and runs the callback there and then.
type Holder interface {
	// Hold keeps work queued from now on from starting until resume is called, which happens once.
	Hold() (resume func() error, err error)
}

// Addressed is [Memory] that can alias other Memory, as wrapped foreign allocations can.
// Without it, distinct Memory values are taken not to overlap.
type Addressed interface {
	// Address says where the memory starts. Two addresses compare only if their spaces are equal.
	Address() (space, address uint64)
}
