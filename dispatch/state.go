package dispatch

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Call is one call of an op, as its kernel sees it.
type Call struct {
	// A Call is pooled with its lists: on the stack it would escape through the kernel's pointer.
	pool    *sync.Pool
	request any // the Request that holds the Call

	inputs    []*view.Handle // nil where omitted; executing replaces those that are copied
	owned     []*view.Handle // copies and scratch, released at the end
	temporary []*view.Handle // the scratch among those
	ints      []int
	copyList  []copyStep // the memory of the record's copies
	failure   error      // the first that the shape rule met outside its own code

	lastBound lastBinding
	lastUsed  lastKernel

	callState
	resolved
	slowState
	literals [maxLiterals]*literal // by input, made on first use
}

// callState is what every call keeps track of. It starts as zeros.
type callState struct {
	types         [maxTypeVariables]tensor.DType
	literalInputs literalSet
	usedInts      int
	destinations  int // of the results, from Into
	declared      int // of the results, by the shape rule

	hasInto   bool
	onHost    bool // On has named the host's default stream, which the fast path uses anyway
	strict    bool
	unguarded bool // the shape rule has said that the data needs no guard
	narrowing bool // a literal must become int32
	strided   bool // an operand is not dense

	// slow says that an option or an operand has ruled out the fast path, or that it was tried and does not serve.
	// Only then are the placement and the slowState in use.
	slow bool
}

// slowState is what only the calls off the fast path use. It starts as zeros.
type slowState struct {
	settings
	home      *machine.Device // where the inputs are, if not all on the host
	scattered bool            // they are on several devices
	fetched   []fetchedInput

	staged      []*view.Handle // the outputs as the kernel gets them, if they differ from the results
	reserved    *view.Handle   // the scratch that the kernel declared
	usedScratch int            // bytes of that
	flag        *machine.Buffer
	tape        record.Tape    // if an operand is a stand-in
	bound       *boundCall     // if the Call is a step of a plan
	detached    bool           // queued host work still uses the Call
	span        *timeline.Span // nil unless the call is profiled
}

var host = machine.Host()

// finish ends a call. The pooled Call must keep no tensor alive, or the collector could not free device memory.
func (c *Call) finish() {
	empty(&c.inputs)
	empty(&c.results)
	if len(c.owned) > 0 {
		c.releaseOwned()
	}
	if c.slow {
		if c.detached {
			return
		}
		c.placement = placement{}
		c.slowState = slowState{}
	}
	c.callState = callState{}
	c.pool.Put(c.request)
}

func (c *Call) releaseOwned() {
	for _, h := range c.owned {
		h.Release()
	}
	empty(&c.owned)
	empty(&c.temporary)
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

func (c *Call) failed(err error) error { return fmt.Errorf("%s: %w", c.op.shortName(), err) }

// wrap is failed for an error that may be nil.
func (c *Call) wrap(err error) error {
	if err == nil {
		return nil
	}
	return c.failed(err)
}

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
