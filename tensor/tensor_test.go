package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

func TestDTypeNames(t *testing.T) {
	check.Equal(t, "the dtypes", tensor.AllTypes.String(), "bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, "+
		"float16, bfloat16, float32, float64, complex64, complex128")
	for _, dt := range tensor.AllTypes.List() {
		check.Equal(t, "the parsed dtype", check.Must(tensor.ParseDType(dt.String())), dt)
		check.Equal(t, "the size of a scalar", len(check.Must(tensor.ScalarOf(dt, 1).Bytes())), dt.Size())
		check.Equal(t, "the dtype of a scalar", tensor.ScalarOf(dt, 1).DType(), dt)
	}
	check.Fails(t, check.ErrOf(tensor.ParseDType("float")), tensor.ErrArgument, `"float"`, "float32")
	check.Equal(t, "a bad dtype", fmt.Sprint(tensor.DType(200), tensor.DType(200).Size()), "DType(200) 0")
}

func TestScalarOfConvertsAsCastDoes(t *testing.T) {
	check.Values[int8](t, tensor.ScalarOf(tensor.I8, -1e9), -128)
	check.Values[uint64](t, tensor.ScalarOf(tensor.U64, math.Inf(1)), math.MaxUint64)
	check.Values[int32](t, tensor.ScalarOf(tensor.I32, math.NaN()), 0)
	check.Values[int64](t, tensor.ScalarOf(tensor.I64, -2.9), -2)
	check.Values[tensor.Float16](t, tensor.ScalarOf(tensor.F16, 1+0x1p-11+0x1p-40), 0x3c01)
	check.Values(t, tensor.ScalarOf(tensor.Bool, math.NaN()), true)
}

func TestFromSliceSharesMemory(t *testing.T) {
	data := []float32{1, 2, 3, 4, 5, 6}
	x := check.Must(tensor.FromSlice(data, 2, 3))
	data[4] = 50
	check.Values[float32](t, x, 1, 2, 3, 4, 50, 6)
	check.Equal(t, "the address", &check.Must(tensor.Data[float32](x))[0], &data[0])
	check.Equal(t, "the facts", fmt.Sprint(x.Rank(), x.Len(), x.Dim(0), x.Dim(-1), x.Dim(2), x.Device()), "2 6 2 3 0 cpu")
	x.Shape()[0] = 9
	check.Shape(t, x, 2, 3)
	check.Shape(t, check.Must(tensor.FromSlice(data[:1])))
}

func TestFromBytesCopiesOnlyIfMisaligned(t *testing.T) {
	words := make([]uint64, 2)
	data := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 16)
	aligned := check.Must(tensor.FromBytes(tensor.U32, data[4:8]))
	misaligned := check.Must(tensor.FromBytes(tensor.U32, data[3:7]))
	data[4] = 7
	check.Values[uint32](t, aligned, 7)
	check.Values[uint32](t, misaligned, 0)
}

