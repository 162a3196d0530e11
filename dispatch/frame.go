package dispatch

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Call is one call of an op, as its kernel sees it.
type Call struct {
	// A Call is pooled with its lists: on the stack it would escape through the kernel's pointer.
	op      *op
	params  unsafe.Pointer
	pool    *sync.Pool
	request any // the Request that holds the Call

	inputs  []*view.Handle // as the kernel gets them; nil where omitted
	results []*view.Handle // as the caller gets them
	owned   []*view.Handle // copies and scratch, released at the end
	scratch []*view.Handle
	ints    []int

	lastBound lastBinding
	lastUsed  lastKernel

	tally
	detour
	literals [maxLiterals]*literal // by input, made on first use
}

// tally is what every call keeps track of. It starts as zeros.
type tally struct {
	types         [maxTypeVariables]tensor.DType
	literalInputs literalSet
	usedInts      int
	destinations  int // of the results, from Into
	declared      int // of the results, by the shape rule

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
	placed   bool // every argument is known to be as the kernel wants it
	detached bool // queued host work still uses the Call
	report   *Report
	span     *timeline.Span // nil unless the call is profiled

	staged  []*view.Handle // the outputs as the kernel gets them, if they differ from the results
	fetched []fetchedInput
}

// A fetchedInput is one that the shape rule needed on the host.
type fetchedInput struct {
	index    int
	original *view.Handle
}

var host = machine.Host()

// finish ends a call. The pooled Call must keep no tensor alive, or the collector could not free device memory.
func (c *Call) finish() {
	empty(&c.inputs)
	empty(&c.results)
	if c.indirect {
		if len(c.owned) > 0 {
			c.releaseOwned()
			empty(&c.owned)
			empty(&c.scratch)
		}
		if c.detached {
			return
		}
		c.detour = detour{}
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
func empty(list *[]*view.Handle) {
	for i, handles := len(*list)-1, *list; i >= 0; i-- {
		handles[i] = nil
	}
	*list = (*list)[:0]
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

// manyInts is newInts for a length that a broadcast view could make vast.
func (c *Call) manyInts(length int) ([]int, error) {
	if length <= view.MaxRank {
		return c.newInts(length), nil
	}
	return hostmem.Make[int](length)
}

func (c *Call) keepInts(values []int) []int {
	kept := c.newInts(len(values))
	copy(kept, values)
	return kept
}
