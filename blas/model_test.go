package blas

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/core/numeric"
)

// signatures gives the parameters of every routine that multiplies, by its name without the precision.
// A matrix is followed by its leading dimension unless it is packed, and a vector by its increment.
var signatures = map[string]string{
	"axpy":                "n alpha x y",
	"gemv":                "tA m n alpha A x beta y",
	"gbmv":                "tA m n kL kU alpha A x beta y",
	"symv hemv spmv hpmv": "ul n alpha A x beta y",
	"sbmv hbmv":           "ul n k alpha A x beta y",
	"trmv trsv tpmv tpsv": "ul tA d n A x",
	"tbmv tbsv":           "ul tA d n k A x",
	"ger geru gerc":       "m n alpha x y A",
	"syr her spr hpr":     "ul n alpha x A",
	"syr2 her2 spr2 hpr2": "ul n alpha x y A",
	"gemm":                "tA tB m n k alpha A B beta C",
	"symm hemm":           "s ul m n alpha A B beta C",
	"syrk herk":           "ul tA n k alpha A beta C",
	"syr2k her2k":         "ul tA n k alpha A B beta C",
	"trmm trsm":           "s ul tA d m n alpha A B",
}

// A model is a matrix as a formula sees it. Its elements outside a band or a triangle are absent, not zero.
type model struct {
	rows, cols int
	at         func(i, j int) (value complex128, present bool)
}

func (m model) op(t blas.Transpose) model {
	if t == blas.NoTrans {
		return m
	}
	return model{m.cols, m.rows, func(i, j int) (complex128, bool) {
		v, present := m.at(j, i)
		if t == blas.ConjTrans {
			v = cmplx.Conj(v)
		}
		return v, present
	}}
}

func (m model) times(other model, i, j int) (sum complex128) {
	for l := range m.cols {
		a, hasA := m.at(i, l)
		if b, hasB := other.at(l, j); hasA && hasB {
			sum += a * b
		}
	}
	return sum
}

// A stored operand has NaN wherever the routine must not read, and three such elements after its end.
type stored struct {
	model
	data   []complex128
	stride int
	index  func(i, j int) int // -1 for an element that is not stored
}

// A trial is one random call of a routine, and its result by the definition.
type trial struct {
	*rand.Rand
	name        string
	isComplex   bool
	ul          blas.Uplo
	tA, tB      blas.Transpose
	d           blas.Diag
	s           blas.Side
	m, n, k     int
	kL, kU      int
	alpha, beta complex128
	operands    map[string]*stored
}

func (c *trial) value() complex128 {
	v := complex(pick(c.Rand, 0.0, 0, 1, -2, 3), 0)
	if c.isComplex {
		v *= pick(c.Rand, 1, 1i, 1-1i)
	}
	return v
}

// store adds an operand. Its form is "ve" for a vector, and otherwise as in a routine's name: "ge", "hp", "tb" and so on.
func (c *trial) store(name, form string, rows, cols int) *stored {
	below, above := rows, cols
	switch {
	case form == "gb":
		below, above = c.kL, c.kU
	case form[1] == 'b':
		below, above = c.k, c.k
	}
	if square := form[0] != 'g' && form != "ve"; square && c.ul == blas.Upper {
		below = 0
	} else if square {
		above = 0
	}
	o := &stored{stride: cols + c.IntN(2)}
	if form[1] == 'b' {
		o.stride = below + above + 1
	} else if form == "ve" {
		o.stride *= pick(c.Rand, 1, -1)
	}
	o.index = func(i, j int) int {
		switch {
		case i-j > below || j-i > above || form[0] == 't' && c.d == blas.Unit && i == j:
			return -1
		case form[1] == 'b':
			return i*o.stride + below + j - i
		case form[1] == 'p' && c.ul == blas.Upper:
			return i*rows - i*(i-1)/2 + j - i
		case form[1] == 'p':
			return i*(i+1)/2 + j
		}
		return max(0, (1-rows)*o.stride) + i*o.stride + j
	}
	o.data = slices.Repeat([]complex128{cmplx.NaN()}, rows*numeric.Abs(o.stride)+3)
	for at := range rows * cols {
		i, j := at/cols, at%cols
		if v := c.value(); o.index(i, j) >= 0 {
			if i == j && form[0] == 'h' {
				v = complex(real(v), 0)
			} else if i == j && form[0] == 't' {
				v = pick(c.Rand, 1, -1+0i) // so that a solution is exact
			}
			o.data[o.index(i, j)] = v
		}
	}
	o.model = model{rows, cols, func(i, j int) (complex128, bool) {
		switch here, mirror := o.index(i, j), o.index(j, i); {
		case here >= 0:
			return o.data[here], true
		case form[0] == 's' && mirror >= 0:
			return o.data[mirror], true
		case form[0] == 'h' && mirror >= 0:
			return cmplx.Conj(o.data[mirror]), true
		}
		return 1, form[0] == 't' && i == j
	}}
	c.operands[name] = o
	return o
}

