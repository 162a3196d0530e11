package stress

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var (
	rounds   = flag.Int("rounds", 20_000, "the random calls to make in each test")
	first    = flag.Int("first", 0, "the number of the first, which is its seed")
	patience = flag.Duration("patience", 3*time.Minute, "how long a call may take before it counts as a hang")
)

func expected(err error) bool {
	return err == nil || slices.ContainsFunc([]error{
		tensor.ErrArgument, tensor.ErrReleased, device.ErrClosed, device.ErrUnavailable, device.ErrOutOfMemory, dispatch.ErrNoKernel, dispatch.ErrStrict,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

// eachRound wants every call that prepare gives it to return, with no error or a documented one.
// It also wants a good share of each, since calls that are all refused at the door would prove little.
func eachRound(t *testing.T, prepare func(w *wild) (description string, run func() error)) {
	defer func(actual func() int64) { hostmem.Capacity = actual }(hostmem.Capacity)
	device.Host().Info() // it keeps the first capacity that it sees
	hostmem.Capacity = func() int64 { return 512 << 20 }

	w, refused, faults := newWild(t), 0, 0
	for round := *first; round < *first+*rounds && faults < 10; round++ {
		w.Rand = rand.New(rand.NewPCG(uint64(round), 8))
		w.home = pick(w, device.Host(), pick(w, w.devices...))
		description, run := prepare(w)
		watchdog := time.AfterFunc(*patience, func() {
			debug.SetTraceback("all")
			panic(fmt.Sprintf("round %d hangs: %s", round, description))
		})
		err := func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			return run()
		}()
		watchdog.Stop()
		if err != nil && err.Error() != "" {
			refused++
		}
		if !expected(err) {
			t.Errorf("round %d: %s: %v", round, description, err)
			faults++
		}
		w.scope.Close()
	}
	if share := float64(refused) / float64(*rounds); *rounds >= 1000 && (share < 0.1 || share > 0.9) {
		t.Errorf("%d of %d calls were refused", refused, *rounds)
	}
}

// spoil changes one thing about a call.
func (w *wild) spoil(c *call) {
	at := w.IntN(len(c.inputs) + 1)
	switch names := slices.Sorted(maps.Keys(c.attrs)); w.IntN(12) {
	case 0:
		c.inputs = slices.Insert(c.inputs, at, w.tensor())
	case 1:
		c.inputs = slices.Replace(c.inputs, at, min(at+1, len(c.inputs)), []*tensor.Tensor{w.tensor()}[:w.IntN(2)]...)
	case 2:
		c.attrs[pick(w, append(names, w.text())...)] = w.attribute()
	case 3, 4, 5, 6:
		if len(names) == 0 {
			break
		}
		switch name := pick(w, names...); old := c.attrs[name].(type) {
		case int:
			c.attrs[name] = w.int()
		case float64:
			c.attrs[name] = w.float()
		case []int:
			// Values that change together often still agree, as a window and its padding must.
			list, value := slices.Clone(old), w.int()
			for i := range list {
				list[i] = pick(w, list[i], value)
			}
			c.attrs[name] = list
		}
	case 7:
		dt := w.dtype()
		for i, x := range c.inputs {
			if x.DType() == c.inputs[len(c.inputs)-1].DType() {
				c.inputs[i] = w.filled(dt, x.Shape())
			}
		}
	default:
		// Every axis of one length changes, so that the shapes still agree.
		old, dim := pick(w, 1, 2, 4, 6, pick(w, 3, 5, 8, 16, 24, 32, 2000, 40_000)), pick(w, 0, 1, w.int(), w.int())
		for i, x := range c.inputs {
			if shape := x.Shape(); slices.Contains(shape, old) {
				for axis := slices.Index(shape, old); axis < len(shape); axis++ {
					if shape[axis] == old {
						shape[axis] = dim
					}
				}
				c.inputs[i] = w.filled(x.DType(), shape)
			}
		}
	}
}

func (c call) largestInput() (elements int64) {
	for _, x := range c.inputs {
		elements = max(elements, int64(x.Len()))
	}
	return elements
}

func TestSpoiltCallsNeverPanic(t *testing.T) {
	valid := validCalls()
	layers := slices.DeleteFunc(slices.Clone(valid), func(c call) bool { return len(c.attrs) == 0 && c.op != "MatMul" })
	eachRound(t, func(w *wild) (string, func() error) {
		c := pick(w, pick(w, valid, layers)...).clone()
		for range 1 + w.IntN(4) {
			w.spoil(&c)
		}
		opts := []ops.Option{ops.On(w.home.Stream()), w.option()}[:pick(w, 0, 1, 1, 1, 2)]
		// A GPU's plans can be made for far more than the host could compute.
		most := int64(mostElements)
		if len(opts) == 1 && !computes(w.home.Info().Platform) && w.home != device.Host() && c.largestInput() > most {
			most, opts = 1<<36, append(opts, ops.Strict())
		}
		description := fmt.Sprint(c, " on ", w.home)
		for name, value := range c.attrs {
			switch value.(type) {
			case int, []int, float64, string:
				description += fmt.Sprint(" ", name, "=", value)
			}
		}
		return description, func() error {
			report, err := ops.Explain(c.op, c.inputs, c.attrs, opts...)
			if _ = report.String(); !expected(err) || c.largestInput() > most {
				return err
			}
			results, err := ops.Call(c.op, c.inputs, c.attrs, opts...)
			w.scope.TrackAll(results, nil)
			return err
		}
	})
}

// functions are those to call besides each op's own.
var functions = []any{
	ops.SliceAt, ops.SliceUpdateAt, ops.Call, ops.Explain,
	tensor.FromSlice[float32], tensor.FromBytes, tensor.FromBuffer, tensor.Vector[float32], tensor.ScalarOf, tensor.Zeros, tensor.ZerosOn, tensor.Spec,
	tensor.Values[float32], tensor.Item[float32], tensor.Data[float32], tensor.ParseDType, device.Open,
	func(x *tensor.Tensor) string { return fmt.Sprintf("%+v %.2f %x %q", x, x, x, x) },
}

// callables returns those functions, and the methods whose arguments a wild can make, by name.
func callables() map[string]reflect.Value {
	all := map[string]reflect.Value{}
	for _, f := range slices.Concat(opFunctions, functions) {
		name := runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()
		all[name[strings.LastIndex(name, "/")+1:]] = reflect.ValueOf(f)
	}
	for _, receiver := range []any{
		new(tensor.Tensor), new(tensor.Scope), tensor.F32, tensor.AllTypes,
		new(device.Device), new(device.Stream), new(device.Event), new(device.Pinned), new(device.Buffer),
	} {
		for method := range reflect.TypeOf(receiver).Methods() {
			all[fmt.Sprintf("%T.%s", receiver, method.Name)] = method.Func
		}
	}
	// These would spoil the later rounds. Format is called through fmt.
	for _, name := range []string{"*device.Device.Close", "*device.Device.SetMemoryLimit", "*device.Stream.Close", "*tensor.Tensor.Format"} {
		delete(all, name)
	}
	return all
}

func TestFunctionsAndMethodsNeverPanic(t *testing.T) {
	all := callables()
	for _, op := range dispatch.Ops() {
		check.Equal(t, "whether ops."+op.Name+" is listed", all["ops."+op.Name].IsValid(), true)
	}
	names := slices.Sorted(maps.Keys(all))
	eachRound(t, func(w *wild) (string, func() error) {
		name := pick(w, names...)
		f := all[name]
		var args []reflect.Value
		for parameter := range f.Type().Ins() {
			arg, ok := w.value(parameter)
			if !ok {
				t.Fatalf("%s needs a %v", name, parameter)
			}
			args = append(args, arg)
		}
		return name, func() (err error) {
			invoke := f.Call
			if f.Type().IsVariadic() {
				invoke = f.CallSlice
			}
			for _, result := range invoke(args) {
				switch result := result.Interface().(type) {
				case *tensor.Tensor:
					w.scope.Track(result, nil)
				case *device.Pinned:
					defer result.Close()
				case error:
					err = result
				}
			}
			return err
		}
	})
}
