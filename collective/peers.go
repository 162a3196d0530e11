package collective

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/mpi"
)

// peers keeps the ranks in step. Before any data moves they exchange signatures, and then confirm that all are still waiting.
//
// An exchange cannot be withdrawn. So one that its caller gives up on goes on in the background, and tells a late rank so.
type peers struct {
	comm       *mpi.Comm
	signatures []signature
	latest     chan struct{} // closed when the latest exchange in the background has ended

	health     context.Context // done once the group is broken
	markBroken context.CancelCauseFunc
}

func newPeers() (*peers, error) {
	comm, err := mpi.Join()
	if err != nil {
		return nil, err
	}
	p := &peers{comm: comm, signatures: make([]signature, comm.Size()), latest: make(chan struct{})}
	close(p.latest)
	p.health, p.markBroken = context.WithCancelCause(context.Background())
	return p, nil
}

// breakWith breaks the group if there is an error, and returns that.
func (p *peers) breakWith(err error) error {
	if err != nil {
		p.markBroken(err)
	}
	return err
}

func (p *peers) whyBroken() error {
	if p.health.Err() == nil {
		return nil
	}
	return fmt.Errorf("the group is broken by an earlier failure: %w", context.Cause(p.health))
}

// agree returns nil if all ranks are ready for the same call. problem is why this rank is not, and comes before any other error.
func (p *peers) agree(ctx context.Context, own signature, problem error) error {
	cancelled := ctx.Err()
	problem = cmp.Or(problem, cancelled)
	own.failed = problem != nil
	earlier := p.latest
	if ctx.Done() == nil {
		<-earlier
		return cmp.Or(problem, p.exchange(own))
	}
	var err error
	done := make(chan struct{})
	p.latest = done
	go func() {
		defer close(done)
		<-earlier
		err = p.exchange(own)
	}()
	if cancelled != nil {
		return problem
	}
	select {
	case <-done:
		return cmp.Or(problem, err)
	case <-ctx.Done():
		return cmp.Or(problem, p.breakWith(fmt.Errorf("some rank has not made this call: %w", ctx.Err())))
	}
}

func (p *peers) exchange(own signature) error {
	if err := mpi.Exchange(p.comm, p.signatures, &own); err != nil {
		return p.breakWith(err)
	}
	if rank := slices.IndexFunc(p.signatures, func(s signature) bool { return s.failed }); rank >= 0 {
		return fmt.Errorf("rank %d failed in its call of %v, and has the reason", rank, p.signatures[rank].kind)
	}
	if rank := slices.IndexFunc(p.signatures, func(s signature) bool { return s != own }); rank >= 0 {
		return errs.Argumentf("the ranks disagree: rank %d calls %v, and rank %d calls %v", p.comm.Rank(), own, rank, p.signatures[rank])
	}
	return p.confirm(p.comm)
}

// confirm returns nil if no rank has given up, and otherwise breaks the group on all of them.
func (p *peers) confirm(comm *mpi.Comm) error {
	broken := make([]bool, comm.Size())
	if err := mpi.Exchange(comm, broken, new(p.health.Err() != nil)); err != nil {
		return p.breakWith(err)
	}
	if rank := slices.Index(broken, true); rank >= 0 {
		return p.breakWith(fmt.Errorf("rank %d has given up waiting", rank))
	}
	return nil
}

// agreeToClose waits until all ranks are closing. Until then it answers, and so fails, each call that another rank makes.
func (p *peers) agreeToClose() error {
	<-p.latest
	for own := (signature{kind: closing}); ; {
		if err := mpi.Exchange(p.comm, p.signatures, &own); err != nil {
			return err
		}
		if !slices.ContainsFunc(p.signatures, func(s signature) bool { return s != own }) {
			return nil
		}
	}
}
