package tensor

import (
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// FromBuffer returns a dense tensor over the start of b, with no copy.
// Packages device/cuda, device/opencl and device/sycl make buffers of other libraries' memory.
func FromBuffer(b *device.Buffer, dt DType, shape ...int) (*Tensor, error) {
	if b == nil {
		return nil, badArgument("FromBuffer", "the buffer is nil")
	}
	v, err := describe("FromBuffer", b.Device(), dt, shape)
	if err != nil {
		return nil, err
	}
	buffer := (*machine.Buffer)(b)
	alignment := dt.alignmentOn(v.Device.IsHost())
	_, address := buffer.Address()
	switch {
	case v.Size() > b.Size():
		return nil, badArgument("FromBuffer", "the buffer has %d bytes, want %d for %v%v", b.Size(), v.Size(), dt, view.Printable(shape))
	case address%uint64(alignment) != 0:
		return nil, badArgument("FromBuffer", "the buffer is at %#x, want a multiple of %d for %v", address, alignment, dt)
	case v.Len == 0:
	case !buffer.Claim():
		return nil, failed("FromBuffer", errs.Newf(ErrReleased, "the last tensor over the buffer was released"))
	default:
		v.Attach(buffer)
	}
	return (*Tensor)(view.NewHandle(&v)), nil
}

// Storage says where a tensor's elements are. The one at index i is number
//
//	Offset + i[0]*Strides[0] + i[1]*Strides[1] + …
//
// of Buffer, counted in elements. Buffer is nil for an empty tensor.
// For a block dtype, Offset, Strides and the last index count blocks, and the last stride is 1.
type Storage struct {
	Buffer  *device.Buffer
	Offset  int
	Strides []int
}

// Storage lends t's memory to other code, which may read and write it with work that it queues on s,
// a stream of t's device. That work follows Tenon's earlier work on t, and Tenon's later work follows it.
// Keep t, unreleased, until that work has been queued.
func (t *Tensor) Storage(s *device.Stream) (Storage, error) {
	if err := t.usable("Storage"); err != nil {
		return Storage{}, err
	}
	if s.Device() != t.Device() {
		return Storage{}, badArgument("Storage", "the stream is of %v, want one of %v", s.Device(), t.Device())
	}
	v := t.view()
	if v.Buffer != nil {
		if err := (*machine.Stream)(s).Share(v.Buffer); err != nil {
			return Storage{}, failed("Storage", err)
		}
	}
	return Storage{(*device.Buffer)(v.Buffer), v.Offset, slices.Clone(v.Steps())}, nil
}
