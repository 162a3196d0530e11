package qgemm

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

// eachEngine runs a subtest for each usable tier and unit. With models, it also runs the Go model of each other unit's microkernels.
func eachEngine[T interface{ Run(string, func(T)) bool }](t T, models bool, test func(T, *Engine)) {
	run := func(name string, e *Engine) { t.Run(name, func(t T) { test(t, e) }) }
	for _, tier := range isa.Usable() {
		run(tier.String(), NewEngine(tier, isa.NoUnit))
	}
	for _, unit := range Units {
		e := NewEngine(unit.Tier(), unit)
		if unit.Usable() {
			run(unit.String(), e)
		} else if tier := isa.Best(); models && tier != isa.Generic && !testing.Short() {
			run("model of "+unit.String(), &Engine{tier: tier, kernels: e.kernels.Model(tier)})
		}
	}
}

// shrinkBlocks makes small matrices cross the boundaries of slabs, groups of rows and panels.
func shrinkBlocks(t *testing.T) {
	slab, depth := slabRows, panelDepth
	slabRows, panelDepth = 120, 512
	t.Cleanup(func() { slabRows, panelDepth = slab, depth })
}

// newMatrix returns zeros that end at a guard page. Each row, of units that are elements or blocks, has a gap after it.
func newMatrix(t testing.TB, dt tensor.DType, rows, units, gap int) gemm.Matrix {
	size := max(rows*(units+gap)-gap, 1) * dt.Size()
	memory := guard.Pages(t, numeric.RoundUp(size, 64<<10))
	return gemm.Matrix{Data: unsafe.Pointer(&memory[len(memory)-size]), DType: dt, Row: units + gap, Col: 1}
}

func bytesOf(m gemm.Matrix, row, units int) []byte {
	return unsafe.Slice((*byte)(m.From(row, 0).Data), units*m.DType.Size())
}

func element(m gemm.Matrix, i, j int) float64 { return check.Float(m.DType, m.From(i, j).Data) }

func fill(m gemm.Matrix, rows, cols int, value func(i, j int) float64) gemm.Matrix {
	for n := range rows * cols {
		check.SetFloat(m.DType, m.From(n/cols, n%cols).Data, value(n/cols, n%cols))
	}
	return m
}

func randomFloats(t testing.TB, random *rand.Rand, dt tensor.DType, rows, cols, gap int) gemm.Matrix {
	return fill(newMatrix(t, dt, rows, cols, gap), rows, cols, func(int, int) float64 { return random.NormFloat64() })
}

func fillBytes(random *rand.Rand, data []byte) {
	for i := range data {
		data[i] = byte(random.Uint32())
	}
}

// randomWeights returns finite weights, with a row for each output.
func randomWeights(t testing.TB, random *rand.Rand, dt tensor.DType, rows, k, gap int) gemm.Matrix {
	format := quant.Of(dt)
	if format == nil {
		return randomFloats(t, random, dt, rows, k, gap)
	}
	blocks := k / format.BlockLen
	m := newMatrix(t, dt, rows, blocks, gap)
	for n := range rows * blocks {
		block := bytesOf(m.From(n/blocks, n%blocks), 0, 1)
		fillBytes(random, block)
		for _, at := range format.Scales {
			binary.LittleEndian.PutUint16(block[at:], numeric.F16From32(float32(math.Copysign(1+random.Float64(), random.NormFloat64())/256)))
		}
		switch {
		case dt == tensor.MXFP4:
			block[0] = 120 + block[0]%3
		case format.BlockLen == 1:
			block[0] &^= 0x40
		}
	}
	return m
}

// decodeRow returns a row of weights, as the table of formats defines them.
func decodeRow(m gemm.Matrix, row, k int) []float64 {
	values, format := make([]float64, k), quant.Of(m.DType)
	var block [quant.MaxBlockLen]float32
	for i := range values {
		if format == nil {
			values[i] = element(m, row, i)
			continue
		}
		if i%format.BlockLen == 0 {
			format.Dequantize(block[:format.BlockLen], bytesOf(m.From(row, i/format.BlockLen), 0, 1))
		}
		values[i] = float64(block[i%format.BlockLen])
	}
	return values
}

func linear(t testing.TB, x, weights gemm.Matrix, m, n, k int) *gemm.Product {
	return &gemm.Product{M: m, N: n, K: k, A: x, B: weights.T(), C: newMatrix(t, x.DType, m, n, 3), Alpha: 1}
}
