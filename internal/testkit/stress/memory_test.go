package stress

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const mib = 1 << 20

// leaveRoom makes the host seem to have only about so many bytes more.
func leaveRoom(t *testing.T, room int64) {
	check.OK(t, device.Host().Trim())
	runtime.GC() // pooled memory takes two collections
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	actual, capacity := hostmem.Capacity, (int64(heap.Sys-heap.HeapReleased)+room)/15*16
	device.Host().Info() // it keeps the first capacity that it sees
	hostmem.Capacity = func() int64 { return capacity }
	t.Cleanup(func() { hostmem.Capacity = actual })
}

func repeated(dt tensor.DType, shape ...int) *tensor.Tensor {
	return check.Must(tensor.ScalarOf(dt, 1).BroadcastTo(shape...))
}

// hoard keeps what take returns until it fails, and returns how many times it did not.
func hoard(t *testing.T, most int, take func() (any, error)) int {
	t.Helper()
	var kept []any
	for range most {
		memory, err := take()
		if err != nil {
			check.Fails(t, err, device.ErrOutOfMemory)
			return len(kept)
		}
		kept = append(kept, memory)
	}
	t.Fatalf("all of %d requests were granted", most)
	return 0
}

func TestRequestsThatOnlyTogetherAreTooMuch(t *testing.T) {
	d, _ := fake.New(t, fake.Bare)
	for _, size := range []int{64 << 10, 8 * mib} {
		x := repeated(tensor.U8, size)
		for name, take := range map[string]func() (any, error){
			"Zeros":       func() (any, error) { return tensor.Zeros(tensor.U8, size) },
			"Neg":         func() (any, error) { return ops.Neg(x) },
			"Values":      func() (any, error) { return tensor.Values[uint8](x) },
			"Bytes":       func() (any, error) { return x.Bytes() },
			"AllocPinned": func() (any, error) { return d.AllocPinned(size) },
		} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				leaveRoom(t, 36*mib)
				// The second round gets the memory that the first has dropped.
				for range 2 {
					if granted := hoard(t, 64*mib/size, take) * size; granted < 24*mib {
						t.Errorf("only %d bytes were granted", granted)
					}
				}
			})
		}
	}
}

func TestGoroutinesCannotAllTakeTheLastMemory(t *testing.T) {
	leaveRoom(t, 40*mib)
	var all sync.WaitGroup
	var kept [16][]byte
	for i := range kept {
		all.Go(func() { kept[i], _ = hostmem.Make[byte](16 * mib) })
	}
	all.Wait()
	granted := 0
	for _, memory := range kept {
		granted += len(memory)
	}
	check.Equal(t, "the memory granted", granted, 32*mib)
}

func TestTheCacheAndTheUsersOwnMemoryCount(t *testing.T) {
	leaveRoom(t, 40*mib)
	check.Must(tensor.Zeros(tensor.U8, 32*mib)).Release()
	own := check.Must(repeated(tensor.U8, 24*mib).Bytes())
	check.Fails(t, check.ErrOf(tensor.Zeros(tensor.U8, 24*mib)), device.ErrOutOfMemory, "the process holds")
	runtime.KeepAlive(own)
}

func TestReleasedSmallTensorsMakeRoom(t *testing.T) {
	for name, take := range map[string]func() error{
		"Zeros": func() error { return check.ErrOf(tensor.Zeros(tensor.U8, 8*mib)) },
		"Bytes": func() error { return check.ErrOf(repeated(tensor.U8, 8*mib).Bytes()) },
	} {
		t.Run(name, func(t *testing.T) {
			leaveRoom(t, 36*mib)
			var s tensor.Scope
			hoard(t, 128, func() (any, error) { return s.Track(tensor.Zeros(tensor.U8, mib/2)), s.Err() })
			s.Close()
			check.OK(t, take())
		})
	}
}

// Each call's operands fit, as broadcast views. What its kernel would work in does not.
func TestScratchIsRefused(t *testing.T) {
	const n = 4 * mib
	line, wide := repeated(tensor.U8, n), repeated(tensor.F16, 1, 1, 64, 2*n)
	for name, call := range map[string]func() error{
		"TopK": func() error {
			_, _, err := ops.TopK(line, 0, n/2)
			return err
		},
		"Attention": func() error { return check.ErrOf(ops.Attention(wide, wide, repeated(tensor.F16, 1, 1, 64, 1), nil)) },
		"reference": func() error { return check.ErrOf(ops.Sum(repeated(tensor.U8, 2*n), ops.Kernel("reference"))) },
	} {
		t.Run(name, func(t *testing.T) {
			leaveRoom(t, 40*mib)
			check.Fails(t, call(), device.ErrOutOfMemory, "kernel")
		})
	}
}

func TestPrintingIsRefused(t *testing.T) {
	leaveRoom(t, 40*mib)
	check.Contains(t, repeated(tensor.U8, 7, 7, 7, 7, 7, 7, 7, 7).String(), "out of memory")
}

// Its op would join those that the other tests call, so it needs a process of its own.
func TestAVastListOfIntegersIsRefused(t *testing.T) {
	inOwnProcess(t, "unlimited", func() {
		counted := dispatch.Define(dispatch.Definition[struct{}]{
			Name: "Counted", Inputs: []dispatch.Argument{{Name: "list", Type: "T"}}, Outputs: []dispatch.Argument{{Name: "output", Type: "T"}},
			Types: dispatch.Types{"T": tensor.IndexTypes},
			Check: func(c *dispatch.Check, _ *struct{}) error {
				list, err := c.Ints(0)
				c.AddOutput(len(list))
				return err
			},
		})
		leaveRoom(t, 40*mib)
		check.Fails(t, check.ErrOf(ops.Call(counted.Name(), []*tensor.Tensor{repeated(tensor.I32, 100*mib)}, nil)), device.ErrOutOfMemory)
	})
}

func TestSizesThatNoHostHas(t *testing.T) {
	for _, n := range []int{-1, math.MaxInt, math.MaxInt / 8, hostmem.MaxBytes / 8} {
		if n > 0 && int64(n) < hostmem.Capacity()/8 {
			continue
		}
		check.Fails(t, check.ErrOf(hostmem.Make[int64](n)), device.ErrOutOfMemory)
	}
}
