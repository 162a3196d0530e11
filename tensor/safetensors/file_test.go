package safetensors_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

var counting = encode(tensors{"x": check.Iota[float32](2, 2)}, nil)

func TestWritesStayOutOfTheFile(t *testing.T) {
	path := onDisk(t, counting)
	f := open(t, path)
	x := check.Must(f.Tensor("x"))
	check.Must(ops.Add(x, x, ops.Into(x))).Release()
	check.Values[float32](t, check.Must(f.Tensor("x")), 0, 2, 4, 6)
	check.Values[float32](t, check.Must(open(t, path).Tensor("x")), 0, 1, 2, 3)
	check.Equal(t, "the file", string(check.Must(os.ReadFile(path))), string(counting))
}

func TestTensorsOutliveClose(t *testing.T) {
	stream := check.Must(device.Host().NewStream())
	defer stream.Close()
	closed := make(chan struct{})
	for _, derive := range []func(x *tensor.Tensor) (*tensor.Tensor, error){
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Reshape(4) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.To(device.Host()) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) {
			return tensor.FromSlice(check.Must(tensor.Data[float32](x)), 4)
		},
		func(x *tensor.Tensor) (*tensor.Tensor, error) {
			return tensor.FromBuffer(check.Must(x.Storage(device.Host().Stream())).Buffer, tensor.F32, 4)
		},
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return ops.Abs(x, ops.On(stream)) },
	} {
		check.OK(t, stream.Callback(func() { <-closed }))
		f := open(t, onDisk(t, counting))
		x := check.Must(f.Tensor("x"))
		derived := check.Must(derive(x))
		x.Release()
		check.OK(t, f.Close())
		runtime.GC()
		closed <- struct{}{}
		check.Values[float32](t, derived, 0, 1, 2, 3)
		check.Fails(t, check.ErrOf(f.Tensor("x")), tensor.ErrReleased, "closed")
	}
}

func TestTheFileIsUnmappedAfterItsLastTensor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /proc")
	}
	path := onDisk(t, counting)
	mapped := func() bool { return strings.Contains(string(check.Must(os.ReadFile("/proc/self/maps"))), path) }
	f := check.Must(safetensors.Open(path))
	x := check.Must(f.Tensor("x"))
	check.OK(t, f.Close())
	check.Equal(t, "whether it is mapped under a tensor", mapped(), true)
	x.Release()
	check.Equal(t, "whether it is mapped after Release", mapped(), false)

	check.Must(check.Must(safetensors.Open(path)).Tensor("x"))
	for start := time.Now(); mapped(); runtime.GC() {
		if time.Since(start) > time.Minute {
			t.Fatal("a dropped file and tensor were never unmapped")
		}
	}
}

func TestTensorOutlivesADroppedFileAndASaveOverIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace a mapped file")
	}
	path := onDisk(t, counting)
	x := check.Must(check.Must(safetensors.Open(path)).Tensor("x"))
	runtime.GC()
	runtime.GC()
	check.OK(t, safetensors.Save(path, tensors{"x": check.Must(x.Flip())}, nil))
	check.Values[float32](t, x, 0, 1, 2, 3)
	check.Values[float32](t, check.Must(safetensors.Load(path))["x"], 3, 2, 1, 0)
}

func TestOpensAFileLargerThanMemory(t *testing.T) {
	if runtime.GOOS != "linux" || math.MaxInt < 1<<40 {
		t.Skip("it needs sparse files and a wide address space")
	}
	const size = 1 << 40
	header := object(entry("x", "U8", "1099511627776", 0, size))
	path := onDisk(t, file(header))
	if err := os.Truncate(path, int64(8+len(header))+size); err != nil {
		t.Skip("the file system cannot hold it:", err)
	}
	defer check.AllocatesUnder(t, 1<<20)()
	check.Fails(t, check.ErrOf(safetensors.Load(path)), device.ErrOutOfMemory, "Open")
	check.Values[uint8](t, check.Must(check.Must(open(t, path).Tensor("x")).Select(0, -1)), 0)
}

func TestOpensAPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /dev/fd")
	}
	r, w, err := os.Pipe()
	check.OK(t, err)
	defer r.Close()
	check.OK(t, errors.Join(check.ErrOf(w.Write(counting)), w.Close()))
	check.Values[float32](t, check.Must(open(t, fmt.Sprint("/dev/fd/", r.Fd())).Tensor("x")), 0, 1, 2, 3)
}

func TestOpenRefusesOnlyWhatTenonCannotHold(t *testing.T) {
	path := onDisk(t, file(object(entry("a", "F8_E8M0", "2", 0, 2), entry("b", "U8", "1,1,1,1,1,1,1,1,1", 2, 3), entry("c", "U8", "", 3, 4)), 1, 2, 3, 4))
	check.Fails(t, check.ErrOf(safetensors.Load(path)), tensor.ErrArgument, `"a"`, "F8_E8M0", "Open")
	f := open(t, path)
	check.Fails(t, check.ErrOf(f.Tensor("a")), tensor.ErrArgument, "F8_E8M0")
	check.Fails(t, check.ErrOf(f.Tensor("b")), tensor.ErrArgument, "rank 9")
	check.Fails(t, check.ErrOf(f.Tensor("d")), tensor.ErrArgument, `no tensor "d"`)
	check.Values[uint8](t, check.Must(f.Tensor("c")), 4)
}

func TestManyGoroutines(t *testing.T) {
	f := open(t, onDisk(t, odd))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { check.Values(t, check.Must(f.Tensor("b")), false, true, true) })
	}
	group.Wait()
}

func TestNilFile(t *testing.T) {
	for _, f := range []*safetensors.File{nil, {}} {
		check.Equal(t, "what it lists", len(f.Names())+len(f.Metadata()), 0)
		check.Fails(t, check.ErrOf(f.Tensor("x")), tensor.ErrArgument, "Open")
		check.OK(t, f.Close())
	}
}
