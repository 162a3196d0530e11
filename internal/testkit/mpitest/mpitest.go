// Package mpitest starts the test binary as the ranks of a job on this machine.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/testkit/check"
)

// A Launcher is an mpirun and its options.
type Launcher []string

// local keeps the ranks to shared memory and the loopback interface, and lets them share cores in a container.
var local = []string{
	"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_plm=isolated",
	"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"UCX_TLS=self,posix", "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1",
}

// EachLauncher runs a test with Debian's MPICH and Open MPI. TENON_REQUIRE can name mpich and openmpi.
func EachLauncher(t *testing.T, test func(*testing.T, Launcher)) {
	for name, launcher := range map[string]Launcher{
		"mpich":   {"mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"},
		"openmpi": {"mpirun.openmpi", "--oversubscribe", "--bind-to", "none"},
	} {
		t.Run(name, func(t *testing.T) {
			check.Need(t, name, check.ErrOf(exec.LookPath(launcher[0])))
			test(t, launcher)
		})
	}
}

// Run returns the output of a job, and the error of its exit. A job that hangs fails the test.
func (l Launcher) Run(t *testing.T, ranks int, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	job := exec.CommandContext(ctx, l[0], slices.Concat(l[1:], []string{"-n", strconv.Itoa(ranks), os.Args[0]}, args)...)
	job.Env = append(os.Environ(), local...)
	job.Cancel = func() error { return job.Process.Signal(syscall.SIGTERM) } // so that it ends the ranks
	job.WaitDelay = 10 * time.Second
	output, err := job.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("the job hangs:\n%s", output)
	}
	return string(output), err
}
