package gpustream

import (
	"errors"
	"slices"
	"sync"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
)

// A Node is one piece of recorded work: a launch, or else a call of a vendor's library.
type Node struct {
	Function driver.Function
	Grid     driver.Grid
	Args     []driver.Arg
	Own      bool // the function is from the device's [gpu.Library], and not a user's

	Call func(Native) error // queues the library's work on a stream
}

// An Instantiator is a [Native] stream whose driver has a quicker way to repeat work than to be given it again.
type Instantiator interface {
	// Prepare loads what Instantiate will need for a node, without using its memory.
	Prepare(n *Node)

	// Instantiate returns nodes in the driver's form. They are to run one after another.
	// With errors.ErrUnsupported they are launched one by one, and the next launch asks again.
	Instantiate(nodes []Node) (Executable, error)
}

// An Executable is instantiated work. One goroutine uses it at a time.
type Executable interface {
	// Launch queues the work on any stream of its device.
	Launch(Native) error

	// Free may be called while the work is queued.
	Free() error
}

// A watchdog may time a whole executable as one launch. This many of the longest launches stay within its limit.
const maxWatchedNodes = 8

// A graph implements record.Graph.
type graph struct {
	library *gpu.Library
	nodes   []Node

	mu     sync.Mutex   // a backlog launches the graph from its own goroutine
	parts  []Executable // nil until the first launch
	queued int          // launches in backlogs
	freed  bool
}

func (g *graph) Launches() int { return len(g.nodes) }

func (g *graph) Launch(stream driver.Stream) error {
	s, _, err := Of[Native](stream)
	if err != nil || s.library != g.library {
		return errs.Argumentf("the graph was recorded for another device")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.freed {
		return errs.Newf(errs.ErrClosed, "the graph has been freed")
	}
	if !s.backlog.active.Load() {
		return g.launch(s)
	}
	g.queued++
	s.backlog.add(func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.queued--
		return errors.Join(g.launch(s), g.freeIfUnused())
	})
	return nil
}

func (g *graph) launch(s *Stream) error {
	if g.parts == nil {
		switch err := g.instantiate(s); {
		case errors.Is(err, errors.ErrUnsupported):
			return launchEach(s.native, g.nodes)
		case err != nil:
			return err
		}
	}
	for _, part := range g.parts {
		if err := part.Launch(s.native); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) instantiate(s *Stream) error {
	native, ok := s.native.(Instantiator)
	if !ok {
		return errors.ErrUnsupported
	}
	size := max(len(g.nodes), 1)
	if gpu.Budget(s.DeviceInfo()) > 0 {
		size = maxWatchedNodes
	}
	for nodes := range slices.Chunk(g.nodes, size) {
		part, err := native.Instantiate(nodes)
		if err != nil {
			return errors.Join(err, g.freeParts())
		}
		g.parts = append(g.parts, part)
	}
	return nil
}

func launchEach(native Native, nodes []Node) (err error) {
	for i := 0; i < len(nodes) && err == nil; i++ {
		if n := &nodes[i]; n.Call != nil {
			err = n.Call(native)
		} else {
			err = native.Launch(n.Function, n.Grid, n.Args)
		}
	}
	return err
}

func (g *graph) Free() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.freed = true
	return g.freeIfUnused()
}

func (g *graph) freeIfUnused() error {
	if !g.freed || g.queued > 0 {
		return nil
	}
	return g.freeParts()
}

func (g *graph) freeParts() (err error) {
	for _, part := range g.parts {
		err = errors.Join(err, part.Free())
	}
	g.parts = nil
	return err
}
