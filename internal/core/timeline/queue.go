package timeline

import (
	"errors"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/core/machine"
)

const (
	// collectEvery is how many spans are queued on a stream between looks for those that have run.
	collectEvery = 64

	// MaxPending bounds the spans, and so the events, that wait on a stream. Any more go untimed:
	// to wait for room could deadlock a stream that a callback holds.
	MaxPending = 1 << 13
)

// A queue holds the spans that a stream has yet to be seen to finish, in the order of their end events.
type queue struct {
	recorder *recorder
	stream   *machine.Stream

	mu      sync.Mutex
	pending []*Span
	pushed  int

	// A device's clock is tied to the host's through the end of the span before. Short steps keep
	// the precision of CUDA's float32 milliseconds.
	last   *machine.Event
	lastAt time.Time
}

func (r *recorder) queueOf(stream *machine.Stream) *queue {
	q, ok := r.queues.Load(stream)
	if !ok {
		q, _ = r.queues.LoadOrStore(stream, &queue{recorder: r, stream: stream})
	}
	return q.(*queue)
}

// mark returns the event that starts a span, or nil if it cannot be timed.
func (q *queue) mark() *machine.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) >= MaxPending {
		if q.collect(); len(q.pending) >= MaxPending {
			return nil
		}
	}
	start, _ := q.stream.Record() // a broken stream is for the work itself to report
	return start
}

func (q *queue) push(s *Span) {
	q.mu.Lock()
	end, _ := q.stream.Record()
	s.end = end
	q.pending = append(q.pending, s)
	if q.pushed++; q.pushed%collectEvery == 0 {
		q.collect()
	}
	q.mu.Unlock()
	// A download has waited for the stream already, and is often the last thing that a program does.
	if s.Kind == Download {
		await(end)
		q.recorder.collectAll()
	}
}

// await waits for the end of a span. It must not have the lock, since the stream may be waiting for another caller.
func await(end *machine.Event) {
	if end != nil && end.Hold() {
		_ = end.Await() // the span then goes untimed
		end.Free()
	}
}

// collect delivers the spans that have run. It needs the lock.
func (q *queue) collect() {
	for len(q.pending) > 0 {
		s := q.pending[0]
		var done bool
		if s.end != nil {
			var err error
			if done, err = s.end.Done(); !done && err == nil {
				return
			}
		}
		q.pending[0], q.pending = nil, q.pending[1:]
		if done && q.place(s) == nil {
			q.last, s.end, q.lastAt = s.end, q.last, s.Finished
		}
		s.start.Free()
		s.end.Free()
		q.recorder.deliver(s)
	}
}

// place works out when a span ran, by the host's clock.
func (q *queue) place(s *Span) error {
	length, err := s.end.Elapsed(s.start)
	// Work starts after it is called, which is all that is known of an idle stream. Perfetto can lose the flow of a tie.
	started := s.Called.Add(time.Nanosecond)
	if q.last != nil {
		gap, gapErr := s.start.Elapsed(q.last)
		err = errors.Join(err, gapErr)
		if gap < 0 { // another goroutine's work lies inside this span, and has been counted
			length, gap = length+gap, 0
		}
		// Nor can it end in the future, which keeps a fast clock from drifting ahead.
		gap = max(min(gap, time.Since(q.lastAt)-length), 0)
		if at := q.lastAt.Add(gap); at.After(started) {
			started = at
		}
	}
	if err == nil {
		s.Started, s.Finished = started, started.Add(max(length, 0))
	}
	return err
}

// collectAll delivers what has run on every stream, and forgets those that have closed.
func (r *recorder) collectAll() {
	for _, value := range r.queues.Range {
		q := value.(*queue)
		q.mu.Lock()
		closed := q.stream.Closed()
		if q.collect(); closed && len(q.pending) == 0 {
			q.last.Free()
			q.last = nil
			r.queues.Delete(q.stream)
		}
		q.mu.Unlock()
	}
}

// awaitAll delivers every span that has been queued so far.
func (r *recorder) awaitAll() {
	for _, value := range r.queues.Range {
		q := value.(*queue)
		var end *machine.Event
		q.mu.Lock()
		for i := len(q.pending) - 1; i >= 0 && end == nil; i-- {
			end = q.pending[i].end
		}
		q.mu.Unlock()
		await(end)
	}
	r.collectAll()
}
