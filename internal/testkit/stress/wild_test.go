package stress

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// mostElements bounds the tensors that are computed with. A valid call on a larger one could take for ever.
const mostElements = 1 << 17

// A wild makes arguments, about half of them bad.
type wild struct {
	*rand.Rand
	devices []*device.Device // that work
	streams []*device.Stream
	events  []*device.Event
	closed  *tensor.Tensor // on a device that has been closed
	home    *device.Device // where most tensors of this round go
	scope   tensor.Scope
}

func newWild(t *testing.T) *wild {
	gone, _ := fake.New(t, fake.Full)
	w := &wild{devices: []*device.Device{device.Host()}, closed: check.Must(tensor.ZerosOn(gone, tensor.F32, 4, 6))}
	for _, platform := range platforms {
		d, _ := newDevice(t, platform)
		w.devices = append(w.devices, d)
	}
	for _, d := range w.devices {
		// Results past this are refused, which keeps the valid calls quick.
		check.OK(t, d.SetMemoryLimit(16<<20))
		open, closed := check.Must(d.NewStream()), check.Must(d.NewStream())
		w.streams, w.events = append(w.streams, d.Stream(), open, open, closed), append(w.events, check.Must(closed.Record()))
		check.OK(t, closed.Close())
		t.Cleanup(func() {
			if err := open.Close(); !expected(err) {
				t.Error(err)
			}
			check.OK(t, d.SetMemoryLimit(0))
		})
	}
	w.streams, w.events = append(w.streams, nil, new(device.Stream), gone.Stream()), append(w.events, nil, new(device.Event), check.Must(gone.Stream().Record()))
	check.OK(t, gone.Close())
	return w
}

func pick[T any](w *wild, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *wild) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *wild) int() int {
	if !w.oneIn(3) {
		return w.IntN(9) - 2
	}
	far := pick(w, math.MaxInt, math.MaxInt/2, math.MaxInt/16, math.MaxInt32, math.MaxInt32/4, math.MaxUint32&math.MaxInt, math.MaxInt>>23, 1<<16, 255)
	return pick(w, 1, 1, 1, -1)*far + w.IntN(3) - 1
}

func (w *wild) ints() []int {
	list := make([]int, pick(w, 0, 1, 1, 2, 2, 2, 3, 4, 4, 8, 9, 300))
	for i := range list {
		if list[i] = w.IntN(4); w.oneIn(len(list)) {
			list[i] = w.int()
		}
	}
	return list
}

func (w *wild) float() float64 {
	return pick(w, 0, 1, -1, 0.5, 1e-5, 5e-324, 1e300, 0x1p63, -0x1p63, math.Inf(1), math.Inf(-1), math.NaN())
}

func (w *wild) text() string {
	return pick(w, "", "cpu", "cpu:-1", "fake", "bare:1", "fake:99999999999999999999", ":", "cuda", "cpu/generic", "cuda/gemm",
		"edge", "reflect", "gelu", "int8", "q8_0", "float16", "axis", "axes", "value", "Add", "\xff%s\x00")
}

func (w *wild) dtype() tensor.DType {
	return pick(w, tensor.F32, tensor.F32, tensor.F16, tensor.I32, tensor.DType(w.IntN(17)), tensor.DType(w.IntN(31)), tensor.DType(w.IntN(256)))
}

func (w *wild) device() *device.Device {
	return pick(w, append(w.devices[:len(w.devices):len(w.devices)], nil, new(device.Device), w.closed.Device())...)
}

// attribute returns a value of any type.
func (w *wild) attribute() any {
	list, table := []any{nil}, map[string]any{}
	list[0], table["itself"] = list, table
	return pick[any](w, w.int(), w.int(), w.ints(), w.ints(), w.float(), w.text(), w.dtype(), w.oneIn(2), nil,
		int8(w.int()), uint64(w.int()), uintptr(1), float32(w.float()), complex(w.float(), 1), tensor.Float16(w.int()),
		json.Number(pick(w, "1", "-0", "1e999", "1.5", "18446744073709551616", "", "x")),
		[]int(nil), []any{1, nil}, []any{w.int(), w.float()}, []uint8{1, 2}, [2]int64{1, 2}, [][]int{{1}}, []string{"1"},
		make([]struct{}, math.MaxInt), list, table, (*int)(nil), new(int), struct{ hidden any }{list}, func() {}, make(chan int), w.closed)
}

// filled returns a tensor that repeats one value along any long axis, or nil if it cannot have that dtype and shape.
func (w *wild) filled(dt tensor.DType, shape []int) *tensor.Tensor {
	if tensor.PackedTypes.Has(dt) {
		return w.packed(dt, shape)
	}
	stored := slices.Clone(shape)
	for axis, dim := range shape {
		if dim > 64 || len(shape) > 4 && dim > 2 || w.oneIn(8) {
			stored[axis] = 1
		}
	}
	d := w.home
	if w.oneIn(8) {
		d = pick(w, w.devices...)
	}
	x := w.scope.Track(ops.Fill(tensor.ScalarOf(dt, float64(pick(w, 0, 1, 1, w.int()))), stored, ops.On(d.Stream())))
	if w.oneIn(4) {
		x = w.scope.Track(x.Flip())
	}
	return w.scope.Track(x.BroadcastTo(shape...))
}

