package gpu_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/cublaslt"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// smallIntegers returns a tensor on d whose products are exact in any order. It starts lead elements into its buffer.
func smallIntegers(d *device.Device, dt tensor.DType, lead int, shape ...int) *tensor.Tensor {
	length := numeric.Product(shape)
	values, r := make([]float64, lead+length), rand.New(rand.NewPCG(uint64(length), uint64(shape[0])))
	for i := range values {
		values[i] = float64(r.IntN(5) - 2)
	}
	buffer := check.Must(cast(tensor.Vector(values), dt).To(d))
	return check.Must(check.Must(buffer.Narrow(0, lead, length)).Reshape(shape...))
}

func TestFloat32ProductsKeepEveryBit(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		const value = 2049.25 // TF32 would round this to 2050
		side := 32
		if d.Info().Kind == driver.GPU {
			side = 320 // enough for a vendor's library to take it
		}
		same, identity := slices.Repeat([]float32{value}, side*side), make([]float32, side*side)
		for i := range side {
			identity[i*side+i] = 1
		}
		a := check.Must(check.Must(tensor.FromSlice(same, side, side)).To(d))
		check.Values(t, check.Must(ops.MatMul(a, check.Must(tensor.FromSlice(identity, side, side)))), same...)
	})
}

func TestSmallProductsAllocateNothing(t *testing.T) {
	check.SkipUnderRace(t)
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		x, y := smallIntegers(d, tensor.F32, 0, 32, 32), smallIntegers(d, tensor.F32, 0, 32, 32)
		check.Equal(t, "the number of allocations", testing.AllocsPerRun(50, func() {
			check.Must(ops.MatMul(x, x, ops.Into(y)))
			check.Must(ops.Linear(x, x, nil, ops.Into(y)))
		}), 0)
	})
}

// withCuBLASLt runs a test for each float dtype, if the library is there.
func withCuBLASLt(t *testing.T, test func(t *testing.T, d *device.Device, dt tensor.DType)) {
	gputest.Need(t, "cuda")
	d := check.Must(device.Open("cuda"))
	restore, err := cublaslt.Eager()
	defer restore()
	if err != nil {
		t.Skip(err)
	}
	for _, dt := range tensor.FloatTypes.List() {
		t.Run(dt.String(), func(t *testing.T) { test(t, d, dt) })
	}
}

// agrees compares cuBLASLt with Tenon's own kernel, unless its version is too old for the call.
func agrees(t *testing.T, what string, dt tensor.DType, call func(...ops.Option) (*tensor.Tensor, error)) {
	t.Helper()
	own := "cuda/gemm"
	if dt == tensor.F64 {
		own += "-fp64"
	}
	if _, err := call(ops.Kernel("cuda/cublaslt")); err != nil && strings.Contains(err.Error(), "before version 13") {
		return
	}
	values := func(kernel string) []float64 {
		result, err := call(ops.Kernel(kernel))
		check.OK(t, err)
		return check.Must(tensor.Values[float64](cast(result, tensor.F64)))
	}
	if !slices.EqualFunc(values("cuda/cublaslt"), values(own), func(x, y float64) bool { return x == y || math.IsNaN(x) && math.IsNaN(y) }) {
		t.Errorf("%s: cuBLASLt differs from %s", what, own)
	}
}

func TestCuBLASLtTakesEveryLayout(t *testing.T) {
	withCuBLASLt(t, func(t *testing.T, d *device.Device, dt tensor.DType) {
		for layout := range 16 {
			matrices := func(bit, batch, rows, columns int) *tensor.Tensor {
				lead := layout % 3 * 8 / dt.Size() * 2
				if layout>>bit&1 == 0 {
					return smallIntegers(d, dt, lead, batch, rows, columns)
				}
				return check.Must(smallIntegers(d, dt, lead, batch, columns, rows).Permute(0, 2, 1))
			}
			a, b := matrices(0, 3, 136, 200), matrices(1, 1+layout/8*2, 200, 72)
			agrees(t, fmt.Sprint("layout ", layout), dt, func(o ...ops.Option) (*tensor.Tensor, error) {
				return ops.MatMul(a, b, append(o, ops.Into(matrices(2, 3, 136, 72)))...)
			})
		}
		k := min(40000, gpu.TileAccumLength(dt.Size())) // it declines a longer sum
		deepA, deepB := smallIntegers(d, dt, 0, 16, k), smallIntegers(d, dt, 0, k, 24)
		agrees(t, "a long k", dt, func(o ...ops.Option) (*tensor.Tensor, error) { return ops.MatMul(deepA, deepB, o...) })
	})
}

func TestCuBLASLtAddsEachCallsBias(t *testing.T) {
	withCuBLASLt(t, func(t *testing.T, d *device.Device, dt tensor.DType) {
		x, weight := smallIntegers(d, dt, 0, 3, 50, 2056), smallIntegers(d, dt, 0, 136, 2056)
		nans := cast(tensor.Vector(slices.Repeat([]float64{math.NaN(), 1}, 68)), dt)
		for i, bias := range []*tensor.Tensor{smallIntegers(d, dt, 0, 136), nans, smallIntegers(d, dt, 8, 136), nil} {
			for _, activation := range []string{"none", "relu"} {
				agrees(t, fmt.Sprint("bias ", i, " and ", activation), dt, func(o ...ops.Option) (*tensor.Tensor, error) {
					return ops.Linear(x, weight, bias, append(o, ops.Activation(activation))...)
				})
			}
		}
	})
}

func TestCuBLASLtAddsTheBiasBeforeItRounds(t *testing.T) {
	withCuBLASLt(t, func(t *testing.T, d *device.Device, dt tensor.DType) {
		for _, m := range []int{2, 3, 17, 500} {
			for _, nk := range [][2]int{{8, 8}, {24, 72}, {1000, 136}, {8, 4104}, {136, min(20000, gpu.TileAccumLength(dt.Size()))}} {
				// A half type cannot hold many of these sums.
				x := check.Must(ops.Mul(smallIntegers(d, dt, 0, m, nk[1]), tensor.ScalarOf(dt, 41)))
				weight, bias := smallIntegers(d, dt, 0, nk[0], nk[1]), smallIntegers(d, dt, 0, nk[0])
				for _, bias := range []*tensor.Tensor{bias, nil} {
					agrees(t, fmt.Sprint(m, nk), dt, func(o ...ops.Option) (*tensor.Tensor, error) { return ops.Linear(x, weight, bias, o...) })
				}
			}
		}
	})
}

func TestCuBLASLtIsFollowedByTheActivation(t *testing.T) {
	withCuBLASLt(t, func(t *testing.T, d *device.Device, dt tensor.DType) {
		x, weight, library := smallIntegers(d, dt, 0, 64, 2056), smallIntegers(d, dt, 0, 136, 2056), ops.Kernel("cuda/cublaslt")
		sums := check.Must(ops.Linear(x, weight, nil, library))
		for name, want := range map[string]*tensor.Tensor{"gelu": check.Must(ops.GELU(sums)), "silu": check.Must(ops.SiLU(sums))} {
			got := check.Must(ops.Linear(x, weight, nil, library, ops.Activation(name)))
			if !bytes.Equal(check.Must(got.Bytes()), check.Must(want.Bytes())) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
	})
}
