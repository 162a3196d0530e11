package gpu

import "github.com/tenon/tenon/device/driver"

// An Allocator provides device memory that lasts until the work of a call has run.
type Allocator interface {
	Alloc(size int) (driver.Memory, error)
}

// A Recycler lets the pieces of a call, which run in order on one stream, share their scratch memory.
type Recycler struct {
	Source Allocator

	blocks []recycled
	used   int
}

type recycled struct {
	memory driver.Memory
	size   int
}

// NextPiece makes all memory so far available again.
func (r *Recycler) NextPiece() { r.used = 0 }

// Alloc implements [Allocator].
func (r *Recycler) Alloc(size int) (driver.Memory, error) {
	if r.used == len(r.blocks) {
		r.blocks = append(r.blocks, recycled{})
	}
	block := &r.blocks[r.used]
	r.used++
	if block.size < size {
		size = max(size, 2*block.size) // an outgrown block is kept until the call ends, so there must be few
		memory, err := r.Source.Alloc(size)
		if err != nil {
			return nil, err
		}
		*block = recycled{memory, size}
	}
	return block.memory, nil
}
