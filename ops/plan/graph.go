package plan

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
)

// A graphCache holds the graphs of one segment. A graph has addresses in it, so there is one for each set of tensors.
// The pool hands out the same few blocks again and again, so a loop that releases its tensors needs only a few.
type graphCache struct {
	externals []bufferUse[*external]
	buffers   []bufferUse[*machine.Buffer] // the workspace and the constants
	entries   []*graphEntry                // the latest first
}

const cachedGraphs = 8

type bufferUse[T comparable] struct {
	of     T
	access machine.Access
}

type graphEntry struct {
	places   []location      // of the externals
	deferred *machine.Stream // whose flags it raises, if not the instance's
	graph    record.Graph    // nil until these places come a second time
	usesFlag bool
	stepwise bool // these views need copies, which a graph cannot hold
}

func (c *graphCache) free() (err error) {
	for _, e := range c.entries {
		err = errors.Join(err, e.free())
	}
	c.entries = nil
	return err
}

func (e *graphEntry) free() error {
	if e.graph == nil {
		return nil
	}
	return e.graph.Free()
}

// listMemory finds what a segment reads and writes.
func (in *instance) listMemory(c *graphCache, g *segment) {
	externals, buffers := map[*external]int{}, map[*machine.Buffer]int{}
	for _, b := range in.bound[g.from:g.to] {
		for i, h := range slices.Concat(b.inputs, b.outputs) {
			access := machine.Access(i >= len(b.inputs))
			switch st := storageOf(h); {
			case h == nil || h.View().Len == 0 || h.View().Device != g.device:
			case st != nil && st.external >= 0:
				c.externals = addUse(c.externals, externals, &in.externals[st.external], access)
			default:
				c.buffers = addUse(c.buffers, buffers, b.operands[i].View().Buffer, access)
			}
		}
	}
}

func addUse[T comparable](uses []bufferUse[T], index map[T]int, of T, access machine.Access) []bufferUse[T] {
	if at, known := index[of]; known {
		uses[at].access = uses[at].access || access
		return uses
	}
	index[of] = len(uses)
	return append(uses, bufferUse[T]{of, access})
}

// entryFor returns the entry for this run's tensors, and whether an earlier run had the same.
func (c *graphCache) entryFor(deferred *machine.Stream) (e *graphEntry, known bool, err error) {
	at := slices.IndexFunc(c.entries, func(e *graphEntry) bool {
		for i, use := range c.externals {
			if !e.places[i].isOf(use.of.memory) {
				return false
			}
		}
		return e.deferred == deferred
	})
	if known = at >= 0; !known {
		if len(c.entries) < cachedGraphs {
			c.entries = append(c.entries, new(graphEntry))
		}
		at = len(c.entries) - 1
		e = c.entries[at]
		err = e.free()
		*e = graphEntry{places: e.places[:0], deferred: deferred}
		for _, use := range c.externals {
			e.places = append(e.places, use.of.place)
		}
	}
	e = c.entries[at]
	copy(c.entries[1:], c.entries[:at])
	c.entries[0] = e
	return e, known, err
}

// runGraph runs a segment as a graph. Building one costs more than running the steps, so it waits until tensors come again.
func (in *instance) runGraph(index int) error {
	g, c := &in.segments[index], &in.graphs[index]
	s := in.stream(g.device)
	var deferred *machine.Stream
	if in.deferred && s == in.on {
		deferred = s
	}
	first := c.entries == nil
	if first {
		in.listMemory(c, g)
	}
	if err := s.Enter(); err != nil {
		return failed("Run", err)
	}
	defer s.Leave()
	e, known, err := c.entryFor(deferred)
	if err == nil && e.graph == nil && !e.stepwise && (known || first) {
		err = in.recordGraph(g, e)
	}
	switch {
	case err != nil:
		return err
	case e.graph == nil:
		return in.runSteps(g)
	}
	if err := in.eachBuffer(c, s, s.Before); err != nil {
		return failed("Run", err)
	}
	if e.usesFlag && deferred == nil {
		in.flagOf(g.device).used = true
	}
	err = e.graph.Launch(s.Driver())
	_ = in.eachBuffer(c, s, func(b *machine.Buffer, access machine.Access) error { s.After(b, access); return nil })
	if err != nil {
		return failed("Run", err)
	}
	return nil
}

