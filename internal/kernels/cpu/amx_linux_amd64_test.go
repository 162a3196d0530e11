package cpu_test

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Signals arrive while tiles are in use, and goroutines change threads between calls. Without AMX, the next best kernel runs.
func TestMatrixUnitsUnderSignals(t *testing.T) {
	x, w := smallIntegers(tensor.BF16, 48, 512), smallIntegers(tensor.BF16, 96, 512)
	want := check.Must(ops.Linear(x, w, nil, ops.Kernel("reference")))
	if pprof.StartCPUProfile(io.Discard) == nil { // it fails under -cpuprofile, which sends the same signals
		defer pprof.StopCPUProfile()
	}
	rounds := 4
	if isa.AMXBF16.Usable() {
		rounds = 2000
	}
	var all sync.WaitGroup
	for g := range 64 {
		all.Go(func() {
			for round := range rounds {
				if got, err := ops.Linear(x, w, nil); err != nil || !equal(got, want) {
					t.Errorf("goroutine %d, round %d: a wrong product, or %v", g, round, err)
					return
				}
				if (round+g)%64 == 0 {
					runtime.GC()
				}
			}
		})
	}
	all.Wait()
}

func TestALowerKernelRunsIfAMXIsRefused(t *testing.T) {
	const inChild = "TENON_TEST_REFUSE_AMX"
	if !isa.Has(cpuid.AMXBF16) || !isa.AMXBF16.Built() {
		t.Skip("it needs AMX")
	}
	if os.Getenv(inChild) == "" { // permission lasts as long as the process
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	refuseTiles(t)
	x := smallIntegers(tensor.BF16, 64, 256)
	if !equal(check.Must(ops.Linear(x, x, nil)), check.Must(ops.Linear(x, x, nil, ops.Kernel("reference")))) {
		t.Error("the product is wrong")
	}
	why := check.Must(ops.Explain("Linear", []*tensor.Tensor{x, x}, nil))
	if strings.Contains(why.Kernel, "amx") || !strings.Contains(why.String(), "the system refuses the use of AMX") {
		t.Errorf("Explain says:\n%s", why)
	}
}

// refuseTiles makes this process's request for AMX fail, as a container's seccomp profile can.
func refuseTiles(t *testing.T) {
	const number, firstArgument, requestPermission = 0, 16, 0x1023
	const load, skipUnless, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: number}, {Code: skipUnless, K: unix.SYS_ARCH_PRCTL, Jf: 3},
		{Code: load, K: firstArgument}, {Code: skipUnless, K: requestPermission, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, {Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // the filter holds for this thread, which makes the request
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		t.Fatal(errno)
	}
}
