// Package collective combines tensors across the processes of a job, for a model or a data set that outgrows one GPU or machine.
//
// Start the program with mpirun or srun. MPI carries host tensors, and NCCL carries CUDA's. Both are loaded at run time,
// and a program that is started alone is a group of one, which needs neither.
//
// # Calls
//
// Every rank makes the same calls on a group in the same order, with the same dtypes and shapes. The ranks check that
// before any data moves. If they disagree, or one cannot make its call, each gets an error and the group stays usable.
//
// A call takes any view, and the options ops.Into and ops.On. It waits until all ranks have made it. On the host's default stream
// it also waits for the data. On other streams the transfer is queued like an op, and its failure comes from the next Sync or read.
//
// # Ranks that fail
//
// The context bounds the waiting, and its deadline also bounds a queued transfer. Once a call has run out of time,
// its destination has any values and the group is broken: later calls fail, and only [Group.Close] is of use.
package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/mpi"
)

// A Group is this process's place among all the ranks of a job.
// Calls from several goroutines take turns, in an order that other ranks need not share, so give each its own group.
type Group struct {
	device     *machine.Device
	rank, size int

	busy   chan struct{} // holds a value during a call
	closed bool

	// These are nil in a group of one, and gpu is unless the device is CUDA's.
	peers *peers
	host  *hostTransport
	gpu   *cudaTransport
}

// Open joins the job that started this process, and returns once all its ranks have called Open.
// The group takes tensors on d and on the host. A process may have several groups, which all ranks open in the same order.
//
// If MPI or NCCL is needed and missing, the error names the library and matches device.ErrUnavailable.
func Open(d *device.Device) (*Group, error) {
	if d.Stream() == nil {
		return nil, failed(open, errs.Argumentf("the device is nil"))
	}
	g := &Group{device: (*machine.Device)(d), size: 1, busy: make(chan struct{}, 1)}
	if mpi.Alone() {
		return g, nil
	}
	if err := g.join(); err != nil {
		return nil, failed(open, err)
	}
	return g, nil
}

func (g *Group) join() (err error) {
	if g.peers, err = newPeers(); err != nil {
		return err
	}
	g.rank, g.size = g.peers.comm.Rank(), g.peers.comm.Size()
	if g.host, err = newHostTransport(g.peers); err != nil {
		return err
	}
	if gpu, ok := g.device.Driver().(*cuda.Device); ok {
		g.gpu, err = newCUDATransport(g.peers, g.device, gpu)
	} else {
		err = g.peers.agree(context.Background(), signature{kind: open}, nil)
	}
	if err != nil {
		// MPI goes on, since the caller may try another device.
		return errors.Join(err, g.host.close(), g.peers.comm.Free())
	}
	return nil
}

func failed(k kind, err error) error { return fmt.Errorf("collective.%v: %w", k, err) }

// Rank returns this process's number, from 0 to Size() - 1.
func (g *Group) Rank() int {
	if g == nil {
		return 0
	}
	return g.rank
}

// Size returns the number of ranks.
func (g *Group) Size() int {
	if g == nil {
		return 0
	}
	return g.size
}

var errNoGroup = errs.Argumentf("the group is nil or zero; make one with Open")

// enter waits for the group's turn. If it succeeds, leave must follow.
func (g *Group) enter(ctx context.Context) error {
	if g.Size() == 0 {
		return errNoGroup
	}
	select {
	case g.busy <- struct{}{}:
	default:
		select {
		case g.busy <- struct{}{}:
		case <-ctx.Done():
			if g.peers == nil {
				return ctx.Err()
			}
			return g.peers.breakWith(fmt.Errorf("waiting for another goroutine's call: %w", ctx.Err()))
		}
	}
	var err error
	if g.closed {
		err = errs.Newf(errs.ErrClosed, "the group is closed")
	} else if g.peers != nil {
		err = g.peers.whyBroken()
	}
	if err != nil {
		g.leave()
	}
	return err
}

func (g *Group) leave() { <-g.busy }

// closeGrace is how long a broken group waits for the other ranks to close.
const closeGrace = 2 * time.Second

// Close waits for the group's queued transfers, and for all ranks to call it. Closing again does nothing.
// Call it before the process exits, or the launcher reports a failure.
// Closing the last open group ends MPI, which cannot start again in this process.
//
// A broken group waits two seconds at most. After that Close returns an error, and the process should exit.
func (g *Group) Close() error {
	if g.Size() == 0 {
		return failed(closing, errNoGroup)
	}
	g.busy <- struct{}{}
	defer g.leave()
	wasClosed := g.closed
	if g.closed = true; wasClosed || g.peers == nil {
		return nil
	}
	left := make(chan error, 1)
	go func() { left <- g.leaveJob() }()
	var err error
	select {
	case err = <-left:
	case <-g.peers.health.Done():
		select {
		case err = <-left:
		case <-time.After(closeGrace):
			err = fmt.Errorf("some rank has not closed: %w", g.peers.whyBroken())
			if g.gpu != nil {
				g.gpu.abort(err)
			}
		}
	}
	if err != nil {
		return failed(closing, err)
	}
	return nil
}

func (g *Group) leaveJob() error {
	g.host.transfers.Wait()
	if g.gpu != nil {
		g.gpu.watching.Wait()
	}
	if err := g.peers.agreeToClose(); err != nil {
		return err
	}
	var err error
	if g.gpu != nil {
		err = g.gpu.close()
	}
	return cmp.Or(errors.Join(err, g.host.close(), g.peers.comm.Free()), mpi.EndIfUnused())
}
