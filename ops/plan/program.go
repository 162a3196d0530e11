package plan

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/core/machine"
)

// A program is a list of steps that is ready to run, and the instances that run it.
type program struct {
	*tape
	aliasing
	steps     []*step
	overtaken []int // see hostWorkFirst
	workspace workspace
	segments  []segment
	devices   []*machine.Device // those that anything is on
	hostBytes int               // that the calls on the host read and write

	mu        sync.Mutex
	available sync.Cond
	idle      []*instance
	instances int
}

// A segment is a range of steps. They form a graph on a device, or, if that is nil, run one by one.
type segment struct {
	from, to int
	device   *machine.Device
	launches int
}

// compile makes a program and its first instance, so that a lack of memory or a kernel that does not build is found now.
func compile(t *tape, steps []*step, argsOverlap bool) (*program, error) {
	steps, err := lower(t, steps, aliasing{argsOverlap})
	if err != nil {
		return nil, err
	}
	steps, overtaken := hostWorkFirst(steps, aliasing{argsOverlap})
	p := &program{tape: t, aliasing: aliasing{argsOverlap}, steps: steps, overtaken: overtaken, workspace: layOut(steps), instances: 1}
	p.available.L = &p.mu
	for _, st := range slices.Concat(t.args, t.results) {
		p.useDevice(st.whole.Device)
	}
	for i, s := range steps {
		p.useDevice(s.device())
		p.hostBytes += s.hostBytes()
		var d *machine.Device
		if s.replayable() {
			d = s.device()
		}
		if last := len(p.segments) - 1; last >= 0 && p.segments[last].device == d {
			p.segments[last].to++
		} else {
			p.segments = append(p.segments, segment{from: i, to: i + 1, device: d})
		}
	}
	first, err := newInstance(p, nil)
	if err != nil {
		return nil, err
	}
	p.idle = append(p.idle, first)
	if err := first.loadKernels(); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// wakingBytes is about the least traffic whose steps repay waking the host's threads: 150 µs of one thread's time.
const wakingBytes = 4 << 20

// hostBytes returns the size of the operands of a call on the host, up to wakingBytes each.
func (s *step) hostBytes() (total int) {
	for _, h := range slices.Concat(s.inputs, s.outputs) {
		if h != nil && s.kind == callStep && s.device() == host {
			total += min(h.View().Size(), wakingBytes)
		}
	}
	return total
}

func (p *program) useDevice(d *machine.Device) {
	if !slices.Contains(p.devices, d) {
		p.devices = append(p.devices, d)
	}
}

// acquire returns an instance for one run. It prefers one that last ran on the same stream, which need not wait for
// another. Each has a workspace, so there are no more than there are threads, or two,
// unless those may be held up by a callback.
func (p *program) acquire(on *machine.Stream) (*instance, error) {
	p.mu.Lock()
	for {
		at := len(p.idle) - 1
		for at >= 0 && !p.idle[at].isFreeFor(on) {
			at--
		}
		full := at < 0 && p.instances >= max(runtime.GOMAXPROCS(0), 2) && !machine.AnyStreamHeld()
		if full && len(p.idle) > 0 {
			at = 0
		}
		if at >= 0 {
			in := p.idle[at]
			p.idle = slices.Delete(p.idle, at, at+1)
			p.mu.Unlock()
			return in, nil
		}
		if !full {
			break
		}
		p.available.Wait()
	}
	p.instances++
	p.mu.Unlock()
	in, err := newInstance(p, on)
	if err != nil {
		p.release(nil)
	}
	return in, err
}

// release takes an instance back, or notes that one could not be made.
func (p *program) release(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in == nil {
		p.instances--
	} else {
		p.idle = append(p.idle, in)
	}
	p.available.Signal()
}

// close frees the instances, none of which is running.
func (p *program) close() (err error) {
	if p == nil {
		return nil
	}
	for _, in := range p.idle {
		err = errors.Join(err, in.close())
	}
	p.idle = nil
	return err
}
