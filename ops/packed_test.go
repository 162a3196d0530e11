package ops_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/imageconv"
	"github.com/tenon/tenon/tensor/matconv"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

// unitQ8 returns rows of q8_0 that each are one block, with a scale of 1.
func unitQ8(rows int, first, rest int8) *tensor.Tensor {
	block := append([]byte{0, 0x3c, byte(first)}, bytes.Repeat([]byte{byte(rest)}, 31)...)
	return check.Must(tensor.FromBytes(tensor.Q8_0, bytes.Repeat(block, rows), rows, 32))
}

func TestQuantizedProductsKeepTheirRange(t *testing.T) {
	test := func(t *testing.T, g target) {
		for _, c := range []struct {
			first, rest float32
			weight      *tensor.Tensor
			precision   string
			want        float64
		}{
			{3000, 3000, unitQ8(5, 1, 1), "int8", 96_000},
			{1e7, 1e7, unitQ8(5, 1, 1), "int8", 3.2e8},
			{1e7, 1e7, check.Must(ops.Cast(check.Must(ops.Cast(unitQ8(5, 1, 1), tensor.F32)), tensor.Q4_0)), "int8", 3.2e8},
			{127, 127, unitQ8(5, 127, 127), "int8", 516_128},
			{-127, -127, unitQ8(5, -128, -128), "int8", 520_192},
			{1000, 0.25, unitQ8(5, 0, 1), "exact", 7.75},
		} {
			for _, rows := range []int{1, 4, 70} {
				row := append([]float32{c.first}, slices.Repeat([]float32{c.rest}, 31)...)
				inputs := []*tensor.Tensor{g.put(check.Must(tensor.FromSlice(slices.Repeat(row, rows), rows, 32))), g.put(c.weight)}
				attrs := map[string]any{}
				if c.precision != "exact" { // which must be the default
					attrs["precision"] = c.precision
				}
				for _, k := range check.Must(ops.Explain("Linear", inputs, attrs)).Candidates {
					if !k.Eligible {
						continue
					}
					y := check.Must(tensor.Values[float32](check.Must(ops.Call("Linear", inputs, attrs, ops.Kernel(k.Name)))[0]))
					if i := slices.IndexFunc(y, func(v float32) bool { return !(math.Abs(float64(v)/c.want-1) < 1e-5) }); i >= 0 {
						t.Errorf("%s gives %v for %d rows, want %v", k.Name, y[i], rows, c.want)
					}
				}
			}
		}
	}
	test(t, target{device: device.Host()})
	eachDevice(t, test)
}

// A kernel that was written before an op was widened must not get the new calls.
func TestOlderKernelsGetNoWidenedCall(t *testing.T) {
	errRan, r := errors.New("the older kernel ran"), dispatch.NewRegistry()
	dispatch.RegisterIn(r, opdef.Linear, olderKernel[opdef.LinearParams](errRan))
	dispatch.RegisterIn(r, opdef.MatMul, olderKernel[opdef.MatMulParams](errRan))
	dispatch.RegisterIn(r, opdef.Cast, olderKernel[opdef.CastParams](errRan))
	dispatch.RegisterIn(r, opdef.Copy, olderKernel[opdef.CopyParams](errRan))
	using, x, small := dispatch.Using(r), check.Iota[float32](2, 32), check.Iota[int8](2, 2)
	half, eight := check.Must(ops.Cast(x, tensor.F16)), check.Must(ops.Cast(x, tensor.F8E5M2))
	check.OK(t, errors.Join(
		check.ErrOf(ops.Linear(x, half, nil, using)), check.ErrOf(ops.Linear(x, unitQ8(1, 1, 1), nil, using)), check.ErrOf(ops.MatMul(small, small, using)),
		check.ErrOf(ops.Cast(x, tensor.Q8_0, using)), check.ErrOf(ops.Cast(eight, tensor.F32, using)), check.ErrOf(ops.Copy(eight, using))))
	for _, err := range []error{
		check.ErrOf(ops.Linear(x, x, nil, using)), check.ErrOf(ops.MatMul(x, check.Iota[float32](32), using)),
		check.ErrOf(ops.Cast(x, tensor.F16, using)), check.ErrOf(ops.Copy(x, using)),
	} {
		check.Fails(t, err, errRan)
	}
}

func olderKernel[P any](err error) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{Name: "older", Platform: "cpu", Priority: 1000, Run: func(*dispatch.Call, *P) error { return err }}
}

