package parallel

import (
	"errors"
	"sync"
	"sync/atomic"
)

// A job is one call of For. Its grains are divided into equal partitions, one for each participant,
// so that repeated calls give a thread the memory that is already in its cache.
type job struct {
	body       func(lo, hi int)
	n, grain   int
	partitions []partition
	threads    int
	upcoming   *PrefetchPlan
	failure    atomic.Pointer[any] // the first panic of a helper
	woken      chan struct{}
	_          linePadding
	pending    atomic.Int32 // helpers that may still touch the job, plus callerAsleep
}

// A partition is a range of grains. Its owner takes from the front and the others from the back.
type partition struct {
	bounds atomic.Uint64 // first<<32 | end
	job    *job
	index  int
	helper *helper // to whom it was offered, if anyone
	_      linePadding
}

const (
	maxGrains    = 1 << 30
	callerAsleep = 1 << 30
)

var (
	jobs      = sync.Pool{New: func() any { return &job{woken: make(chan struct{}, 1)} }}
	errGoexit = errors.New("parallel: the loop body called runtime.Goexit")
)

func newJob(n, grain, threads int, body func(lo, hi int)) *job {
	grains := (n-1)/grain + 1
	if grains > maxGrains {
		grain *= (grains-1)/maxGrains + 1
		grains = (n-1)/grain + 1
	}
	count := min(threads, grains)
	j := jobs.Get().(*job)
	if j.body, j.n, j.grain, j.threads, j.upcoming = body, n, grain, threads, nil; isHeld() {
		j.upcoming = expected.Load()
	}
	if cap(j.partitions) < count {
		j.partitions = make([]partition, count)
	}
	j.partitions = j.partitions[:count]
	// Plain stores come first because their cache misses overlap, which those of atomic ones do not.
	for i := range j.partitions {
		s := &j.partitions[i]
		s.job, s.index, s.helper = j, i, nil
	}
	first := 0
	for i := range j.partitions {
		end := first + (grains-first+count-i-1)/(count-i)
		j.partitions[i].bounds.Store(uint64(first)<<32 | uint64(end))
		first = end
	}
	return j
}

// recruit offers every partition but the caller's to an idle helper, and returns how many it found.
func (j *job) recruit(candidates []helper) int {
	wanted := len(j.partitions) - 1
	j.pending.Store(int32(wanted))
	found, started := 0, false
	for i := 0; i < len(candidates) && found < wanted; i++ {
		h, s := &candidates[i], &j.partitions[found+1]
		accepted, isNew := h.offer(s)
		if accepted {
			s.helper = h
			found++
		}
		started = started || isNew
	}
	if started {
		exposeNewGoroutines()
	}
	if found < wanted {
		j.pending.Add(int32(found - wanted))
	}
	return found
}

// work runs one partition, and then whatever is left of the others.
func (j *job) work(own int) {
	for i := range j.partitions {
		s := &j.partitions[(own+i)%len(j.partitions)]
		for {
			first, end := s.take(i == 0)
			if first == end {
				break
			}
			last := (end - 1) * j.grain
			j.body(first*j.grain, last+min(j.grain, j.n-last))
		}
	}
}

// take removes a third of the grains that are left. That makes few calls, and no thread ends long after the rest.
func (s *partition) take(front bool) (first, end int) {
	for {
		old := s.bounds.Load()
		lo, hi := old>>32, old&(1<<32-1)
		count := (hi - lo + 2) / 3
		switch {
		case count == 0:
			return 0, 0
		case front && s.bounds.CompareAndSwap(old, old+count<<32):
			return int(lo), int(lo + count)
		case !front && s.bounds.CompareAndSwap(old, old-count):
			return int(hi - count), int(hi)
		}
	}
}

func (j *job) abandon() {
	for i := range j.partitions {
		if old := j.partitions[i].bounds.Load(); old>>32 != old&(1<<32-1) {
			j.partitions[i].bounds.Store(0)
		}
	}
}

// fail records that a helper's body did not return. A nil cause stands for runtime.Goexit.
func (j *job) fail(cause any) {
	if cause == nil {
		cause = errGoexit
	}
	j.failure.CompareAndSwap(nil, &cause)
	j.abandon()
}

// leave is a helper's last use of the job.
func (j *job) leave() {
	if j.pending.Add(-1) == callerAsleep {
		j.woken <- struct{}{}
	}
}

// finish waits for the helpers that have started, and passes on a panic of theirs.
// It also runs when the caller's own body panics, so that no helper outlives the call.
func (j *job) finish() {
	j.abandon()
	for i := range j.partitions {
		if s := &j.partitions[i]; s.helper != nil && s.helper.withdraw(s) {
			j.pending.Add(-1)
		}
	}
	if !spinUntil(spinTime, func() bool { return j.pending.Load() == 0 }, pause) && j.pending.Add(callerAsleep) != callerAsleep {
		<-j.woken
	}
	if failure := j.failure.Load(); failure != nil {
		panic(*failure)
	}
	if j.partitions[1].helper != nil {
		extendBurst()
	}
	j.body = nil
	jobs.Put(j)
}