func (in *instance) eachBuffer(c *graphCache, s *machine.Stream, visit func(*machine.Buffer, machine.Access) error) error {
	for _, use := range c.externals {
		if err := visit(use.of.memory.Buffer, use.access); err != nil {
			return err
		}
	}
	for _, use := range c.buffers {
		if err := visit(use.of, use.access); err != nil {
			return err
		}
	}
	for _, b := range in.scratch.buffers {
		if b.Device() == s.Device() {
			if err := visit(b, machine.Write); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *instance) recordGraph(g *segment, e *graphEntry) (err error) {
	steps, flags := in.bound[g.from:g.to], make([]*machine.Buffer, g.to-g.from)
	for i := range steps {
		if err := in.resolve(&steps[i]); err != nil {
			return err
		}
		if e.stepwise = !steps[i].inGraph; e.stepwise {
			return nil
		}
		if flags[i], err = in.flagFor(&steps[i]); err != nil {
			return err
		}
		e.usesFlag = e.usesFlag || flags[i] != nil
	}
	e.graph, err = queueSteps(in.stream(g.device), steps, flags)
	return err
}

// queueSteps returns the work of some resolved steps as a graph.
func queueSteps(s *machine.Stream, steps []boundStep, flags []*machine.Buffer) (record.Graph, error) {
	return s.Driver().(record.Grapher).RecordGraph(func(recording driver.Stream) (err error) {
		redirected := s.Redirect(recording)
		for i := 0; i < len(steps) && err == nil; i++ {
			if b := &steps[i]; b.kind == callStep {
				err = b.call.Queue(redirected, flags[i])
			} else if src, dst := b.operands[0].View(), b.operands[1].View(); dst.Len > 0 && !view.Same(dst, src) {
				if dst.Blocked() {
					src, dst = new(src.Words()), new(dst.Words())
				}
				err = recording.(driver.StridedCopier).CopyStrided(dst.Width, dst.Dims(), dst.Region(), src.Region())
			}
		}
		return err
	})
}

// loadKernels prepares every step, and records each graph once without running it. That builds the kernels,
// allocates their scratch and counts their launches. The arguments and results have no memory yet, so they borrow a flag's.
func (in *instance) loadKernels() (err error) {
	defer in.detach()
	borrowed := map[*machine.Device]*machine.Buffer{}
	defer func() {
		for _, b := range borrowed {
			b.Release()
		}
	}()
	for _, g := range in.segments {
		if g.device != nil && borrowed[g.device] == nil {
			b, err := g.device.Stream().Alloc(alignment)
			if err != nil {
				return err
			}
			borrowed[g.device] = b
		}
	}
	for i := range in.externals {
		e := &in.externals[i]
		e.memory = new(movedTo(&e.whole, e.whole.Buffer.BackedBy(borrowed[e.whole.Device]), 0))
	}
	for i := range in.segments {
		g := &in.segments[i]
		steps, flags := in.bound[g.from:g.to], make([]*machine.Buffer, g.to-g.from)
		inGraph := g.device != nil
		for i := range steps {
			if err := in.resolve(&steps[i]); err != nil {
				return err
			}
			if inGraph = inGraph && steps[i].inGraph; steps[i].fault != nil {
				flags[i] = borrowed[g.device]
			}
		}
		if g.launches = len(steps); inGraph {
			graph, err := queueSteps(g.device.Stream(), steps, flags)
			if err != nil {
				return err
			}
			g.launches = graph.Launches()
			if err := graph.Free(); err != nil {
				return err
			}
		}
	}
	in.generation++
	return nil
}
