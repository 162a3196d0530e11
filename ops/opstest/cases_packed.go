package opstest

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/tensor"
)

// A pairing is an op's second type variable, whose dtypes have suites of their own with each float as the data.
type pairing struct {
	variable string
	types    tensor.TypeSet
	family
}

var pairings = map[string]pairing{
	"Linear": {"Weight", tensor.FloatTypes | tensor.PackedTypes, family{mixedLinear, tolerance{ulps: 8, eitherZero: true, slack: mixedSlack}}},
	"Cast":   {"to", tensor.PackedTypes, family{quantize, tolerance{}}},
}

// wholeBlocks makes the last axis of a shape a whole number of blocks, and keeps the size about the same.
func wholeBlocks(dt tensor.DType, shape []int) []int {
	n := dt.BlockLen()
	if n == 1 {
		return shape
	}
	if len(shape) == 0 {
		return []int{n}
	}
	last := len(shape) - 1
	if length := shape[last]; length > 0 {
		shape[last] = n * (length/n + 1 + length%3)
	}
	for axis := 0; axis < last && numeric.Product(shape) > 1<<18; axis++ {
		shape[axis] = max(shape[axis]*(1<<18)/numeric.Product(shape), 1)
	}
	return shape
}

// fillPacked gives an array any codes, or sometimes only the extreme ones, under finite scales.
// The values are moderate, unless they need only be finite.
func (g *generator) fillPacked(a *array, moderate bool) {
	extremes := g.oneIn(6)
	for i := range a.data {
		if a.data[i] = byte(g.Uint32()); extremes {
			a.data[i] = pick[byte](g, 0, 0x7f, 0x80, 0xff)
		}
	}
	format := quant.Of(a.dtype)
	// The greatest product of a code and a group's scale is about 2⁵ in the small blocks, and 2¹⁰ in the others.
	spread := math.Ldexp(1, pick(g, 0, 0, -4)-min(format.BlockLen/6, 10))
	for i := range a.len() {
		block := a.element(i)
		for _, at := range format.Scales {
			scale := numeric.F16From64(spread * g.NormFloat64())
			if !moderate {
				scale = uint16(g.IntN(0x7c00) | g.IntN(2)<<15)
			}
			binary.LittleEndian.PutUint16(block[at:], pick(g, scale, scale, scale, scale, scale, scale, scale, 0))
		}
		switch {
		case !moderate:
		case a.dtype == tensor.MXFP4:
			block[0] = byte(g.between(122, 127))
		case format.BlockLen == 1:
			format.Quantize(block, []float32{float32(g.NormFloat64())})
		}
	}
}

func dequantize(g *generator) call {
	targets := tensor.FloatTypes.List()
	to := targets[(g.number+g.number/kindsOfShape)%len(targets)]
	input := newArray(g.dtype, wholeBlocks(g.dtype, g.shape(0)))
	g.fillPacked(input, g.oneIn(2))
	return callOf(attrs{"to": to}, input)
}

// quantize keeps NaN, infinities and subnormals out of blocks, for which the gguf package's result is not defined.
func quantize(g *generator) call {
	floats := append(slices.Clone(anyFloats), float8Ties(g.second))
	if tensor.BlockTypes.Has(g.second) {
		floats = []distribution{standard, normal(0, 50), normal(0, 1e-4), integers, constant, normal(0, 0), codeTies(g.second)}
		if g.dtype != tensor.F16 {
			floats = append(floats, anyScale)
		}
	}
	return callOf(attrs{"to": g.second}, g.data(wholeBlocks(g.second, g.shape(0)), floats...))
}

// float8Ties has values at and just beside the points halfway between those of a float8.
func float8Ties(dt tensor.DType) distribution {
	return each(func(g *generator, from floatFormat) float64 {
		var neighbours [2]float32
		code := byte(g.Uint32())
		quant.Of(dt).Dequantize(neighbours[:], []byte{code, code + 1})
		v := float64(neighbours[0]+neighbours[1]) / 2
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return v
		}
		return v + float64(g.between(-1, 1))*from.ulp(v)
	})
}

// codeTies gives each block a scale of 1, and values at and just beside the points halfway between codes.
func codeTies(dt tensor.DType) distribution {
	greatest := 127
	if dt == tensor.Q4_0 {
		greatest = 8
	}
	return func(g *generator, a *array) {
		for i := range a.len() {
			v := float64(g.between(-greatest, greatest-1)) + 0.5
			if v += float64(g.between(-1, 1)) * floatFormats[a.dtype].ulp(v); i%8 == 5 {
				v = float64(pick(g, -greatest, greatest))
			}
			a.setFloat(i, v)
		}
	}
}

