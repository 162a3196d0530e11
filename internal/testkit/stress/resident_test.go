package stress

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// inOwnProcess runs a test in a new process, under the given ulimit -v.
func inOwnProcess(t *testing.T, addressLimit string, test func()) {
	const variable = "TENON_TEST_CHILD"
	if os.Getenv(variable) != "" {
		test()
		return
	}
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("it starts another process, and needs Linux's ulimit and /proc")
	}
	child := exec.Command("sh", "-c", `ulimit -v "$2"; exec "$0" -test.v -test.run "^$1$"`, check.Must(os.Executable()), t.Name(), addressLimit)
	child.Env = append(os.Environ(), variable+"=1", "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	output, err := child.CombinedOutput()
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%s", err, output)
	}
}

// status returns a figure of /proc/self/status in MiB.
func status(name string) (size int) {
	_, rest, _ := bytes.Cut(check.Must(os.ReadFile("/proc/self/status")), []byte(name+":"))
	check.Must(fmt.Sscan(string(rest), &size))
	return size >> 10
}

func ones(size int) (*tensor.Tensor, error) { return ops.Fill(tensor.Scalar[uint8](1), []int{size}) }

// grow appends step bytes to each of count tensors until they have size, and gives each old one to discard.
func grow(count, step, size int, discard func(*tensor.Tensor)) ([]*tensor.Tensor, error) {
	all, more := make([]*tensor.Tensor, count), repeated(tensor.U8, step)
	for i := range all {
		all[i] = repeated(tensor.U8, 0)
	}
	for all[0].Len() < size {
		for i, old := range all {
			grown, err := ops.Concat([]*tensor.Tensor{old, more}, 0)
			if err != nil {
				return all, err
			}
			all[i] = grown
			discard(old)
		}
	}
	return all, nil
}

func TestResidentMemoryFollowsUse(t *testing.T) {
	release := (*tensor.Tensor).Release
	for name, c := range map[string]struct {
		count, step, size int
		discard           func(*tensor.Tensor)
	}{
		"released": {1, 4 * mib, 120 * mib, release},
		"dropped":  {1, 4 * mib, 120 * mib, func(*tensor.Tensor) {}},
		"exposed":  {1, 4 * mib, 120 * mib, func(x *tensor.Tensor) { check.Must(tensor.Data[uint8](x)); x.Release() }},
		"small":    {256, 48 << 10, 768 << 10, release},
		"many":     {32, mib / 2, 6 * mib, release},
	} {
		t.Run(name, func(t *testing.T) {
			inOwnProcess(t, "unlimited", func() {
				hostmem.IdlePeriod = 200 * time.Millisecond
				all := check.Must(grow(c.count, c.step, c.size, c.discard))
				if peak, used := status("VmHWM"), (c.count+1)*c.size/mib; peak > 2*used+100 {
					t.Errorf("%d MiB were resident, with at most %d in use", peak, used)
				}
				for _, x := range all {
					c.discard(x)
				}
				waitUntil(t, func() bool { return status("RssAnon") < 40 })
			})
		})
	}
}

func TestAnIdleDeviceEmptiesItsCache(t *testing.T) {
	inOwnProcess(t, "unlimited", func() {
		hostmem.IdlePeriod = time.Millisecond
		d, drv := fake.New(t, fake.Bare)
		check.Must(tensor.ZerosOn(d, tensor.U8, mib)).Release()
		waitUntil(t, func() bool { return drv.Held() == 0 })
	})
}

func waitUntil(t *testing.T, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the memory was never given back")
		}
	}
}

// The system itself refuses here, which would end the process if the runtime were the one to ask.
func TestAnAddressSpaceThatRunsOut(t *testing.T) {
	inOwnProcess(t, "2000000", func() {
		for range 2 {
			all, err := grow(1, 32*mib, 1<<31-1, (*tensor.Tensor).Release)
			check.Fails(t, err, device.ErrOutOfMemory, "ulimit -v")
			reached := all[0].Len()
			all[0].Release()
			// The heap has taken most of the addresses, and the program can still go on.
			for _, size := range []int{8 << 10, 3 * mib, reached / 2, reached} {
				x := check.Must(ones(size))
				check.Values[uint8](t, check.Must(ops.Min(x)), 1)
				x.Release()
			}
			if granted := hoard(t, 1<<12, func() (any, error) { return tensor.Zeros(tensor.U8, 16*mib) }); granted*16*mib < reached {
				t.Errorf("only %d requests were granted", granted)
			}
		}
	})
}