// packed is filled for a dtype that has no scalar. It mostly lengthens the last axis to whole blocks.
func (w *wild) packed(dt tensor.DType, shape []int) *tensor.Tensor {
	shape = slices.Clone(shape)
	if last := len(shape) - 1; last >= 0 && shape[last] < 8 && !w.oneIn(8) {
		shape[last] *= dt.BlockLen()
	}
	row := w.scope.Track(tensor.ZerosOn(w.home, dt, shape[max(len(shape)-1, 0):]...))
	return w.scope.Track(row.BroadcastTo(shape...))
}

func (w *wild) tensor() *tensor.Tensor {
	switch w.IntN(16) {
	case 0:
		return pick(w, nil, new(tensor.Tensor), w.closed)
	case 1:
		x := w.filled(tensor.F32, []int{4, 6})
		x.Release()
		return x
	case 2:
		return w.scope.Track(tensor.Spec(w.device(), w.dtype(), w.ints()...))
	case 3, 4:
		return tensor.Vector([]int64{int64(w.int()), int64(w.int())})
	case 5, 6, 7, 8, 9:
		return w.filled(tensor.F32, pick(w, nil, []int{6}, []int{4, 6}, []int{6, 6}, []int{2, 2, 2, 2}))
	}
	return w.filled(w.dtype(), w.ints())
}

// computable is tensor for a call that will really read it.
func (w *wild) computable() *tensor.Tensor {
	for {
		if x := w.tensor(); x.Len() <= mostElements {
			return x
		}
	}
}

func (w *wild) option() ops.Option {
	switch w.IntN(8) {
	case 0, 1:
		return ops.On(pick(w, w.streams...))
	case 2:
		return ops.Into([]*tensor.Tensor{w.computable(), w.computable()}[:pick(w, 0, 1, 1, 1, 2)]...)
	case 3:
		return pick(w, ops.Prefer(), ops.Prefer(w.text(), w.text()), ops.Kernel(w.text()), dispatch.Using(pick(w, nil, new(dispatch.Registry), dispatch.NewRegistry())))
	case 4:
		return dispatch.Attribute(w.text(), w.attribute())
	case 5:
		return pick(w, ops.Perm, ops.Axes, ops.Strides, ops.Pads, ops.Dilations)(w.ints()...)
	case 6:
		return pick(w, ops.Mode(w.text()), ops.Activation(w.text()), ops.Value(w.float()), ops.Groups(w.int()), ops.Scale(w.float()), ops.Causal(), ops.KeepDims())
	}
	return pick(w, ops.Option{}, ops.Strict(), ops.Deferred())
}

// value returns an argument of a type, or reports that it has none.
func (w *wild) value(t reflect.Type) (reflect.Value, bool) {
	var v any
	switch reflect.Zero(t).Interface().(type) {
	case int:
		v = w.int()
	case int64:
		v = int64(w.int())
	case float64:
		v = w.float()
	case string:
		v = w.text()
	case []int:
		v = w.ints()
	case []byte:
		v = make([]byte, 100)[w.IntN(4):][:pick(w, 0, 1, 4, 8, 96)]
	case []float32:
		v = make([]float32, w.IntN(7))
	case func():
		v = pick(w, nil, func() {})
	case map[string]any:
		v = pick(w, nil, attrs{w.text(): w.attribute()})
	case tensor.DType:
		v = w.dtype()
	case tensor.TypeSet:
		v = tensor.TypeSet(w.int())
	case *tensor.Tensor:
		v = w.computable()
	case []*tensor.Tensor:
		v = []*tensor.Tensor{w.computable(), w.computable(), w.computable()}[:w.IntN(4)]
	case *tensor.Scope:
		v = pick(w, nil, new(tensor.Scope))
	case []ops.Option:
		v = []ops.Option{w.option(), w.option()}[:pick(w, 0, 0, 1, 2)]
	case *device.Device:
		v = w.device()
	case *device.Stream:
		v = pick(w, w.streams...)
	case *device.Event:
		v = pick(w, w.events...)
	case *device.Pinned:
		v = pick(w, nil, new(device.Pinned), check.Must(device.Host().AllocPinned(8)))
	case *device.Buffer:
		x := w.computable()
		storage, _ := x.Storage(x.Device().Stream()) // on an error the buffer is nil
		v = pick(w, storage.Buffer, new(device.Buffer))
	case nil:
		return reflect.Zero(t), true // an interface
	default:
		return reflect.Value{}, false
	}
	return reflect.ValueOf(v), true
}
