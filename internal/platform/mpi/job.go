package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// job is the state of MPI, which starts and ends once in a process.
var job struct {
	sync.Mutex
	comms int          // those that are open
	end   func() error // nil if other code started MPI
	ended bool
}

var start = sync.OnceValue(func() error {
	defer dynlib.KeepSignals()() // UCX, which many builds use, takes over SIGSEGV
	launcher, launched := findLauncher()
	if err := load(launcher.libraries); err != nil {
		return err
	}
	var running, threads, size int32
	err := call(initialized, uintptr(unsafe.Pointer(&running)))
	if err == nil && running == 0 {
		job.end, err = initialize()
	}
	if err == nil {
		err = errors.Join(call(queryThread, uintptr(unsafe.Pointer(&threads))), call(commSize, commWorld.value, uintptr(unsafe.Pointer(&size))))
	}
	switch {
	case err != nil:
		return err
	case threads < threadMultiple:
		return errors.New("the MPI library does not give MPI_THREAD_MULTIPLE, which goroutines need")
	case launched != 0 && int(size) != launched:
		return fmt.Errorf("%s is %d, but the MPI library finds %d rank(s); set TENON_MPI to the path of the launcher's own library",
			launcher.variable, launched, size)
	}
	return nil
})

// initialize starts MPI on a thread of its own, since the same thread must end it.
func initialize() (end func() error, err error) {
	results, ending := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		results <- call(initThread, 0, 0, threadMultiple, uintptr(unsafe.Pointer(new(int32))))
		<-ending
		results <- call(finalize)
	}()
	return func() error {
		defer dynlib.KeepSignals()()
		close(ending)
		return <-results
	}, <-results
}

// Join returns a new communicator of all the job's ranks, once they have all called it.
func Join() (*Comm, error) {
	job.Lock()
	defer job.Unlock()
	if job.ended {
		return nil, errs.Newf(errs.ErrClosed, "MPI ended when the last group was closed, and cannot start again; keep one group open")
	}
	if err := start(); err != nil {
		return nil, errs.Newf(errs.ErrUnavailable, "%w", err)
	}
	c := new(Comm)
	if err := call(commDup, commWorld.value, uintptr(unsafe.Pointer(&c.handle))); err != nil {
		return nil, err
	}
	job.comms++
	return c, errors.Join(
		call(commSetErrhandler, c.handle, errorsReturn.value),
		call(commRank, c.handle, uintptr(unsafe.Pointer(&c.rank))),
		call(commSize, c.handle, uintptr(unsafe.Pointer(&c.size))))
}

// Free frees c, which no call may be using.
func (c *Comm) Free() error {
	job.Lock()
	defer job.Unlock()
	job.comms--
	return call(commFree, uintptr(unsafe.Pointer(&c.handle)))
}

// EndIfUnused ends MPI if no communicator is open. Launchers take a rank that exits without that to have failed.
func EndIfUnused() error {
	job.Lock()
	defer job.Unlock()
	if job.comms > 0 || job.end == nil || job.ended {
		return nil
	}
	job.ended = true
	return job.end()
}
