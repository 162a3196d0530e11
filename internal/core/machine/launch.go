package machine

import (
	"sync"

	"github.com/tenon/tenon/device/driver"
)

// A Launch collects the arguments of a kernel, Tenon's or a user's. It copies them into recycled memory,
// since whatever is passed to a driver would otherwise have to be allocated.
type Launch struct {
	args   []driver.Arg
	values []byte
}

var launches = sync.Pool{New: func() any { return &Launch{make([]driver.Arg, 0, 8), make([]byte, 0, 512)} }}

// NewLaunch returns a launch with no arguments.
func NewLaunch() *Launch { return launches.Get().(*Launch) }

// next adds a zero argument. Setting one field of it is much quicker than appending a whole one.
func (l *Launch) next() *driver.Arg {
	n := len(l.args)
	if n == cap(l.args) {
		l.args = append(l.args, driver.Arg{})
	}
	l.args = l.args[:n+1]
	return &l.args[n]
}

// Pointer adds a pointer to the start of m, which is null if m is nil.
func (l *Launch) Pointer(m driver.Memory) { l.next().Memory = m }

// Value adds a copy of value, aligned for any number.
func (l *Launch) Value(value []byte) {
	start := len(l.values)
	l.values = append(l.values, value...)
	l.next().Value = l.values[start:]
	l.values = append(l.values, make([]byte, -len(value)&7)...)
}

// Submit queues f on stream, and recycles l.
func (l *Launch) Submit(stream driver.Launcher, f driver.Function, grid *driver.Grid) error {
	err := stream.Launch(f, *grid, l.args)
	clear(l.args)
	l.args, l.values = l.args[:0], l.values[:0]
	launches.Put(l)
	return err
}
