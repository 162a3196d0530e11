package gemm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

func (m Matrix) get(i, j int) float64        { return check.Float(m.DType, m.From(i, j).Data) }
func (m Matrix) set(i, j int, value float64) { check.SetFloat(m.DType, m.From(i, j).Data, value) }

func rounded(dt tensor.DType, value float64) float64 {
	m := Matrix{Data: unsafe.Pointer(new(float64)), DType: dt}
	m.set(0, 0, value)
	return m.get(0, 0)
}

// A layout is a way to lay a matrix out.
type layout int

const (
	rowMajor layout = iota
	columnMajor
	padded
	reversed
	scattered
	layouts
)

// A stored matrix ends at a guard page, and has NaN in its gaps.
type stored struct {
	Matrix
	rows, cols int
	all        Matrix // its memory, as one row
	length     int
}

// store returns a matrix of small integers, whose products are exact in any order.
func store(t testing.TB, r *rand.Rand, dt tensor.DType, l layout, rows, cols int) stored {
	strides := [layouts][2]int{{cols, 1}, {1, rows}, {cols + 3, 1}, {-cols, 1}, {2, 2*rows + 1}}[l]
	last := max(rows-1, 0) * numeric.Abs(strides[0])
	s := stored{rows: rows, cols: cols, length: last + max(cols-1, 0)*strides[1] + 1}
	memory := guard.Pages(t, numeric.RoundUp(s.length*dt.Size(), 64<<10))
	s.all = Matrix{unsafe.Pointer(&memory[len(memory)-s.length*dt.Size()]), dt, 0, 1}
	for i := range s.length {
		s.all.set(0, i, math.NaN())
	}
	if s.Matrix = (Matrix{s.all.Data, dt, strides[0], strides[1]}); l == reversed {
		s.Matrix = s.moved(last)
	}
	s.fill(func() float64 { return float64(r.IntN(7) - 3) })
	return s
}

func (s stored) fill(value func() float64) {
	for i := range s.rows {
		for j := range s.cols {
			s.set(i, j, value())
		}
	}
}

// expected returns the elements that p should leave in C, for an activation that is nil or ReLU.
func expected(p *Product) []float64 {
	want, row := make([]float64, 0, p.M*p.N), make([]float64, p.K)
	b := make([]float64, 0, p.K*p.N)
	for j := range p.N {
		for k := range p.K {
			b = append(b, p.B.get(k, j))
		}
	}
	for i := range p.M {
		for k := range row {
			row[k] = p.A.get(i, k)
		}
		for j := range p.N {
			sum := 0.0
			for k, a := range row {
				sum += a * b[j*p.K+k]
			}
			if sum *= p.Alpha; p.Beta != 0 {
				sum += p.Beta * p.C.get(i, j)
			}
			if p.Bias.Data != nil {
				sum += p.Bias.get(i, j)
			}
			if p.Activation != nil {
				sum = max(sum, 0)
			}
			want = append(want, rounded(p.C.DType, sum))
		}
	}
	return want
}

// verify checks that s holds want and nothing else, and spoils it.
func (s stored) verify(t *testing.T, want []float64, what any) {
	t.Helper()
	for at, value := range want {
		if got := s.get(at/s.cols, at%s.cols); got != value {
			t.Fatalf("%+v: element (%d, %d) is %v, want %v", what, at/s.cols, at%s.cols, got, value)
		}
	}
	s.fill(math.NaN)
	for i := range s.length {
		if !math.IsNaN(s.all.get(0, i)) {
			t.Fatalf("%+v: a gap was written, at %d", what, i)
		}
	}
}

func eachKernel(t *testing.T, test func(t *testing.T, r *rand.Rand, tier isa.Tier, dt tensor.DType)) {
	for _, tier := range isa.Usable() {
		for _, dt := range []tensor.DType{tensor.F32, tensor.F64, tensor.F16, tensor.BF16} {
			t.Run(fmt.Sprint(tier, "/", dt), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(tier), uint64(dt))), tier, dt) })
		}
	}
}

func override[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s stored) values() []float64 {
	all := make([]float64, s.rows*s.cols)
	for at := range all {
		all[at] = s.get(at/s.cols, at%s.cols)
	}
	return all
}
