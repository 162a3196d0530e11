package dispatch

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/tensor"
)

// A Call is one call of an op, as its kernel sees it.
type Call struct {
	// A Call is pooled with its lists: on the stack it would escape through the kernel's pointer.
	op      *op
	params  unsafe.Pointer
	pool    *sync.Pool
	request any // the Request that holds the Call

	inputs   []*view.Handle // as the kernel gets them; nil where omitted
	results  []*view.Handle // as the caller gets them
	literals []*literal
	ints     []int
	lastUsed lastKernel

	tally
	detour
}

// tally is what every call keeps track of. It starts as zeros.
type tally struct {
	types        [maxTypeVariables]tensor.DType
	usedLiterals int
	usedInts     int
	destinations int // of the results, from Into
	declared     int // of the results, by the shape rule

	hasInto   bool
	onHost    bool // On has named the host's default stream, which the direct path uses anyway
	strict    bool
	unguarded bool // the guard has nothing left to check
	narrowing bool // a literal must become int32
	strided   bool // an operand is not dense

	// indirect is set by whatever rules out the direct path, and before anything is put in the detour.
	indirect bool
}

// detour is what only the calls that leave the direct path use. It starts as zeros.
type detour struct {
	settings
	home      *machine.Device // where the inputs are, if not all on the host
	scattered bool            // they are on several devices
	failure   error           // the first that Check met, outside the op's own rule

	device   *machine.Device // where the outputs end
	stream   *machine.Stream // of that device
	runsOn   *machine.Stream // stream, or the host's default for a fallback
	kernel   *kernel
	flag     *machine.Buffer
	detached bool // queued host work still uses the Call
	report   *Report

	staged  []*view.Handle // the outputs as the kernel gets them, if they differ from the results
	owned   []*view.Handle // copies and scratch, released at the end
	scratch []*view.Handle
	fetched []fetchedInput
}

// A fetchedInput is one that the shape rule needed on the host.
type fetchedInput struct {
	index    int
	original *view.Handle
}

// A literal is a short host vector that belongs to the Call.
type literal struct {
	handle view.Handle
	values [view.MaxRank]int64
	input  int
}

var host = machine.Host()

// finish ends a call. The pooled Call must keep no tensor alive, or the collector could not free device memory.
func (c *Call) finish() {
	c.inputs, c.results = empty(c.inputs), empty(c.results)
	if c.indirect {
		c.releaseOwned()
		if c.detached {
			return
		}
		owned, scratch := empty(c.owned), empty(c.scratch)
		c.detour = detour{}
		c.owned, c.scratch = owned, scratch
	}
	c.tally = tally{}
	c.pool.Put(c.request)
}

func (c *Call) releaseOwned() {
	for _, h := range c.owned {
		h.Release()
	}
}

// into returns the destinations that the caller gave.
func (c *Call) into() []*view.Handle { return c.results[:c.destinations] }

// outputs returns the outputs as the kernel gets them.
func (c *Call) outputs() []*view.Handle {
	if c.staged != nil {
		return c.staged
	}
	return c.results
}

// empty clears a list that is too short to be worth the runtime's call.
func empty[T any](list []T) []T {
	var zero T
	for i := len(list) - 1; i >= 0; i-- {
		list[i] = zero
	}
	return list[:0]
}

func (c *Call) badArgument(format string, args ...any) error {
	return c.failed(errs.Argumentf(format, args...))
}

func (c *Call) failed(err error) error { return fmt.Errorf("%s: %w", c.op.name, err) }

// newInts returns a list that lasts until the call ends. It is never nil.
func (c *Call) newInts(length int) []int {
	if c.ints == nil || c.usedInts+length > len(c.ints) {
		c.ints, c.usedInts = make([]int, max(2*(len(c.ints)+length), 32)), 0
	}
	c.usedInts += length
	return c.ints[c.usedInts-length : c.usedInts : c.usedInts]
}

func (c *Call) keepInts(values []int) []int {
	kept := c.newInts(len(values))
	copy(kept, values)
	return kept
}

func (c *Call) addLiteral(values []int) {
	used, input := c.usedLiterals, len(c.inputs)
	if len(values) > view.MaxRank || uint(used) >= uint(len(c.literals)) || input == cap(c.inputs) {
		c.addNewLiteral(values)
		return
	}
	l := c.literals[used]
	for i, value := range values {
		l.values[i] = int64(value)
	}
	v := l.handle.View()
	v.Shape[0], v.Len, v.DType, v.Width = len(values), len(values), uint8(tensor.I64), 8
	c.usedLiterals, l.input = used+1, input
	c.inputs = c.inputs[:input+1]
	c.inputs[input] = &l.handle
}

func (c *Call) addNewLiteral(values []int) {
	if len(values) > view.MaxRank {
		wide := make([]int64, len(values))
		for i, value := range values {
			wide[i] = int64(value)
		}
		c.inputs = append(c.inputs, (*view.Handle)(tensor.Vector(wide)))
		return
	}
	l := new(literal)
	*l.handle.View() = *(*view.Handle)(tensor.Vector(l.values[:])).View()
	l.handle.Activate()
	c.literals, c.inputs = append(c.literals, l), slices.Grow(c.inputs, 1)
	c.addLiteral(values)
}

func (c *Call) isLiteral(input int) bool {
	return slices.ContainsFunc(c.literals[:c.usedLiterals], func(l *literal) bool { return l.input == input })
}

// narrowLiterals makes int32 of the literals whose type variable another input has bound to that.
// It follows the shape rule, which has more to say of a value that is out of range.
func (c *Call) narrowLiterals() error {
	for _, l := range c.literals[:c.usedLiterals] {
		if c.types[c.op.inputs[slot(c.op.inputs, l.input)].variable] != tensor.I32 {
			continue
		}
		v := l.handle.View()
		for i, value := range l.values[:v.Len] {
			if value < math.MinInt32 || value > math.MaxInt32 {
				return c.badArgument("%s[%d] is %d, want an int32 as the other indices are", label(c.op.inputs, l.input), i, value)
			}
			(*[view.MaxRank]int32)(v.Data)[i] = int32(value)
		}
		v.DType, v.Width = uint8(tensor.I32), 4
	}
	return nil
}
