// Package nccl runs collectives on CUDA memory through NVIDIA's NCCL, where that is installed.
package nccl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/tensor"
)

var (
	getErrorString    = dynlib.Proc{Name: "ncclGetErrorString"}
	getLastError      = dynlib.Proc{Name: "ncclGetLastError"} // since 2.13
	getUniqueID       = dynlib.Proc{Name: "ncclGetUniqueId"}
	commInitRank      = dynlib.Proc{Name: "ncclCommInitRank"}
	commAbort         = dynlib.Proc{Name: "ncclCommAbort"}
	commGetAsyncError = dynlib.Proc{Name: "ncclCommGetAsyncError"}
	allReduce         = dynlib.Proc{Name: "ncclAllReduce"}
	allGather         = dynlib.Proc{Name: "ncclAllGather"}
	reduceScatter     = dynlib.Proc{Name: "ncclReduceScatter"}
	broadcast         = dynlib.Proc{Name: "ncclBroadcast"}
)

// An Op is an ncclRedOp_t.
type Op uintptr

// The reductions.
const (
	Sum Op = 0
	Max Op = 2
	Min Op = 3
)

var dataTypes = map[tensor.DType]uintptr{
	tensor.I8: 0, tensor.U8: 1, tensor.I32: 2, tensor.U32: 3, tensor.I64: 4, tensor.U64: 5,
	tensor.F16: 6, tensor.F32: 7, tensor.F64: 8, tensor.BF16: 9,
}

// Reduces reports whether NCCL has a dtype.
func Reduces(dt tensor.DType) bool {
	_, ok := dataTypes[dt]
	return ok
}

// Load loads the library the first time. The rest of the package needs it to have succeeded.
var Load = sync.OnceValue(load)

func load() error {
	library, err := dynlib.Open(cmp.Or(os.Getenv("TENON_NCCL"), "libnccl.so.2"))
	if err == nil {
		err = library.Bind(&getErrorString, &getLastError, &getUniqueID, &commInitRank, &commAbort, &commGetAsyncError,
			&allReduce, &allGather, &reduceScatter, &broadcast)
	}
	if err != nil {
		return errs.Newf(errs.ErrUnavailable, "%w; install NCCL 2.13 or later, or set TENON_NCCL to its path", err)
	}
	return nil
}

// failure returns the error for an ncclResult_t.
func failure(function string, result uintptr) error {
	if int32(result) == 0 {
		return nil
	}
	text := dynlib.TextAt(getErrorString.Call(result))
	if detail := dynlib.TextAt(getLastError.Call(0)); detail != "" {
		text += ": " + detail
	}
	return fmt.Errorf("%s: %s", function, text)
}

// An ID is an ncclUniqueId, which one rank makes and all use to find each other.
type ID [16]uint64

// NewID returns the ID for a new communicator.
func NewID(d *cuda.Device) (*ID, error) {
	id := new(ID)
	return id, d.Within(func() error { return failure(getUniqueID.Name, getUniqueID.Call(uintptr(unsafe.Pointer(id)))) })
}

// A Comm is a communicator. Its collectives must be queued in one order on all ranks.
type Comm struct {
	device *cuda.Device
	handle uintptr

	calling sync.Mutex
	aborted atomic.Bool

	// Abort ends the queued work, finished or not, and frees the communicator. Any goroutine may call it at any time.
	Abort func() error
}

// Join returns a communicator, once all ranks have called it.
func Join(d *cuda.Device, id *ID, rank, size int) (*Comm, error) {
	c := &Comm{device: d}
	c.Abort = sync.OnceValue(c.abort)
	return c, d.Within(func() error {
		// The ID is passed by value. On arm64 that means a pointer to a copy. On amd64 it goes on the stack, after the six registers.
		byValue := new(*id)
		defer runtime.KeepAlive(byValue)
		if runtime.GOARCH != "amd64" {
			return failure(commInitRank.Name,
				commInitRank.Call(uintptr(unsafe.Pointer(&c.handle)), uintptr(size), uintptr(unsafe.Pointer(byValue)), uintptr(rank)))
		}
		args := []uintptr{uintptr(unsafe.Pointer(&c.handle)), uintptr(size), uintptr(rank), 0, 0, 0}
		for _, word := range id {
			args = append(args, uintptr(word))
		}
		return failure(commInitRank.Name, commInitRank.Call(args...))
	})
}

// A Place is an address in CUDA memory.
type Place struct {
	Memory driver.Memory
	Offset int // in bytes
}

// AllReduce queues the reduction of every rank's size bytes at src into dst.
func (c *Comm) AllReduce(s driver.Stream, dst, src Place, size int, dt tensor.DType, op Op) error {
	return c.enqueue(s, &allReduce, dst, src, size, dt, uintptr(op))
}

// ReduceScatter is AllReduce that gives rank r only part r of the result. Each part has size bytes.
func (c *Comm) ReduceScatter(s driver.Stream, dst, src Place, size int, dt tensor.DType, op Op) error {
	return c.enqueue(s, &reduceScatter, dst, src, size, dt, uintptr(op))
}

// AllGather queues a copy of every rank's size bytes at src to dst, in order.
func (c *Comm) AllGather(s driver.Stream, dst, src Place, size int) error {
	return c.enqueue(s, &allGather, dst, src, size, tensor.U8)
}

// Broadcast queues a copy of root's size bytes at a place to the other ranks'.
func (c *Comm) Broadcast(s driver.Stream, data Place, size, root int) error {
	return c.enqueue(s, &broadcast, data, data, size, tensor.U8, uintptr(root))
}

var errAborted = errors.New("the NCCL communicator was aborted")

func (c *Comm) enqueue(s driver.Stream, p *dynlib.Proc, dst, src Place, size int, dt tensor.DType, more ...uintptr) error {
	pointer := func(at Place) uintptr { return at.Memory.(*cuda.Memory).Pointer() + uintptr(at.Offset) }
	args := append([]uintptr{pointer(src), pointer(dst), uintptr(size / dt.Size()), dataTypes[dt]}, more...)
	return cuda.Enqueue(s, func(stream uintptr) error {
		c.calling.Lock()
		defer c.calling.Unlock()
		if c.aborted.Load() {
			return errAborted
		}
		return failure(p.Name, p.Call(append(args, c.handle, stream)...))
	})
}

// Err returns a failure that NCCL has found in the queued work, such as a lost connection.
// It reports none while a call is under way.
func (c *Comm) Err() error {
	if !c.calling.TryLock() {
		return nil
	}
	defer c.calling.Unlock()
	if c.aborted.Load() {
		return errAborted
	}
	var result int32
	return cmp.Or(failure(commGetAsyncError.Name, commGetAsyncError.Call(c.handle, uintptr(unsafe.Pointer(&result)))), failure("NCCL", uintptr(result)))
}

// A call that lasts this long is waiting for another rank to connect, and only an abort ends it.
const longestCall = 200 * time.Millisecond

func (c *Comm) abort() error {
	c.aborted.Store(true)
	for began := time.Now(); time.Since(began) < longestCall; time.Sleep(time.Millisecond) {
		if c.calling.TryLock() {
			c.calling.Unlock() // later calls will see that c is aborted
			break
		}
	}
	return c.device.Within(func() error { return failure(commAbort.Name, commAbort.Call(c.handle)) })
}