// define makes the operands. The routine sets out to beta·out + alpha·x·y, plus the transpose of that product
// if rank2, or if it solves, to the z for which x·z or z·y is alpha·out.
func (c *trial) define() (out *stored, x, y model, rank2 bool) {
	form, kind, adjoint := c.name[:2], c.name[2:], blas.Trans
	if form[0] == 'h' || c.name == "gerc" {
		adjoint = blas.ConjTrans
	}
	vector := func(name string, n int) *stored { return c.store(name, "ve", n, 1) }
	general := func(name string, t blas.Transpose, rows, cols int) model {
		if t != blas.NoTrans {
			rows, cols = cols, rows
		}
		return c.store(name, "ge", rows, cols).op(t)
	}
	switch {
	case c.name == "axpy":
		return vector("y", c.n), vector("x", c.n).model, model{1, 1, func(_, _ int) (complex128, bool) { return 1, true }}, false
	case c.name == "gemm":
		return c.store("C", form, c.m, c.n), general("A", c.tA, c.m, c.k), general("B", c.tB, c.k, c.n), false
	case kind == "mv" || kind == "sv":
		a := c.store("A", form, c.m, c.n).op(c.tA)
		if out = vector("x", a.cols); form[0] == 't' {
			return out, a, out.model, false
		}
		return vector("y", a.rows), a, out.model, false
	case kind == "mm" || kind == "sm":
		out = c.store("B", "ge", c.m, c.n)
		if x, y = c.store("A", form, c.m, c.m).op(c.tA), out.model; c.s == blas.Right {
			x, y = out.model, c.store("A", form, c.n, c.n).op(c.tA)
		}
		if form != "tr" {
			out = c.store("C", "ge", c.m, c.n)
		}
		return out, x, y, false
	case strings.HasSuffix(kind, "k"):
		if c.tA != blas.NoTrans {
			c.tA = adjoint
		}
		x = general("A", c.tA, c.n, c.k)
		if y = x; kind == "r2k" {
			y = general("B", c.tA, c.n, c.k)
		}
		return c.store("C", form, c.n, c.n), x, y.op(adjoint), kind == "r2k"
	}
	x = vector("x", c.m).model
	if y = x; form == "ge" || kind == "r2" {
		y = vector("y", c.n).model
	}
	return c.store("A", form, c.m, c.n), x, y.op(adjoint), kind == "r2"
}

// expected returns out's memory after the call.
func (c *trial) expected(out *stored, x, y model, rank2 bool) []complex128 {
	want, solves := slices.Clone(out.data), c.name[2:] == "sv" || c.name == "trsm"
	old := slices.Clone(out.data)
	defer copy(out.data, old)
	rounds := 1
	if solves { // Jacobi's iteration, in which each round settles one more row or column
		rounds = max(out.rows, out.cols)
	}
	for range rounds {
		for at := range out.rows * out.cols {
			i, j := at/out.cols, at%out.cols
			index, sum := out.index(i, j), complex128(0)
			switch {
			case index < 0:
				continue
			case c.alpha == 0:
			case solves:
				a, diagonal := x, i
				if c.s == blas.Right {
					a, diagonal = y, j
				}
				pivot, _ := a.at(diagonal, diagonal)
				out.data[index] = 0
				sum = (c.alpha*old[index] - x.times(y, i, j)) / pivot
				out.data[index] = sum
			case rank2 && c.name[0] == 'h':
				sum = c.alpha*x.times(y, i, j) + cmplx.Conj(c.alpha*x.times(y, j, i))
			case rank2:
				sum = c.alpha * (x.times(y, i, j) + x.times(y, j, i))
			default:
				sum = c.alpha * x.times(y, i, j)
			}
			if want[index] = sum; c.beta != 0 {
				want[index] += c.beta * old[index]
			}
		}
	}
	return want
}

// newTrial picks the options that a signature has, and gives the others the values that it implies.
func newTrial(r *rand.Rand, name, signature string, isComplex bool, sizes []int) *trial {
	option := func(parameter string) bool { return slices.Contains(strings.Fields(signature), parameter) }
	transposes := []blas.Transpose{blas.NoTrans, blas.Trans, blas.ConjTrans}
	c := &trial{
		Rand: r, name: name, isComplex: isComplex, operands: map[string]*stored{}, alpha: 1, tA: blas.NoTrans, s: blas.Left,
		ul: pick(r, blas.Upper, blas.Lower), tB: pick(r, transposes...), d: pick(r, blas.Unit, blas.NonUnit),
		m: pick(r, sizes...), n: pick(r, sizes...), k: pick(r, sizes...), kL: r.IntN(3), kU: r.IntN(3),
	}
	if option("tA") {
		c.tA = pick(r, transposes...)
	}
	if option("s") {
		c.s = pick(r, blas.Left, blas.Right)
	}
	if !option("m") {
		c.m = c.n
	}
	if option("alpha") {
		c.alpha = pick(r, 0, 1, 1, -2+0i)
	}
	if option("beta") {
		c.beta = pick(r, 0, 1, 3+0i)
	} else if name[0] != 't' {
		c.beta = 1
	}
	return c
}

