// Package plans runs a model's function through a bounded set of plans.
//
// A plan serves one set of shapes, and holds a workspace. So sizes are rounded up to a few buckets,
// and only the plans that were used last are kept.
package plans

import (
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// Capacity is the most plans that a Cache keeps.
const Capacity = 16

// Bucket rounds a size up by less than a quarter, to one of 1, 2, …, 8, 10, 12, 14, 16, 20, 24 and so on.
func Bucket(size int) int {
	step := 1 << max(bits.Len(uint(size))-3, 0)
	return (size + step - 1) / step * step
}

// A Cache may be used by many goroutines at once.
type Cache struct {
	// Forward has one result. The first axis of that and of every argument is a batch of independent items.
	Forward plan.Func

	mu      sync.Mutex
	entries []*entry // the latest first
}

type entry struct {
	plan  *plan.Plan
	specs []*tensor.Tensor // of its arguments
	users sync.WaitGroup
}

// Run returns the result of Forward. It pads the batch to its bucket with zeros, and drops their results.
func (c *Cache) Run(args ...*tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	if args[0].Rank() == 0 {
		return nil, errors.Join(tensor.ErrArgument, errors.New("the input has no axis for a batch"))
	}
	batch := args[0].Dim(0)
	if Bucket(batch) == batch {
		return c.run(args)
	}
	padded := make([]*tensor.Tensor, len(args))
	for i, arg := range args {
		shape := append([]int{Bucket(batch) - batch}, arg.Shape()[1:]...)
		padded[i] = s.Track(ops.Concat([]*tensor.Tensor{arg, s.Track(tensor.ZerosOn(arg.Device(), arg.DType(), shape...))}, 0))
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	return s.Keep(s.Track(s.Track(c.run(padded)).Narrow(0, 0, batch))), s.Err()
}

func (c *Cache) run(args []*tensor.Tensor) (*tensor.Tensor, error) {
	e, evicted, err := c.acquire(args)
	if err != nil {
		return nil, err
	}
	results, err := e.plan.Run(args)
	e.users.Done()
	if err := errors.Join(err, closeAll(evicted)); err != nil {
		return nil, err
	}
	return results[0], nil
}

// acquire finds or makes the plan for some arguments, and counts the caller among its users.
func (c *Cache) acquire(args []*tensor.Tensor) (e *entry, evicted []*entry, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.entries, func(e *entry) bool { return slices.EqualFunc(e.specs, args, alike) }); at >= 0 {
		e = c.entries[at]
		c.entries = slices.Delete(c.entries, at, at+1)
	} else if e, err = newEntry(c.Forward, args); err != nil {
		return nil, nil, err
	}
	if c.entries = slices.Insert(c.entries, 0, e); len(c.entries) > Capacity {
		c.entries, evicted = c.entries[:Capacity], slices.Clone(c.entries[Capacity:])
	}
	e.users.Add(1)
	return e, evicted, nil
}

func alike(a, b *tensor.Tensor) bool {
	return a.Device() == b.Device() && a.DType() == b.DType() && slices.Equal(a.Shape(), b.Shape())
}

func newEntry(forward plan.Func, args []*tensor.Tensor) (_ *entry, err error) {
	e := &entry{specs: make([]*tensor.Tensor, len(args))}
	for i, arg := range args {
		if e.specs[i], err = tensor.Spec(arg.Device(), arg.DType(), arg.Shape()...); err != nil {
			return nil, err
		}
	}
	e.plan, err = plan.New(forward, e.specs...)
	return e, err
}

// String lists the steps of the plan that was used last.
func (c *Cache) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) == 0 {
		return "no plan yet"
	}
	return c.entries[0].plan.String()
}

// Close frees the plans.
func (c *Cache) Close() error {
	c.mu.Lock()
	entries := c.entries
	c.entries = nil
	c.mu.Unlock()
	return closeAll(entries)
}

// closeAll closes plans that are no longer in the cache, each after its last user.
func closeAll(entries []*entry) (err error) {
	for _, e := range entries {
		e.users.Wait()
		err = errors.Join(err, e.plan.Close())
	}
	return err
}
