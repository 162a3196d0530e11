package attention

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/hostmem"
	"github.com/tenon/tenon/internal/parallel"
)

type float interface{ float32 | float64 }

// A job is one run of a problem.
type job[T float] struct {
	plan
	partials buffer[T] // each unit's state, if the keys are cut into parts
}

// A worker holds one thread's memory. T is the type that it computes in.
type worker[T float] struct {
	*job[T]
	own      job[T] // of the worker that leads a run
	pool     *sync.Pool
	helpFunc func(first, end int) // help, bound once so that a run allocates nothing

	bundled [mostPanels]panel[T]

	queries, states, scores, factors buffer[T]
	keys, values, converted          buffer[T]
	stored                           buffer[T] // elements on their way to or from another type
}

var singleWorkers, doubleWorkers sync.Pool

func newWorker[T float](pool *sync.Pool) *worker[T] {
	w, ok := pool.Get().(*worker[T])
	if !ok {
		w = &worker[T]{pool: pool}
		w.helpFunc = w.help
	}
	return w
}

func (w *worker[T]) release() {
	w.job, w.own.Problem = nil, Problem{} // the pool must not keep the operands alive
	w.pool.Put(w)
}

func run[T float](p *Problem, pool *sync.Pool) {
	w := newWorker[T](pool)
	w.job = &w.own
	w.prepare(p)
	units := w.units()
	if w.parts > 1 {
		w.partials.take(units * w.stateLength())
	}
	if grain := w.grain(); grain < units {
		parallel.For(units, grain, w.helpFunc)
	} else {
		w.work(0, units)
	}
	if w.parts > 1 {
		w.mergeParts()
	}
	w.release()
}

func (w *worker[T]) help(first, end int) {
	helper := newWorker[T](w.pool)
	helper.job = w.job
	helper.work(first, end)
	helper.release()
}

// work does a range of units, in bundles that have their keys in common.
func (w *worker[T]) work(first, end int) {
	for first < end {
		count := min(end-first, w.alike-first%w.alike)
		count = ceilDiv(count, ceilDiv(count, w.bundle))
		w.attend(first, w.bundled[:count])
		first += count
	}
}

// attend does some consecutive units that make a bundle.
func (w *worker[T]) attend(unit int, panels []panel[T]) {
	var part int
	for i := range panels {
		panels[i].region, part = w.locate(unit + i)
	}
	states := w.sweep(panels, part*w.partKeys, (part+1)*w.partKeys)
	if w.parts > 1 {
		copy(w.partials[unit*w.stateLength():], states)
		return
	}
	for i := range panels {
		w.finish(&panels[i].region, &panels[i].state)
	}
}

// sweep takes a bundle through a range of its keys, and returns the memory of its states.
func (w *worker[T]) sweep(panels []panel[T], first, end int) []T {
	queryLength, seen := w.Rows*w.Depth, 0
	queries, states := w.queries.take(len(panels)*queryLength), w.states.take(len(panels)*w.stateLength())
	for i := range panels {
		p := &panels[i]
		p.scaled, p.state = queries[i*queryLength:][:queryLength], w.stateIn(states, i)
		w.begin(p)
		seen = max(seen, w.visible(p.query+p.queries-1))
	}
	for end = min(end, seen); first < end; first += w.block {
		b := block{first: first, count: min(w.block, end-first)}
		for i := range panels {
			if i > 0 && panels[i].keyHead != panels[i-1].keyHead {
				b.fetched = false
			}
			w.meet(&panels[i], &b)
		}
	}
	return states
}

// attendSingly computes a region one position at a time, so that no query meets a value that comes after it.
func (w *worker[T]) attendSingly(r *region) {
	helper := newWorker[T](w.pool)
	helper.job = w.job
	for query := range r.queries {
		p := &helper.bundled[0]
		p.region = *r
		p.query, p.queries = r.query+query, 1
		helper.sweep(helper.bundled[:1], 0, w.Keys)
		helper.finish(&p.region, &p.state)
	}
	helper.release()
}

// A buffer is reusable memory that starts on a cache line.
type buffer[T float] []T

// take returns n elements with any values.
func (b *buffer[T]) take(n int) []T {
	if len(*b) <= n {
		const line, spare = 64, 32
		fresh := hostmem.Scratch[T](n + spare)
		*b = fresh[-uintptr(address(fresh))%line/unsafe.Sizeof(fresh[0]):]
	}
	return (*b)[:n]
}

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
