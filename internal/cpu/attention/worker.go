package attention

import (
	"math/bits"
	"sync"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simdreduce "github.com/tenon/tenon/internal/simd/reduce"
)

type float = constraints.Float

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

	bundled  [mostPanels]panel[T]
	headroom float64 // what weights are divided by during redoOverflows; otherwise 0
	finite   simdreduce.FiniteCheck

	queries, states, scores, factors buffer[T]
	keys, values, converted          buffer[T]
	redoneState                      buffer[T]
	stored                           buffer[T] // elements on their way to or from another type
	laterStates, laterScores         stack[T]  // second halves of pairwise sums

	onUnit unitScratch[T]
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
		count := min(end-first, w.sharingKeys-first%w.sharingKeys)
		count = numeric.CeilDiv(count, numeric.CeilDiv(count, w.bundle))
		w.attend(first, w.bundled[:count])
		first += count
	}
}

// attend does some consecutive units that make a bundle.
func (w *worker[T]) attend(unit int, panels []panel[T]) {
	var part, seen int
	for i := range panels {
		p := &panels[i]
		p.region, part = w.locate(unit + i)
		w.prefetchResults(&p.region)
		seen = max(seen, w.visible(p.query+p.queries-1))
	}
	states := w.states.take(len(panels) * w.stateLength())
	w.sweepPairwise(panels, states, part*w.partKeys, min((part+1)*w.partKeys, seen), 0)
	if w.parts > 1 {
		copy(w.partials[unit*w.stateLength():], states)
		return
	}
	for i := range panels {
		w.finish(&panels[i].region, &panels[i].state)
	}
}

// sweepPairwise is sweep for any number of keys.
func (w *worker[T]) sweepPairwise(panels []panel[T], states []T, first, end, level int) {
	span := w.span
	if end-first <= span {
		w.sweep(panels, states, first, end, false)
		for i := range panels {
			if w.hiddenValueLeaked(&panels[i]) {
				w.sweep(panels, states, first, end, true)
				break
			}
		}
		return
	}
	// The halves must not depend on end, which depends on how panels were bundled.
	middle, later := first+span<<(bits.Len(uint((end-first-1)/span))-1), w.laterStates.take(level, len(states))
	w.sweepPairwise(panels, later, middle, end, level+1)
	w.sweepPairwise(panels, states, first, middle, level+1)
	for i := range panels {
		rows := panels[i].rows()
		panels[i].merge(w.stateIn(later, i), rows, w.ValueDepth, w.layoutOf(rows, w.ValueDepth))
	}
}

// sweep takes a bundle through a range of its keys, with its states in some memory.
func (w *worker[T]) sweep(panels []panel[T], states []T, first, end int, checksValues bool) {
	queryLength := w.Rows * w.queryWords()
	queries := w.queries.take(len(panels) * queryLength)
	for i := range panels {
		p := &panels[i]
		p.scaled, p.state = queries[i*queryLength:][:queryLength], w.stateIn(states, i)
		w.begin(p)
	}
	for ; first < end; first += w.block {
		b := block{first: first, count: min(w.block, end-first)}
		for i := range panels {
			if i > 0 && panels[i].keyHead != panels[i-1].keyHead {
				b.fetched = false
			}
			w.attendBlock(&panels[i], &b, checksValues)
		}
	}
}

// A stack holds a buffer for each level of a recursion.
type stack[T float] []buffer[T]

func (s *stack[T]) take(level, n int) []T {
	for len(*s) <= level {
		*s = append(*s, nil)
	}
	return (*s)[level].take(n)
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