// call calls a method of any precision, and returns the memory of its operands.
func (c *trial) call(method reflect.Value, signature string) map[*stored]reflect.Value {
	var args []reflect.Value
	add := func(value any) {
		want := method.Type().In(len(args))
		if z, isScalar := value.(complex128); isScalar && reflect.Zero(want).CanFloat() {
			value = real(z)
		}
		args = append(args, reflect.ValueOf(value).Convert(want))
	}
	options := map[string]any{
		"ul": c.ul, "tA": c.tA, "tB": c.tB, "d": c.d, "s": c.s, "m": c.m, "n": c.n, "k": c.k, "kL": c.kL, "kU": c.kU, "alpha": c.alpha, "beta": c.beta,
	}
	memory := map[*stored]reflect.Value{}
	for parameter := range strings.FieldsSeq(signature) {
		o := c.operands[parameter]
		if o == nil {
			add(options[parameter])
			continue
		}
		memory[o] = reflect.MakeSlice(method.Type().In(len(args)), len(o.data), len(o.data))
		for i, v := range o.data {
			if c.isComplex {
				memory[o].Index(i).SetComplex(v)
			} else {
				memory[o].Index(i).SetFloat(real(v))
			}
		}
		if add(memory[o].Interface()); parameter != "A" || c.name[1] != 'p' {
			add(o.stride)
		}
	}
	method.Call(args)
	return memory
}

func (c *trial) check(method reflect.Value, signature string) error {
	out, x, y, rank2 := c.define()
	var inputs []*stored
	for parameter := range strings.FieldsSeq(signature) {
		if o := c.operands[parameter]; o != nil {
			inputs = append(inputs, o)
		}
	}
	// One element is not finite, in two calls out of three. A solution can be finite though a pivot is not.
	o := pick(c.Rand, inputs...)
	if i, j := c.IntN(o.rows), c.IntN(o.cols); o.index(i, j) >= 0 && c.IntN(3) > 0 && (i != j || c.name[0] != 't' || o == out) {
		o.data[o.index(i, j)] = complex(pick(c.Rand, math.NaN(), math.Inf(1)), 0)
	}
	want := c.expected(out, x, y, rank2)
	memory := c.call(method, signature)[out]
	for i, w := range want {
		var got complex128
		if c.isComplex {
			got = memory.Index(i).Complex()
		} else {
			got = complex(memory.Index(i).Float(), 0)
		}
		if got != w && (isFinite(got) || isFinite(w)) {
			return fmt.Errorf("element %d is %v, want %v", i, got, w)
		}
	}
	return nil
}

// Operands have many zeros, negative increments, and slices that are longer than they need be.
func TestEveryRoutineFollowsItsFormula(t *testing.T) {
	found := 0
	for names, signature := range signatures {
		for name := range strings.FieldsSeq(names) {
			for _, precision := range "SDCZ" {
				method := reflect.ValueOf(Implementation{}).MethodByName(string(precision) + name)
				if !method.IsValid() {
					continue
				}
				found++
				r := rand.New(rand.NewPCG(uint64(precision), 8))
				for i := range 300 {
					sizes := []int{1, 2, 3, 5}
					if i%10 == 0 {
						sizes = []int{2, 9, 13} // some of which Tenon's kernels take
					}
					c := newTrial(r, name, signature, precision == 'C' || precision == 'Z', sizes)
					if err := c.check(method, signature); err != nil {
						t.Errorf("%c%s %+v: %v", precision, name, *c, err)
						break
					}
				}
			}
		}
	}
	if found != 100 {
		t.Errorf("tried %d routines, want 100", found)
	}
}

func TestGerWithANegativeIncrement(t *testing.T) {
	a := make([]float64, 4)
	Implementation{}.Dger(2, 2, 1, []float64{1, 2}, -1, []float64{10, 30}, 1, a, 2)
	if want := []float64{20, 60, 10, 30}; !slices.Equal(a, want) {
		t.Errorf("A is %v, want %v", a, want)
	}
}

func TestZerosTimesNaNAtEverySize(t *testing.T) {
	eachTier(t, func(t *testing.T) {
		for _, n := range []int{1, 2, 7, 8, 70} {
			zeros, b, c := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n)
			b[0] = math.NaN()
			Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, zeros, n, b, n, 0, c, n)
			for i, v := range c {
				if math.IsNaN(v) != (i%n == 0) {
					t.Fatalf("at order %d, element %d is %v", n, i, v)
				}
			}
		}
	})
}
