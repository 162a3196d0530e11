package cpu_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// smallIntegers returns values whose sums of products are exact in any order.
func smallIntegers(dt tensor.DType, shape ...int) *tensor.Tensor {
	x := check.Iota[int32](shape...)
	values := check.Must(tensor.Data[int32](x))
	for i := range values {
		values[i] = int32(i%509*7919%509%5 - 2)
	}
	if !tensor.ComplexTypes.Has(dt) {
		return check.Must(ops.Cast(x, dt))
	}
	if dt == tensor.C64 {
		return withImaginaryParts[complex64](values, shape)
	}
	return withImaginaryParts[complex128](values, shape)
}

func withImaginaryParts[T complex64 | complex128](reals []int32, shape []int) *tensor.Tensor {
	z := check.Must(tensor.Zeros(tensor.DTypeOf[T](), shape...))
	values := check.Must(tensor.Data[T](z))
	for i, v := range reals {
		values[i] = T(complex(float64(v), float64(i%3)))
	}
	return z
}

func equal(a, b *tensor.Tensor) bool {
	return !slices.Contains(check.Must(tensor.Values[bool](check.Must(ops.Equal(a, b)))), false)
}

func agreesWithReference(t *testing.T, what string, call func(ops.Option) (*tensor.Tensor, error)) {
	t.Helper()
	want := check.Must(call(ops.Kernel("reference")))
	for _, tier := range isa.Usable() {
		if kernel := productKernel(tier, want.DType()); !equal(check.Must(call(ops.Kernel(kernel))), want) {
			t.Errorf("%s is wrong on %s", what, kernel)
		}
	}
}

// productKernel names the kernel that should multiply a dtype on a CPU whose best tier is given.
func productKernel(best isa.Tier, dt tensor.DType) string {
	if tensor.ComplexTypes.Has(dt) || best == isa.Generic && tensor.FloatTypes.Has(dt) {
		return "cpu/gonum"
	}
	if best == isa.NEON && dt == tensor.I64 {
		best = isa.Generic
	}
	return "cpu/" + best.String()
}

// bfloat16Kernel names the kernel of the best matrix unit for bfloat16, if there is one, or else that of the tier.
func bfloat16Kernel(ofTier string) string {
	for _, unit := range []isa.Unit{isa.AMXBF16, isa.AVX512BF16, isa.ArmBF16} {
		if unit.Usable() && (unit != isa.AVX512BF16 || cpuid.CPU.VendorID != cpuid.Intel) {
			return "cpu/" + unit.String()
		}
	}
	return ofTier
}

func TestGonumTakesComplexNumbersAndCPUsWithNoTier(t *testing.T) {
	for dt := tensor.Bool; dt <= tensor.C128; dt++ {
		x := check.Must(tensor.Spec(device.Host(), dt, 3, 3))
		for op, types := range map[string]tensor.TypeSet{
			"MatMul": tensor.IndexTypes | tensor.FloatTypes | tensor.ComplexTypes, "Linear": tensor.FloatTypes,
		} {
			if !types.Has(dt) {
				continue
			}
			want := productKernel(isa.Best(), dt)
			if dt == tensor.BF16 {
				want = bfloat16Kernel(want)
			}
			if got := check.Must(ops.Explain(op, []*tensor.Tensor{x, x}, nil)).Kernel; got != want {
				t.Errorf("%s of %v runs on %s, want %s", op, dt, got, want)
			}
		}
	}
	if isa.Best() == isa.Generic || runtime.GOARCH != "amd64" { // under an emulator, the test cannot start itself
		return
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "TENON_MAX_ISA=generic")
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("with no tier: %v\n%s", err, output)
	}
}

func TestMatMulAcrossBlocks(t *testing.T) {
	for _, dt := range []tensor.DType{tensor.I32, tensor.I64, tensor.C64, tensor.C128, tensor.BF16, tensor.F64} {
		for _, shapes := range [][2][]int{
			{{53, 261}, {261, 7}}, {{3, 270}, {270, 199}}, {{2, 1, 5, 9}, {3, 9, 11}}, {{7, 2, 3, 17}, {17, 5}}, {{300}, {3, 300, 5}},
		} {
			a, b := smallIntegers(dt, shapes[0]...), smallIntegers(dt, shapes[1]...)
			for _, b := range []*tensor.Tensor{b, check.Must(b.Flip(b.Rank() - 2))} {
				agreesWithReference(t, fmt.Sprint(dt, shapes), func(o ops.Option) (*tensor.Tensor, error) { return ops.MatMul(a, b, o) })
			}
		}
	}
}

// The shapes reach each method, and the products use every bit.
func TestIntegerProductsWrap(t *testing.T) {
	for _, dt := range tensor.IndexTypes.List() {
		large := func(rows, cols int) *tensor.Tensor {
			values := make([]int64, rows*cols)
			for i := range values {
				values[i] = int64(i+rows) * 0x5851f42d4c957f2d
			}
			return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, rows, cols)), dt))
		}
		for _, size := range [][3]int{{1, 300, 70}, {2, 19, 1}, {5, 33, 37}, {7, 1, 50}, {13, 270, 41}, {77, 130, 99}, {3, 0, 5}, {2, 70001, 3}} {
			m, k, n := size[0], size[1], size[2]
			for _, a := range []*tensor.Tensor{large(m, k), check.Must(large(k, m).Permute(1, 0))} {
				for _, b := range []*tensor.Tensor{large(k, n), check.Must(large(n, k).Permute(1, 0))} {
					agreesWithReference(t, fmt.Sprint(dt, size), func(o ops.Option) (*tensor.Tensor, error) { return ops.MatMul(a, b, o) })
				}
			}
		}
	}
}

func TestComplexProductsKeepNaNsAndInfinities(t *testing.T) {
	inf := math.Inf(1)
	a := check.Must(tensor.FromSlice([]complex128{0, complex(inf, 0), 1e200}, 3, 1))
	b := check.Must(tensor.FromSlice([]complex128{cmplx.NaN(), 1 + 1i, 1e200}, 1, 3))
	got := check.Must(tensor.Values[complex128](check.Must(ops.MatMul(a, b))))
	if !cmplx.IsNaN(got[0]) || got[4] != complex(inf, inf) || got[8] != complex(inf, 0) {
		t.Errorf("the product is %v, want NaN, Inf+Infi and Inf on its diagonal", got)
	}
}

func TestLinearOnBatchesThatDoNotFold(t *testing.T) {
	weight, bias := smallIntegers(tensor.F32, 67, 270), smallIntegers(tensor.F32, 67)
	for _, rows := range []int{1, 4, 19} {
		input := check.Must(smallIntegers(tensor.F32, rows, 3, 270).Permute(1, 0, 2))
		agreesWithReference(t, fmt.Sprint(rows, " rows"), func(o ops.Option) (*tensor.Tensor, error) {
			return ops.Linear(input, weight, bias, ops.Activation("relu"), o)
		})
	}
}

func TestMatMulFromManyGoroutines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	a, b := smallIntegers(tensor.F32, 70, 300), smallIntegers(tensor.F32, 300, 130)
	want := check.Must(ops.MatMul(a, b))
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			if !equal(check.Must(ops.MatMul(a, b)), want) {
				t.Error("the result differs from that of a lone call")
			}
		})
	}
	callers.Wait()
}
