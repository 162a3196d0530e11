package collective

import (
	"context"
	"fmt"
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/platform/mpi"
	"github.com/tenon/tenon/tensor"
)

// A hostTransport moves host tensors with MPI.
type hostTransport struct {
	peers     *peers
	comm      *mpi.Comm // not the peers' own, since a queued transfer can overlap the next call
	order     *machine.Buffer
	transfers sync.WaitGroup // those that are queued or running
}

func newHostTransport(p *peers) (*hostTransport, error) {
	order, err := inline.Alloc(1)
	if err != nil {
		return nil, err
	}
	comm, err := mpi.Join()
	return &hostTransport{peers: p, comm: comm, order: order}, err
}

func (h *hostTransport) close() error { return h.comm.Free() }

func (h *hostTransport) turn() *machine.Buffer { return h.order }

// MPI has no half types. Some builds also saturate sums of 8 and 16 bits, or compare unsigned integers as if signed.
func (h *hostTransport) reducesAs(dt tensor.DType, how Reduction) tensor.DType {
	switch {
	case dt == tensor.F16 || dt == tensor.BF16:
		return tensor.F32
	case tensor.FloatTypes.Has(dt):
		return dt
	case how == Sum && dt.Size() < 4:
		return tensor.I32
	}
	return [...]tensor.DType{1: tensor.I8, 2: tensor.I16, 4: tensor.I32, 8: tensor.I64}[dt.Size()]
}

func (h *hostTransport) move(ctx context.Context, s *machine.Stream, t transfer) error {
	h.transfers.Add(1)
	t.dst.Buffer.Retain()
	t.src.Buffer.Retain()
	if s.Inline() {
		return h.await(ctx, t)
	}
	deadline, hasDeadline := ctx.Deadline()
	s.Queue(func() error {
		ctx, cancel := context.Background(), func() {} // the caller's is often cancelled as soon as the call returns
		if hasDeadline {
			ctx, cancel = context.WithDeadline(ctx, deadline)
		}
		defer cancel()
		if err := h.await(ctx, t); err != nil {
			return failed(t.kind, err)
		}
		return nil
	})
	return nil
}

// pieceGrace is how long a call that has run out of time waits for its piece, so that nothing is written after it returns.
// That is missed only if a rank stalls in the middle of the piece.
const pieceGrace = 250 * time.Millisecond

// await runs a transfer, and drops the references that move took. MPI cannot be interrupted, so it may be left running.
func (h *hostTransport) await(ctx context.Context, t transfer) error {
	done := make(chan error, 1)
	run := func() {
		defer h.transfers.Done()
		defer t.dst.Free()
		defer t.src.Free()
		err := h.peers.whyBroken() // an earlier transfer may still have the communicator
		if err == nil {
			err = h.run(&t)
		}
		done <- h.peers.breakWith(err)
	}
	if ctx.Done() == nil {
		run()
	} else {
		go run()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	err := h.peers.breakWith(fmt.Errorf("the transfer has not finished: %w", ctx.Err()))
	select {
	case <-done:
	case <-time.After(pieceGrace):
	}
	return err
}

// A transfer goes in pieces of about this many bytes, since MPI's counts have 32 bits and it cannot stop within a call.
const pieceSize = 16 << 20

var mpiOps = [...]mpi.Op{Sum: mpi.Sum, Max: mpi.Max, Min: mpi.Min}

func (h *hostTransport) run(t *transfer) error {
	dst, src, ranks := t.dst.Bytes(), t.src.Bytes(), h.comm.Size()
	part, step := min(len(dst), len(src)), pieceSize
	if len(dst) != len(src) {
		step = max(pieceSize/ranks, 64<<10) &^ 63
	}
	var packed []byte // the pieces of a ReduceScatter's parts
	if t.kind == reduceScatter && part > step {
		b, err := inline.Alloc(ranks * step)
		if err != nil {
			return err
		}
		defer b.Release()
		packed = unsafe.Slice((*byte)(b.Host()), b.Size())
	}
	var err error
	for start := 0; start < part && err == nil; start += step {
		if start > 0 {
			if err := h.peers.confirm(h.comm); err != nil {
				return err
			}
		}
		end := start + min(step, part-start)
		switch {
		case t.kind == allReduce:
			err = h.comm.AllReduce(dst[start:end], src[start:end], t.dtype, mpiOps[t.how])
		case t.kind == broadcast:
			err = h.comm.Broadcast(dst[start:end], t.root)
		case t.kind == allGather:
			err = h.comm.AllGather(dst[start:], src[start:end], part)
		case packed == nil:
			err = h.comm.ReduceScatter(dst, src, t.dtype, mpiOps[t.how])
		default:
			for rank := range ranks {
				copy(packed[rank*(end-start):], src[rank*part:][start:end])
			}
			err = h.comm.ReduceScatter(dst[start:end], packed, t.dtype, mpiOps[t.how])
		}
	}
	return err
}
