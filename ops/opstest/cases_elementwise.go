package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/kernels/table"
	_ "github.com/tenon/tenon/ops/opdef" // fills the table
	"github.com/tenon/tenon/tensor"
)

// customCases has what some elementwise ops need beyond their rows in the table.
var customCases = map[string]family{
	"GELU":       {gelu, tolerance{slack: geluSlack}},
	"Cast":       {cast, tolerance{}},
	"Mul":        {product, tolerance{slack: complexSlack}},
	"Div":        {quotient, tolerance{slack: complexSlack}},
	"Mod":        {quotient, tolerance{}},
	"FloorDiv":   {quotient, tolerance{}},
	"Remainder":  {quotient, tolerance{}},
	"ShiftLeft":  {shift, tolerance{}},
	"ShiftRight": {shift, tolerance{}},
	"Clip":       {clip, tolerance{}},
	"Pow":        {power, tolerance{}},
	"Where":      {where, tolerance{sameBits: true}},
}

func init() {
	for _, op := range table.Ops {
		f, custom := customCases[op.Name]
		if !custom {
			f.generate = elementwise(len(op.Inputs))
		}
		row := &op.Rows[0]
		f.ulps, f.saturates, f.eitherZero = row.ULPs, row.Saturates, row.EitherZero
		families[op.Name] = f
	}
}

// operandShapes returns shapes that broadcast together.
func (g *generator) operandShapes(n int) [][]int {
	full := g.shape(0)
	shapes := slices.Repeat([][]int{full}, n)
	if n == 1 || g.oneIn(3) {
		return shapes
	}
	whole := g.IntN(n + 1) // one past the last means that any may be stretched
	for i := range shapes {
		if i == whole {
			continue
		}
		switch g.IntN(4) {
		case 0:
			shapes[i] = nil
		case 1:
			shapes[i] = full[min(g.between(1, max(len(full)-1, 1)), len(full)):]
		case 2:
			shapes[i] = slices.Clone(full)
			for range min(g.between(1, 2), len(full)) {
				shapes[i][g.IntN(len(full))] = 1
			}
		}
	}
	return shapes
}

// operands draws every input from one distribution, so that equal and special values meet each other.
func (g *generator) operands(n int, floats ...distribution) (inputs []*array) {
	values := pick(g, floats...)
	for _, shape := range g.operandShapes(n) {
		inputs = append(inputs, g.data(shape, values))
	}
	if n > 1 && g.oneIn(16) {
		inputs[1] = inputs[0]
	}
	return inputs
}

func elementwise(n int) func(*generator) call {
	return func(g *generator) call { return callOf(nil, g.operands(n, anyFloats...)...) }
}

func gelu(g *generator) call {
	return callOf(attrs{"approximate": g.oneIn(2)}, g.operands(1, anyFloats...)...)
}

// geluSlack allows for the cancellation in 1 + Erf, which leaves an error in proportion to the input.
func geluSlack(t *trial) []float64 {
	slack := t.inputs[0].floats()
	for i, x := range slack {
		slack[i] = 8 * min(math.Abs(x), 16)
	}
	return slack
}

func cast(g *generator) call {
	if tensor.PackedTypes.Has(g.dtype) {
		return dequantize(g)
	}
	targets := (tensor.AllTypes &^ tensor.ComplexTypes).List()
	// Any 13 cases in a row have every target.
	to := targets[(g.number*5+int(g.dtype))%len(targets)]
	return callOf(attrs{"to": to}, g.operands(1, append(slices.Clone(anyFloats), nearTies(to))...)...)
}

// nearTies has values at and just beside the points halfway between those of a dtype, where rounding twice shows.
func nearTies(to tensor.DType) distribution {
	return each(func(g *generator, from floatFormat) float64 {
		v, step := float64(g.between(-300, 300)), 1.0
		if tensor.FloatTypes.Has(to) {
			step = floatFormats[to].ulp(v)
		}
		return v + step/2 + float64(g.between(-1, 1))*from.ulp(v)
	})
}

func product(g *generator) call {
	if tensor.ComplexTypes.Has(g.dtype) {
		// Complex products and quotients that overflow or meet an infinity depend on the formula.
		return callOf(nil, g.operands(2, standard, normal(0, 50))...)
	}
	return elementwise(2)(g)
}

// complexSlack measures the error in each part of a complex number against its modulus.
func complexSlack(t *trial) []float64 {
	parts := t.want[0].parts()
	slack := make([]float64, parts.len())
	if parts != t.want[0] {
		for i := range slack {
			slack[i] = 16 * math.Hypot(parts.float(i&^1), parts.float(i|1))
		}
	}
	return slack
}

func quotient(g *generator) call {
	c := product(g)
	if !tensor.IntTypes.Has(g.dtype) {
		return c
	}
	divisor := c.inputs[1]
	for i := range divisor.len() {
		if slices.Max(divisor.element(i)) == 0 {
			divisor.setBits(i, math.MaxUint64)
		}
	}
	if g.wantsBadData() {
		divisor.setBits(g.IntN(divisor.len()), 0)
		divisor.fixed, c.badData = true, true
	}
	return c
}

// shift has counts around the width half of the time.
func shift(g *generator) call {
	c := elementwise(2)(g)
	if counts := c.inputs[1]; g.oneIn(2) {
		for i := range counts.len() {
			counts.setBits(i, uint64(g.between(-2, 8*g.dtype.Size()+2)))
		}
	}
	return c
}

func clip(g *generator) call {
	c := elementwise(3)(g)
	for bound := 1; bound <= 2; bound++ {
		if g.oneIn(4) {
			c.inputs[bound] = nil
		}
	}
	return c
}

func integerPower(g *generator) call {
	c := shift(g)
	exponents, signed := c.inputs[1], tensor.SetOf(tensor.I8, tensor.I16, tensor.I32, tensor.I64).Has(g.dtype)
	for i := 0; signed && i < exponents.len(); i++ {
		exponents.element(i)[g.dtype.Size()-1] &= 0x7f
	}
	if signed && g.wantsBadData() && c.inputs[0].len() > 0 && exponents.len() > 0 {
		exponents.setBits(g.IntN(exponents.len()), math.MaxUint64)
		exponents.fixed, c.badData = true, true
	}
	return c
}

func power(g *generator) call {
	if tensor.IntTypes.Has(g.dtype) {
		return integerPower(g)
	}
	if g.oneIn(2) {
		return elementwise(2)(g)
	}
	// Independent bases and exponents mostly give NaN, 0 or Inf.
	shapes := g.operandShapes(2)
	return callOf(nil, g.data(shapes[0], normal(4, 1), normal(1, 0.01), standard), g.data(shapes[1], standard, integers, normal(0, 30)))
}

func where(g *generator) call {
	shapes := g.operandShapes(3)
	return callOf(nil, g.dataOf(tensor.Bool, shapes[0]), g.payload(shapes[1]), g.payload(shapes[2]))
}
