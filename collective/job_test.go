package collective_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/collective"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/mpitest"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/tensor"
)

// The tests named TestRank… run on every rank: alone, and in the jobs that TestJobs starts.
// Those named TestLast… leave their job unable to go on, so each gets its own.

// world keeps MPI running between tests.
var world *collective.Group

func TestMain(m *testing.M) {
	rank := cmp.Or(os.Getenv("OMPI_COMM_WORLD_RANK"), os.Getenv("PMI_RANK"))
	os.Setenv("NCCL_HOSTID", "rank"+rank) // NCCL lets ranks share a GPU if it takes them to be on different machines
	var err error
	if world, err = collective.Open(device.Host()); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	if status := m.Run(); status != 0 {
		os.Exit(status)
	}
	if err := world.Close(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// eachDevice runs a test with a new group of the host, of a device whose tensors go by way of the host, and of CUDA.
func eachDevice(t *testing.T, test func(t *testing.T, g *collective.Group, d *device.Device)) {
	for _, name := range []string{"cpu", "fake", "cuda"} {
		t.Run(name, func(t *testing.T) {
			g, d := openGroup(t, name)
			test(t, g, d)
			check.OK(t, g.Close())
		})
	}
}

func openGroup(tb testing.TB, name string) (*collective.Group, *device.Device) {
	if name == "fake" {
		d, _ := fake.New(tb, "fake")
		return check.Must(collective.Open(d)), d
	}
	d, err := device.Open(name)
	check.Need(tb, name, err)
	g, err := collective.Open(d)
	check.Need(tb, "nccl", err)
	return g, d
}

func needPeers(t *testing.T) {
	if world.Size() == 1 {
		t.Skip("it needs other ranks; TestJobs runs it")
	}
}

func TestJobs(t *testing.T) {
	mpitest.EachLauncher(t, func(t *testing.T, launcher mpitest.Launcher) {
		for _, ranks := range []int{2, 3} {
			t.Run(strconv.Itoa(ranks), func(t *testing.T) {
				output, err := launcher.Run(t, ranks, "-test.run=^TestRank", "-test.v")
				if passes := strings.Count(output, "--- PASS: TestRanksThatDisagree "); err != nil || passes != ranks {
					t.Errorf("%d ranks passed, and the job ended with %v:\n%s", passes, err, output)
				}
			})
		}
		for test, want := range map[string]string{
			"TestLastRankStalls":      "rank 0 got its errors",
			"TestLastTransferStalls":  "rank 0 got its errors",
			"TestLastRankExits":       "rank 1 exits",
			"TestLastGroupEndsTheJob": "rank 0 cannot open again",
		} {
			t.Run(test, func(t *testing.T) {
				output, _ := launcher.Run(t, 2, "-test.run=^"+test+"$")
				if check.Contains(t, output, want); strings.Contains(output, "FAIL") {
					t.Error(output)
				}
			})
		}
	})
}

func TestMissingLibrariesAreNamed(t *testing.T) {
	for _, c := range []struct {
		environment []string
		want        string
	}{
		{[]string{"PMI_SIZE=2", "TENON_MPI=/missing/libmpi.so"}, "cannot load /missing/libmpi.so"},
		{[]string{"OMPI_COMM_WORLD_SIZE=1", "TENON_MPI=/missing/libmpi.so"}, "PASS"},
	} {
		child := exec.Command(os.Args[0], "-test.run=^$")
		child.Env = slices.Concat(os.Environ(), c.environment)
		output, _ := child.CombinedOutput()
		check.Contains(t, string(output), c.want)
	}
}

// The last rank stops for good, as on a machine that has lost its network.
func TestLastRankStalls(t *testing.T) {
	needPeers(t)
	if world.Rank() > 0 {
		time.Sleep(time.Hour)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	check.Fails(t, check.ErrOf(world.AllReduce(ctx, tensor.Scalar(1.0), collective.Sum)), context.DeadlineExceeded, "some rank has not made this call")
	check.Fails(t, world.Close(), context.DeadlineExceeded, "some rank has not closed")
	leave(t, "rank 0 got its errors")
}

// The launcher ends the job, or else the deadline ends the call.
func TestLastRankExits(t *testing.T) {
	needPeers(t)
	if world.Rank() > 0 {
		leave(t, "rank 1 exits")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if world.Barrier(ctx) == nil {
		t.Error("the barrier was passed")
	}
	leave(t, "rank 0 got an error")
}

// leave ends the process without a word to the other ranks, unless the test has failed.
func leave(t *testing.T, lastWords string) {
	if t.Failed() {
		t.FailNow()
	}
	fmt.Println(lastWords)
	syscall.Exit(3)
}

func TestLastGroupEndsTheJob(t *testing.T) {
	needPeers(t)
	check.OK(t, world.Close())
	check.Fails(t, check.ErrOf(collective.Open(device.Host())), device.ErrClosed, "keep one group open")
	fmt.Println("rank", world.Rank(), "cannot open again")
}
