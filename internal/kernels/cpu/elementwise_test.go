package cpu_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// mapInput returns small values, many of them equal, and none 0 in an integer dtype.
func mapInput(random *rand.Rand, dt tensor.DType, shape ...int) *tensor.Tensor {
	values := make([]float64, check.Must(tensor.Zeros(dt, shape...)).Len())
	for i := range values {
		values[i] = float64(4+random.IntN(20)) / 4
		if random.IntN(3) == 0 && !tensor.SetOf(tensor.U8, tensor.U16, tensor.U32, tensor.U64).Has(dt) {
			values[i] = -values[i]
		}
		if dt == tensor.Bool {
			values[i] = float64(random.IntN(2))
		}
	}
	return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt, ops.Kernel("reference")))
}

func checkMap(t *testing.T, op string, inputs []*tensor.Tensor, attrs map[string]any) {
	t.Helper()
	values := func(results []*tensor.Tensor) []float64 {
		return check.Must(tensor.Values[float64](check.Must(ops.Cast(results[0], tensor.F64, ops.Kernel("reference")))))
	}
	reference := check.Must(ops.Call(op, inputs, attrs, ops.Kernel("reference")))
	want := values(reference)
	tolerance := map[tensor.DType]float64{tensor.F16: 1e-3, tensor.BF16: 8e-3, tensor.F32: 1e-6, tensor.F64: 1e-14}[reference[0].DType()]
	for _, tier := range isa.Usable() {
		for i, got := range values(check.Must(ops.Call(op, inputs, attrs, ops.Kernel("cpu/"+tier.String())))) {
			if got != want[i] && math.IsNaN(got) != math.IsNaN(want[i]) || math.Abs(got-want[i]) > tolerance*math.Abs(want[i]) {
				t.Fatalf("%s %v of %v on %v: element %d is %v, want %v", op, attrs, inputs[len(inputs)-1].DType(), tier, i, got, want[i])
			}
		}
	}
}

// The loops and the engine have tests of their own. This one is for which loop each op and dtype reaches.
func TestElementwiseOpsMatchReference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for row := range table.Rows {
		for _, dt := range (row.Types &^ tensor.ComplexTypes).List() {
			for _, shapes := range [][3][]int{{{5, 9}, {5, 9}, {5, 9}}, {{5, 1}, {9}, {}}} {
				inputs := make([]*tensor.Tensor, len(row.Op.Inputs))
				for i := range inputs {
					inputs[i] = mapInput(random, dt, shapes[i]...)
				}
				if row.Name == "Where" {
					inputs[0] = mapInput(random, tensor.Bool, shapes[0]...)
				}
				if row.Name == "Pow" && tensor.IntTypes.Has(dt) { // a negative exponent is refused
					inputs[1] = check.Must(ops.Abs(inputs[1]))
				}
				checkMap(t, row.Op.Name, inputs, row.Attrs)
				if len(inputs) == 1 {
					checkMap(t, row.Op.Name, []*tensor.Tensor{check.Must(inputs[0].Permute(1, 0))}, row.Attrs)
				}
			}
		}
	}
}

func BenchmarkSmallAdd(b *testing.B) {
	x, out := tensor.Vector(make([]float32, 16)), tensor.Vector(make([]float32, 16))
	for name, y := range map[string]*tensor.Tensor{"dense": tensor.Vector(make([]float32, 16)), "scalar": tensor.Scalar[float32](2)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				check.Must(ops.Add(x, y, ops.Into(out)))
			}
		})
	}
}

func TestAZeroDivisorIsFoundAnywhere(t *testing.T) {
	for _, dt := range tensor.IntTypes.List() {
		for _, n := range []int{63, 64, 4097, 300_001} {
			// Its low bytes are 0, and must not be taken for a zero.
			divisor := tensor.ScalarOf(dt, float64(uint64(1)<<(8*dt.Size()-2)))
			b := check.Must(ops.Fill(divisor, []int{n}))
			check.Must(ops.Div(b, b))
			for _, at := range []int{0, n / 2, n - 1} {
				element := ops.Into(check.Must(b.Select(0, at)))
				check.Must(ops.Copy(tensor.ScalarOf(dt, 0), element))
				if _, err := ops.Div(b, b); !errors.Is(err, tensor.ErrArgument) {
					t.Errorf("%v: element %d of %d is 0, and the error is %v", dt, at, n, err)
				}
				check.Must(ops.Copy(divisor, element))
			}
		}
	}
}

func TestComplexNumbersAreEqualPartByPart(t *testing.T) {
	parts := []float32{0, float32(math.Copysign(0, -1)), 1, float32(math.NaN())}
	var a, b []complex64
	var equal, different []bool
	for i := range 256 {
		x, y := complex(parts[i%4], parts[i/4%4]), complex(parts[i/16%4], parts[i/64])
		a, b, equal, different = append(a, x), append(b, y), append(equal, x == y), append(different, x != y)
	}
	for _, tier := range isa.Usable() {
		kernel := ops.Kernel("cpu/" + tier.String())
		check.Values(t, check.Must(ops.Equal(tensor.Vector(a), tensor.Vector(b), kernel)), equal...)
		check.Values(t, check.Must(ops.NotEqual(tensor.Vector(a), tensor.Vector(b), kernel)), different...)
	}
}