func TestBadArguments(t *testing.T) {
	x := check.Iota[float32](2, 3)
	for phrase, err := range map[string]error{
		"want 1 for shape []":   check.ErrOf(tensor.FromSlice([]int8{1, 2})),
		"has 3 bytes, want 4":   check.ErrOf(tensor.FromBytes(tensor.F32, []byte{1, 2, 3})),
		"0 or 1":                check.ErrOf(tensor.FromBytes(tensor.Bool, []byte{2})),
		"-1 on axis 1":          check.ErrOf(tensor.Zeros(tensor.F32, 2, -1)),
		"rank 9":                check.ErrOf(tensor.Zeros(tensor.F32, 1, 1, 1, 1, 1, 1, 1, 1, 1)),
		"overflows":             check.ErrOf(tensor.Zeros(tensor.U8, math.MaxInt/2, 4)),
		"too large":             check.ErrOf(tensor.Zeros(tensor.F32, 0, math.MaxInt)),
		"DType(0)":              check.ErrOf(tensor.Zeros(0)),
		"device is nil":         check.ErrOf(tensor.ZerosOn(nil, tensor.F32)),
		"holds float32, not":    check.ErrOf(tensor.Values[float64](x)),
		"6 elements, want 1":    check.ErrOf(tensor.Item[float32](x)),
		"strided view":          check.ErrOf(tensor.Data[float32](check.Must(x.Flip()))),
		"has no storage":        check.ErrOf(check.Must(tensor.Spec(device.Host(), tensor.F32, 2)).Bytes()),
		"is a zero Tensor":      check.ErrOf(new(tensor.Tensor).Bytes()),
		"axis 1 twice":          check.ErrOf(x.Permute(1, -1)),
		"has 1 axes, want 2":    check.ErrOf(x.Permute(0)),
		"do not fit axis 1":     check.ErrOf(x.Narrow(1, 2, math.MaxInt)),
		"in [-2, 2) for rank 2": check.ErrOf(x.Narrow(2, 0, 1)),
		"index is 3":            check.ErrOf(x.Select(1, 3)),
		"step is 0":             check.ErrOf(x.Step(0, 0)),
		"does not broadcast":    check.ErrOf(x.BroadcastTo(3)),
		"more than one -1":      check.ErrOf(x.Reshape(-1, -1)),
		"cannot hold the 6":     check.ErrOf(x.Reshape(4, -1)),
		"could be anything":     check.ErrOf(check.Iota[int8](0, 2).Reshape(0, -1)),
		"ops.Copy":              check.ErrOf(check.Must(x.Permute(1, 0)).Reshape(6)),
	} {
		check.Fails(t, err, tensor.ErrArgument, phrase)
	}
}

func TestMoreMemoryThanTheHostHas(t *testing.T) {
	check.Fails(t, check.ErrOf(tensor.Zeros(tensor.U8, math.MaxInt/4*3)), device.ErrOutOfMemory)
	huge := check.Must(tensor.Scalar[uint8](1).BroadcastTo(math.MaxInt / 4 * 3))
	check.Fails(t, check.ErrOf(huge.Bytes()), device.ErrOutOfMemory)
	check.Equal(t, "the text", huge.String(), "[1 1 1 ... 1 1 1]")
}

func everyUse(x *tensor.Tensor) []error {
	return []error{
		check.ErrOf(x.Bytes()), check.ErrOf(x.To(device.Host())), check.ErrOf(x.ToStream(device.Host().Stream())),
		check.ErrOf(x.Reshape(-1)), check.ErrOf(x.Permute(0)), check.ErrOf(x.Narrow(0, 0, 1)), check.ErrOf(x.Select(0, 0)),
		check.ErrOf(x.Step(0, 1)), check.ErrOf(x.Flip()), check.ErrOf(x.BroadcastTo(1)), check.ErrOf(x.Storage(device.Host().Stream())),
		check.ErrOf(tensor.Values[int8](x)), check.ErrOf(tensor.Data[int8](x)), check.ErrOf(tensor.Item[int8](x)),
	}
}

func TestNilTensor(t *testing.T) {
	var x *tensor.Tensor
	for _, err := range everyUse(x) {
		check.Fails(t, err, tensor.ErrArgument, "nil")
	}
	x.Release()
	check.Equal(t, "the facts", fmt.Sprint(x, x.Rank(), x.Len(), x.Dim(0), x.Shape(), x.DType(), x.Device()), "<nil> 0 0 0 [] DType(0) <nil>")
}

func TestReleaseAffectsOneHandle(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x := check.Must(tensor.Vector([]int8{7}).To(d))
	same, view := check.Must(x.To(d)), check.Must(x.Flip())
	x.Release()
	x.Release()
	for _, err := range everyUse(x) {
		check.Fails(t, err, tensor.ErrReleased)
	}
	same.Release()
	check.Must(tensor.ZerosOn(d, tensor.I8, 1)).Release() // would take a buffer that was freed early
	check.Values[int8](t, view, 7)
	view.Release()
	check.Equal(t, "the memory in use", d.Stats().InUse, 0)
}

func TestExposedMemoryIsNeverRecycled(t *testing.T) {
	for _, length := range []int{16, 1 << 20} {
		x := check.Must(tensor.Zeros(tensor.U8, length))
		kept := check.Must(tensor.Data[uint8](x))
		kept[0] = 9
		x.Release()
		for range 10 {
			check.Must(tensor.Zeros(tensor.U8, length)).Release()
		}
		check.Equal(t, "the kept value", kept[0], 9)
	}
}

