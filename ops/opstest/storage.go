package opstest

import (
	"fmt"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

const (
	guardBytes   = 256     // on each side of an operand
	guardedBytes = 1 << 16 // between two inaccessible pages
	widest       = 16      // bytes in an element
)

// A side is where an operand has no guard bytes, so that it can touch an inaccessible page.
type side uint8

const (
	neither side = iota
	start
	end
)

// A storage is the memory of one operand, or of two that overlap.
type storage struct {
	name   string
	image  []byte // as it is before the call
	onHost bool
	atPage side
}

// An operand is an input or a destination.
type operand struct {
	dtype tensor.DType
	layout
	storage *storage
}

// dims returns the shape in elements, where the layout's counts blocks.
func (o *operand) dims() []int { return inElements(o.dtype, o.shape) }

// The bytes around an input are NaN in every float dtype, so that a stray read shows in the result.
// Those around a destination differ from them, so that a copy that runs over shows too.
var (
	inputGuard       = []byte{0xff, 0x7f}
	destinationGuard = []byte{0xa5, 0xc3, 0x5a, 0xe1, 0x96}
)

// grow adds guard bytes until the image has some size.
func (s *storage) grow(size int, pattern []byte) {
	size = numeric.RoundUp(max(size, 1), widest)
	if old := len(s.image); old < size {
		s.image = append(s.image, make([]byte, size-old)...)
		for added, n := s.image[old:], copy(s.image[old:], pattern); n < len(added); n *= 2 {
			copy(added[n:], added[:n])
		}
	}
}

func (o *operand) String() string {
	where := "on the device"
	if o.storage.onHost {
		where = "on the host"
	}
	return fmt.Sprintf("%v%v, strides %v, offset %d in the storage of %s, %s", o.dtype, o.dims(), o.strides, o.offset, o.storage.name, where)
}

// viewOf returns the operand as a view of a tensor that holds its storage.
func (o *operand) viewOf(whole *tensor.Tensor) *tensor.Tensor {
	handle := (*view.Handle)(whole)
	v := *handle.View()
	v.DType, v.Width, v.Offset = uint8(o.dtype), o.dtype.Size(), o.offset
	v.Rank = copy(v.Shape[:], o.dims())
	copy(v.Strides[:], o.strides)
	v.Refresh()
	return (*tensor.Tensor)(handle.Derive(&v))
}

// guardedMemory is host memory between inaccessible pages, which one goroutine uses for call after call.
type guardedMemory struct {
	blocks [][]byte
	frees  []func() error
	used   int
}

// memory returns room for a storage, between guard pages if that is wanted and possible.
func (f *guardedMemory) memory(s *storage) []byte {
	size := len(s.image)
	// A bad access cannot be recovered from on a kernel's other threads, so large operands get no guard pages.
	if s.atPage == neither || size > guardedBytes {
		return alignedBytes(size)
	}
	if f.used == len(f.blocks) {
		block, free, err := guard.Map(guardedBytes)
		if err != nil {
			return alignedBytes(size)
		}
		f.blocks, f.frees = append(f.blocks, block), append(f.frees, free)
	}
	block := f.blocks[f.used]
	if f.used++; s.atPage == start {
		return block[:size]
	}
	return block[guardedBytes-size:]
}

func (f *guardedMemory) free() {
	for _, free := range f.frees {
		_ = free() // at worst some pages leak
	}
}

// load returns a tensor that holds a copy of a storage.
func (f *guardedMemory) load(s *storage, d *device.Device) (*tensor.Tensor, error) {
	memory := f.memory(s)
	copy(memory, s.image)
	whole, err := tensor.FromBytes(tensor.C128, memory, len(memory)/widest)
	if err != nil || s.onHost {
		return whole, err
	}
	defer whole.Release()
	return whole.To(d)
}
