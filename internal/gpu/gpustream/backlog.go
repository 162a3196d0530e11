package gpustream

import (
	"sync"
	"sync/atomic"
)

// A backlog is work that has been queued on a stream but not yet given to the driver.
// A goroutine runs the steps in order, and ends when none is left.
type backlog struct {
	active atomic.Bool // some step has not returned, so new work must go behind it

	mu    sync.Mutex
	steps []func() error
	err   error // the first that a step returned and nobody has been told of
}

func (b *backlog) add(step func() error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.steps = append(b.steps, step)
	if !b.active.Swap(true) {
		go b.run()
	}
}

func (b *backlog) run() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.steps) > 0 {
		step := b.steps[0]
		b.steps[0], b.steps = nil, b.steps[1:]
		b.mu.Unlock()
		err := step()
		b.mu.Lock()
		if b.err == nil {
			b.err = err
		}
	}
	b.active.Store(false)
}

// wait returns when the steps added so far have run.
func (b *backlog) wait() {
	if !b.active.Load() {
		return
	}
	reached := make(chan struct{})
	b.add(func() error {
		close(reached)
		return nil
	})
	<-reached
}

// takeError returns a step's error, once.
func (b *backlog) takeError() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.err
	b.err = nil
	return err
}

// peekError returns the error that takeError would.
func (b *backlog) peekError() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
