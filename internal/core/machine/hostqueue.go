package machine

import (
	"sync"
	"time"

	"github.com/tenon/tenon/device/driver"
)

// inlineWork is the host's default stream, whose work has always finished.
type inlineWork struct{}

func (inlineWork) Record() (driver.Event, error) {
	e := newHostEvent()
	e.happen()
	return e, nil
}

func (inlineWork) Wait(e driver.Event) error { return e.Sync() }
func (inlineWork) Sync() error               { return nil }
func (inlineWork) Close() error              { return nil }

// A hostQueue runs tasks in order, on a goroutine that lives only while there are some.
type hostQueue struct {
	mu      sync.Mutex
	tasks   []func()
	running bool
}

func (q *hostQueue) push(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, task)
	if !q.running {
		q.running = true
		go q.run(nil)
	}
}

// run runs some tasks, and then the queue's.
func (q *hostQueue) run(batch []func()) {
	drained := false
	defer func() {
		if !drained {
			go q.run(batch) // a task has called runtime.Goexit
		}
	}()
	for !drained {
		for len(batch) > 0 {
			task := batch[0]
			batch[0], batch = nil, batch[1:]
			task()
		}
		q.mu.Lock()
		batch, drained = q.tasks, len(q.tasks) == 0
		q.tasks, q.running = nil, !drained
		q.mu.Unlock()
	}
}

func (q *hostQueue) Record() (driver.Event, error) {
	e := newHostEvent()
	q.push(e.happen)
	return e, nil
}

func (q *hostQueue) Wait(e driver.Event) error {
	done := e.(*hostEvent).done
	q.push(func() { <-done })
	return nil
}

func (q *hostQueue) Sync() error {
	e := newHostEvent()
	q.push(e.happen)
	return e.Sync()
}

func (q *hostQueue) Close() error { return nil }

type hostEvent struct {
	done chan struct{}
	at   time.Time
}

func newHostEvent() *hostEvent { return &hostEvent{done: make(chan struct{})} }

func (e *hostEvent) happen() {
	e.at = time.Now()
	close(e.done)
}

func (e *hostEvent) Done() (bool, error) {
	select {
	case <-e.done:
		return true, nil
	default:
		return false, nil
	}
}

func (e *hostEvent) Sync() error {
	<-e.done
	return nil
}

func (e *hostEvent) Since(start driver.Event) (time.Duration, error) {
	return e.at.Sub(start.(*hostEvent).at), nil
}

func (e *hostEvent) Free() error { return nil }