func mixedLinear(g *generator) call {
	m, n, k := g.productSizes()
	if blockLen := g.second.BlockLen(); blockLen > 1 && k > 0 {
		k = blockLen * (1 + k%max(5, 640/blockLen))
		m = pick(g, m, m, 1, g.between(2, 8))
	}
	if most := 1 << 20; m*n*k > most { // for the reference kernel's sake
		n = max(most/m/k, 1)
	}
	shape := append(g.dims(pick(g, 0, 0, 0, 1, 2), 2), m, k)
	if m == 1 && g.oneIn(2) {
		shape = []int{k}
	}
	a := attrs{"activation": pick(g, activationNames...), "precision": []string{"exact", "int8"}[(g.number+g.number/kindsOfShape)%2]}
	// Where an infinity becomes NaN depends on how a block's scale and minimum are factored out of the sum.
	zeroOrNaN := func(g *generator, _ floatFormat) float64 { return pick(g, 0, math.NaN()) }
	input := g.data(shape, standard, standard, standard, integers, constant, normal(0, 1e-2), normal(0, 10), withSpecials(standard, zeroOrNaN))
	c := callOf(a, input, g.dataOf(g.second, []int{n, k}, finite...))
	if !g.oneIn(3) {
		c.inputs = append(c.inputs, g.data([]int{n}, standard))
	}
	return c
}

// greatestInBlocks replaces each of some magnitudes with the greatest in its block.
func greatestInBlocks(row []float64, blockLen int) []float64 {
	row = slices.Clone(row)
	for block := range slices.Chunk(row, blockLen) {
		greatest := slices.Max(block)
		for i := range block {
			block[i] = greatest
		}
	}
	return row
}

// mixedSlack is dotSlack for a weight of another dtype. A kernel may sum a block's codes and its minimum apart,
// so a weight counts as twice the greatest of its block. Errors from rounding each weight or activation
// to fewer bits have random signs, so they add as squares: their plain sum would hide a wrong result.
func mixedSlack(t *trial) []float64 {
	magnitudes := func(a *array) []float64 {
		values := a.floats()
		for i, v := range values {
			values[i] = math.Abs(v)
		}
		return values
	}
	x, weight := magnitudes(t.inputs[0]), magnitudes(t.inputs[1])
	n, k := t.inputs[1].shape[0], t.inputs[1].shape[1]
	unit := floatFormats[max(t.dtype, tensor.F32)].ulp(1) / 2
	rounded, afterSum := min(float64(k), roundings(k))+4, 0.0
	if t.attrs["activation"] != "none" {
		afterSum = halfRounding(t.dtype)
	}
	// These are the greatest errors of one term: relative to the weight, absolute, and relative to a block's greatest.
	var ofWeight, underflow, ofInputBlock, ofWeightBlock float64
	if halfRounding(t.dtype) > 0 {
		ofWeight, underflow = floatFormats[t.dtype].ulp(1)/2, floatFormats[t.dtype].ulp(0)
	}
	if t.attrs["precision"] == "int8" {
		ofInputBlock, rounded = 1.0/254, rounded+0x1p-11/unit // a block's scale may be a float16
		if tensor.BlockTypes.Has(t.second) {
			ofWeightBlock = 1.0 / 254
		}
	}
	slack := make([]float64, t.want[0].len())
	rowOf := func(values []float64, i int) []float64 { return values[i*k:][:k] }
	var inputBlocks []float64
	for i := range len(slack) / n {
		inputBlocks = append(inputBlocks, greatestInBlocks(rowOf(x, i), quant.MaxBlockLen)...)
	}
	for j := range n {
		w, weightBlocks := greatestInBlocks(rowOf(weight, j), t.second.BlockLen()), greatestInBlocks(rowOf(weight, j), quant.MaxBlockLen)
		for i := range len(slack) / n {
			var sum, squares float64
			if len(t.inputs) > 2 {
				sum = math.Abs(t.inputs[2].float(j))
			}
			for l, v := range rowOf(x, i) {
				bound := w[l] * float64(min(t.second.BlockLen(), 2))
				term := v*(bound*ofWeight+underflow+weightBlocks[l]*ofWeightBlock) + bound*inputBlocks[i*k+l]*ofInputBlock
				sum, squares = sum+v*bound, squares+term*term
			}
			slack[i*n+j] = 1.25 * (rounded*sum + afterSum*min(sum, t.beforeActivation(i*n+j)) + 3*math.Sqrt(squares)/unit)
		}
	}
	return slack
}

// beforeActivation bounds the magnitude of a sum, given its activation. Below -8, every activation is about flat.
func (t *trial) beforeActivation(i int) float64 { return max(2*math.Abs(t.want[0].float(i)), 8) }
