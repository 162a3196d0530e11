package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/mpi"
	"github.com/tenon/tenon/internal/platform/nccl"
	"github.com/tenon/tenon/tensor"
)

// A cudaTransport moves CUDA tensors with NCCL. A kernel of NCCL's waits for the other ranks' for ever,
// so a watchdog aborts those that outlast their deadlines.
type cudaTransport struct {
	peers  *peers
	device *machine.Device
	comm   *nccl.Comm
	order  *machine.Buffer

	watching sync.WaitGroup // the watchdog, which runs while any transfer is pending

	mu      sync.Mutex
	pending []pendingTransfer // oldest first
	aborted error
}

type pendingTransfer struct {
	kind     kind
	done     driver.Event
	deadline time.Time // zero for none
}

func newCUDATransport(p *peers, d *machine.Device, gpu *cuda.Device) (*cudaTransport, error) {
	c := &cudaTransport{peers: p, device: d}
	agree := func(problem error) error {
		return p.agree(context.Background(), signature{kind: open, onCUDA: true}, problem)
	}
	id, err := new(nccl.ID), nccl.Load()
	if err == nil && p.comm.Rank() == 0 {
		id, err = nccl.NewID(gpu)
	}
	if err := agree(err); err != nil {
		return nil, err
	}
	ids := make([]nccl.ID, p.comm.Size())
	if err := mpi.Exchange(p.comm, ids, id); err != nil {
		return nil, err
	}
	if c.comm, err = nccl.Join(gpu, &ids[0], p.comm.Rank(), p.comm.Size()); err != nil {
		return nil, agree(err)
	}
	c.order, err = d.Stream().Alloc(1)
	if err := agree(err); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *cudaTransport) close() error {
	if c.order != nil {
		c.order.Release()
	}
	return c.comm.Abort()
}

func (c *cudaTransport) turn() *machine.Buffer { return c.order }

func (c *cudaTransport) reducesAs(dt tensor.DType, _ Reduction) tensor.DType {
	if nccl.Reduces(dt) {
		return dt
	}
	return tensor.I32 // for 16-bit integers
}

var ncclOps = [...]nccl.Op{Sum: nccl.Sum, Max: nccl.Max, Min: nccl.Min}

func (c *cudaTransport) move(ctx context.Context, s *machine.Stream, t transfer) (err error) {
	place := func(v *view.View) nccl.Place {
		return nccl.Place{Memory: v.Buffer.Memory(), Offset: v.Offset * v.Width}
	}
	dst, src, size := place(&t.dst), place(&t.src), min(t.dst.Size(), t.src.Size())

	// The first use of an algorithm connects to the other ranks, and waits for them.
	stop := context.AfterFunc(ctx, func() { c.abort(failed(t.kind, fmt.Errorf("some rank has not connected: %w", ctx.Err()))) })
	switch t.kind {
	case allReduce:
		err = c.comm.AllReduce(s.Driver(), dst, src, size, t.dtype, ncclOps[t.how])
	case reduceScatter:
		err = c.comm.ReduceScatter(s.Driver(), dst, src, size, t.dtype, ncclOps[t.how])
	case allGather:
		err = c.comm.AllGather(s.Driver(), dst, src, size)
	default:
		err = c.comm.Broadcast(s.Driver(), dst, size, t.root)
	}
	if !stop() {
		err = fmt.Errorf("some rank has not connected: %w", ctx.Err())
	}
	if err == nil {
		err = c.watch(ctx, s, t.kind)
	}
	if err != nil {
		c.abort(failed(t.kind, err))
	}
	return err
}

// watch gives the watchdog the transfer that has just been queued.
func (c *cudaTransport) watch(ctx context.Context, s *machine.Stream, k kind) error {
	done, err := s.Driver().Record()
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending = append(c.pending, pendingTransfer{k, done, deadline}); len(c.pending) == 1 {
		c.watching.Go(c.watchdog)
	}
	return c.aborted
}

const watchInterval = 10 * time.Millisecond

func (c *cudaTransport) watchdog() {
	for idle := false; !idle; {
		time.Sleep(watchInterval)
		c.mu.Lock()
		pending := c.pending
		c.mu.Unlock()
		finished, err := c.inspect(pending)
		if err != nil {
			c.abort(err)
			finished = len(pending)
		}
		for _, p := range pending[:finished] {
			_ = p.done.Free() // a broken device fails its next call anyway
		}
		c.mu.Lock()
		c.pending = c.pending[finished:]
		idle = len(c.pending) == 0
		c.mu.Unlock()
	}
}

// inspect returns how many transfers have finished, or why the others must be ended.
func (c *cudaTransport) inspect(pending []pendingTransfer) (finished int, err error) {
	now := time.Now()
	for i, p := range pending {
		done, err := p.done.Done()
		if done {
			continue
		}
		late := func(p pendingTransfer) bool { return !p.deadline.IsZero() && p.deadline.Before(now) }
		if err = cmp.Or(err, c.comm.Err()); err == nil && slices.ContainsFunc(pending[i:], late) {
			err = fmt.Errorf("the transfer has not finished: %w", context.DeadlineExceeded)
		}
		if err != nil {
			return i, failed(p.kind, err)
		}
		return i, nil
	}
	return len(pending), nil
}

// abort breaks the group and ends its kernels. Readers hear of it before any kernel ends, since its results are then wrong.
func (c *cudaTransport) abort(err error) {
	c.peers.markBroken(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aborted != nil {
		return
	}
	if c.aborted = err; len(c.pending) > 0 {
		c.device.Spoil(err)
	}
	go func() { _ = c.comm.Abort() }() // close reports its error
}