func TestTransfersOfViews(t *testing.T) {
	full, _ := fake.New(t, fake.Full)
	peer, _ := fake.New(t, fake.Full)
	bare, _ := fake.New(t, fake.Bare)
	devices := []*device.Device{device.Host(), full, peer, bare}
	for _, from := range devices {
		x := check.Must(check.Iota[int32](3, 4).To(from))
		view := check.Must(check.Must(check.Must(x.Narrow(1, 1, 2)).Flip(0)).Permute(1, 0))
		for _, to := range devices {
			moved := check.Must(view.To(to))
			check.Equal(t, "the device", moved.Device(), to)
			check.Equal(t, "Dense", moved.Dense(), from != to)
			check.Values[int32](t, moved, 9, 5, 1, 10, 6, 2)
			check.Values[int32](t, check.Must(check.Must(x.Select(0, 1)).To(to)), 4, 5, 6, 7)
			check.Shape(t, check.Must(check.Must(x.Narrow(0, 3, 0)).To(to)), 0, 4)
		}
		x.Release()
		view.Release()
		check.Values(t, check.Must(tensor.ZerosOn(from, tensor.I32, 12)), make([]int32, 12)...)
	}
}

func TestScope(t *testing.T) {
	var s, other tensor.Scope
	owned, kept := s.Track(tensor.Zeros(tensor.I8, 1)), s.Keep(s.Track(tensor.Zeros(tensor.I8, 1)))
	borrowed := s.Track(other.Track(tensor.Zeros(tensor.I8, 1)), nil)
	a, b := s.Track2(tensor.Scalar[int8](0), tensor.Scalar[int8](0), nil)
	list := s.TrackAll([]*tensor.Tensor{tensor.Scalar[int8](0), nil}, nil)
	check.OK(t, s.Err())

	failed := s.Track(owned.Reshape(5))
	check.Equal(t, "a failed call's result", s.Track(failed.Flip()), nil)
	s.Keep(borrowed)
	s.Close()
	s.Close()
	check.Fails(t, s.Err(), tensor.ErrArgument, "Reshape")
	for _, x := range []*tensor.Tensor{owned, a, b, list[0]} {
		check.Fails(t, check.ErrOf(x.Bytes()), tensor.ErrReleased)
	}
	check.Values[int8](t, borrowed, 0)
	check.Values[int8](t, other.Track(kept, nil), 0)
	other.Close()
	check.Fails(t, check.ErrOf(kept.Bytes()), tensor.ErrReleased)
	check.Fails(t, check.ErrOf(borrowed.Bytes()), tensor.ErrReleased)
}

func TestKeepInAnyOrder(t *testing.T) {
	var s tensor.Scope
	parts := make([]*tensor.Tensor, 1000)
	for i := range parts {
		parts[i] = s.Track(tensor.Zeros(tensor.I8, 1))
	}
	order := rand.Perm(len(parts))
	for _, i := range order[:600] {
		s.Keep(s.Keep(parts[i]))
	}
	s.Close()
	for n, i := range order {
		check.Equal(t, "whether a part is kept", check.ErrOf(parts[i].Bytes()) == nil, n < 600)
	}
}

func TestErrNamesTheTrackThatFailed(t *testing.T) {
	var one, two, all tensor.Scope
	_, file, line, _ := runtime.Caller(0)
	one.Track(nil, tensor.ErrReleased)
	two.Track2(nil, nil, tensor.ErrReleased)
	all.TrackAll(nil, tensor.ErrReleased)
	for i, s := range []*tensor.Scope{&one, &two, &all} {
		s.Track(nil, tensor.ErrArgument)
		check.Fails(t, s.Err(), tensor.ErrReleased, fmt.Sprintf("%s:%d: ", file, line+1+i))
	}
}

func TestNilScope(t *testing.T) {
	var s *tensor.Scope
	x := s.Keep(s.Track(tensor.Zeros(tensor.I8, 1)))
	check.Equal(t, "a failed call's result", s.Track(x.Reshape(5)), nil)
	s.Close()
	check.Values[int8](t, x, 0)
	check.Fails(t, s.Err(), tensor.ErrArgument, "scope is nil")
}
