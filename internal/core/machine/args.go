package machine

import (
	"sync"

	"github.com/tenon/tenon/device/driver"
)

// Args collects the arguments of a launch, Tenon's or a user's. It copies them into recycled memory,
// since whatever is passed to a driver would otherwise have to be allocated.
type Args struct {
	list   []driver.Arg
	values []byte
}

var spareArgs = sync.Pool{New: func() any { return &Args{make([]driver.Arg, 0, 8), make([]byte, 0, 512)} }}

// NewArgs returns an empty list.
func NewArgs() *Args { return spareArgs.Get().(*Args) }

// next adds a zero argument. Setting one field of it is much quicker than appending a whole one.
func (a *Args) next() *driver.Arg {
	n := len(a.list)
	if n == cap(a.list) {
		a.list = append(a.list, driver.Arg{})
	}
	a.list = a.list[:n+1]
	return &a.list[n]
}

// Pointer adds a pointer to the start of m, which is null if m is nil.
func (a *Args) Pointer(m driver.Memory) { a.next().Memory = m }

// Value adds a copy of value, aligned for any number.
func (a *Args) Value(value []byte) {
	start := len(a.values)
	a.values = append(a.values, value...)
	a.next().Value = a.values[start:]
	a.values = append(a.values, make([]byte, -len(value)&7)...)
}

// List returns the arguments for [driver.Launcher], which last until Free.
func (a *Args) List() []driver.Arg { return a.list }

// Free recycles a.
func (a *Args) Free() {
	clear(a.list)
	a.list, a.values = a.list[:0], a.values[:0]
	spareArgs.Put(a)
}