func TestWhatRefusesPackedDTypes(t *testing.T) {
	var takers []string
	for _, op := range dispatch.Ops() {
		for _, types := range op.Types {
			if types&tensor.PackedTypes != 0 {
				takers = append(takers, op.Name)
			}
		}
	}
	if want := []string{"Cast", "Concat", "Copy", "Gather", "Linear", "Slice", "Split"}; !slices.Equal(slices.Compact(takers), want) {
		t.Errorf("the ops that take packed dtypes are %v, want %v", takers, want)
	}
	x := check.Iota[float32](2, 64)
	w := check.Must(ops.Cast(x, tensor.Q4_0))
	for phrase, errs := range map[string][]error{
		"would split": {
			check.ErrOf(ops.Slice(w, []int{0, 16}, []int{2, 32})), check.ErrOf(ops.Slice(w, []int{0, 0}, []int{2, 48})),
			check.ErrOf(ops.Split(w, 1, []int{16, 48})), check.ErrOf(ops.Gather(w, check.Iota[int32](32), 1)),
			check.ErrOf(ops.Cast(check.Iota[float32](48), tensor.Q8_0)), check.ErrOf(ops.Cast(tensor.Scalar(1.0), tensor.Q8_0)),
		},
		"only to or from": {check.ErrOf(ops.Cast(w, tensor.I32)), check.ErrOf(ops.Cast(w, tensor.Q8_0)), check.ErrOf(ops.Cast(check.Iota[int32](32), tensor.F8E4M3))},
		"to is q4_k":      {check.ErrOf(ops.Cast(x, tensor.Q4_K))},
		"precision":       {check.ErrOf(ops.Linear(x, w, nil, ops.Precision("int4")))},
		"ops.Cast": {
			check.ErrOf(ops.Add(w, w)), check.ErrOf(ops.Linear(w, w, nil)), npy.Write(io.Discard, w), check.ErrOf(imageconv.ToImage(w)), check.ErrOf(matconv.ToDense(w)),
			npy.WriteArchive(io.Discard, map[string]*tensor.Tensor{"w": w}), safetensors.Write(io.Discard, map[string]*tensor.Tensor{"w": w}, nil),
		},
	} {
		for _, err := range errs {
			check.Fails(t, err, tensor.ErrArgument, phrase)
		}
	}
}

// The function has packed arguments, constants, temporaries and results, whose blocks do not divide the workspace's alignment.
func TestPlansOfPackedTensors(t *testing.T) {
	quantized := func(rows int) *tensor.Tensor {
		return check.Must(ops.Cast(check.Must(ops.Sin(check.Iota[float32](rows, 128))), tensor.Q8_0))
	}
	test := func(t *testing.T, g target, reshaped ...int) {
		constant := check.Must(check.Must(quantized(1).Narrow(1, 32, 64)).BroadcastTo(2000, 64))
		fn := func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
			var s tensor.Scope
			x, w := s.Track(ops.Neg(args[0])), s.Track(args[1].Narrow(1, 64, 64))
			joined := s.Track(ops.Concat([]*tensor.Tensor{w, s.Track(ops.Cast(x, tensor.Q8_0))}, 0))
			rows := s.Track(ops.Gather(s.Track(joined.Flip(0)), tensor.Vector([]int32{0, 3, 4}), 0))
			y := s.Track(ops.Add(s.Track(ops.Cast(rows, tensor.F32)), x))
			tail := s.Track(ops.Slice(constant, []int{1997, 0}, []int{3, 64}, ops.On(g.device.Stream())))
			far := s.Track(ops.Concat([]*tensor.Tensor{constant, tail, rows}, 0))
			return []*tensor.Tensor{y, w, far, s.Track(s.Track(args[1].Reshape(reshaped...)).To(device.Host()))}, s.Err()
		}
		x, w := g.put(check.Iota[float32](3, 64)), g.put(quantized(5))
		p := check.Must(plan.New(fn, x, w))
		defer p.Close()
		strided := check.Must(check.Must(g.put(quantized(10)).Step(0, 2)).Flip(0))
		for _, w := range []*tensor.Tensor{w, strided, w} {
			want := check.Must(fn([]*tensor.Tensor{x, check.Must(ops.Copy(w))}))
			for i, got := range check.Must(p.Run([]*tensor.Tensor{x, w})) {
				if !bytes.Equal(check.Must(got.Bytes()), check.Must(want[i].Bytes())) {
					t.Errorf("result %d is %v, want %v", i, got, want[i])
				}
			}
		}
	}
	for _, reshaped := range [][]int{{5, 4, 32}, {5, 2, 64}, {-1}} { // a strided argument has no view of the last shape
		test(t, target{device: device.Host()}, reshaped...)
		eachDevice(t, func(t *testing.T, g target) { test(t, g, reshaped...) })
	}
}

func TestSmallPackedCallsDoNotAllocate(t *testing.T) {
	check.SkipUnderRace(t)
	x, indices := check.Iota[float32](2, 64), check.Iota[int32](2)
	w, into := check.Must(ops.Cast(x, tensor.Q4_0)), ops.Into(check.Must(tensor.Zeros(tensor.Q4_0, 2, 64)))
	check.Equal(t, "the allocations", testing.AllocsPerRun(100, func() {
		check.Must(ops.Cast(x, tensor.Q4_0, into))
		check.Must(ops.Copy(w, into))
		check.Must(ops.Gather(w, indices, 0, into))
		check.Must(ops.Slice(w, []int{0, 0}, []int{2, 64}, into))
	}), 0)
}
