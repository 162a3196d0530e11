package gpu

import "github.com/tenon/tenon/device/driver"

// An Arena gives scratch memory of any content, which lasts until the work of a call has run.
type Arena struct {
	Source interface {
		Alloc(size int) (driver.Memory, error)
	}

	reused *blocks // nil until the first Reset, so that a call in one piece keeps no list
}

type blocks struct {
	list []block
	used int
}

type block struct {
	memory driver.Memory
	size   int
}

// Reset starts a piece of a call, which may get the memory of earlier pieces again: they run in order on one stream.
// Memory from before the first Reset is never given again. Copies of a that are made after it share its blocks.
func (a *Arena) Reset() {
	if a.reused == nil {
		a.reused = new(blocks)
	}
	a.reused.used = 0
}

// Alloc returns at least size bytes, aligned to [VectorBytes].
func (a *Arena) Alloc(size int) (driver.Memory, error) {
	r := a.reused
	if r == nil {
		return a.Source.Alloc(size)
	}
	if r.used == len(r.list) {
		r.list = append(r.list, block{})
	}
	b := &r.list[r.used]
	r.used++
	if b.size < size {
		size = max(size, 2*b.size) // an outgrown block is kept until the call ends, so there must be few
		memory, err := a.Source.Alloc(size)
		if err != nil {
			return nil, err
		}
		*b = block{memory, size}
	}
	return b.memory, nil
}
