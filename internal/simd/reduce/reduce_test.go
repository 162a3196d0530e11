package reduce

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

// The arrays of a tile.
const (
	src = iota
	dst
	total
	secondTotal
	given
	_
	_
	scale
	bias
	arrayCount
)

// A trial is a tile whose arrays each touch a guard page.
type trial struct {
	pages         [arrayCount][]byte
	lines, length int
	gap, resume   int
	across, atEnd bool
	seed          uint64
}

// halves holds the conversions of the half types.
var halves = map[tensor.DType]struct {
	narrow func(float32) uint16
	widen  func(uint16) float32
}{tensor.F16: {numeric.F16From32, numeric.F16To32}, tensor.BF16: {numeric.BF16From32, numeric.BF16To32}}

// holdsHalves reports whether an array has a pass's own dtype when that is a half type.
func (e *listed) holdsHalves(array int) bool {
	return array >= scale || array == src && e.pass != &Normalize || array == dst && e.pass != &Exp
}

// run fills the arrays, applies a pass, and returns what they then hold. For a half type, T is float32.
func run[T number](tr *trial, e *listed, tier isa.Tier, dt tensor.DType) (arrays [arrayCount][]T) {
	random := rand.New(rand.NewPCG(tr.seed, 0))
	line, step := tr.length+tr.gap, 1
	if tr.across {
		line, step = 1, tr.lines+tr.gap
	}
	convert, isHalf := halves[dt]
	var at [arrayCount]unsafe.Pointer
	var sizes [arrayCount]int
	for i := range arrays {
		n, page := tr.lines, tr.pages[i]
		if i <= dst {
			n = (tr.lines-1)*line + (tr.length-1)*step + 1
		} else if i >= scale {
			n = tr.length
		}
		if sizes[i] = dt.Size(); isHalf && !e.holdsHalves(i) {
			sizes[i] = 4
		} else if i == total && e.pass == &Sum && tensor.IntTypes.Has(dt) {
			n *= 8 / dt.Size() // the 64-bit totals are compared in pieces
		}
		if tr.atEnd {
			page = page[len(page)-n*sizes[i]:]
		}
		at[i], arrays[i] = unsafe.Pointer(&page[0]), make([]T, n)
		for j := range n {
			if v := sample[T](random, e, i); isHalf && e.holdsHalves(i) {
				*(*uint16)(unsafe.Add(at[i], 2*j)) = convert.narrow(float32(v))
			} else {
				*item[T](at[i], j) = v
			}
		}
	}
	e.pass.Run(tier, dt, tr.across, &Tile{
		Src: Block{at[src], line * sizes[src], step * sizes[src]}, Dst: Block{at[dst], line * sizes[dst], step * sizes[dst]},
		Lines: tr.lines, Length: tr.length, Start: 1000 * tr.resume, Resume: tr.resume, Ahead: 4096,
		Totals: [2]unsafe.Pointer(at[total:]), Given: [3]unsafe.Pointer(at[given:]), Scale: at[scale], Bias: at[bias],
		Count: ScalarOf(8), Epsilon: ScalarOf(0.5),
	})
	for i, array := range arrays {
		for j := range array {
			if isHalf && e.holdsHalves(i) {
				array[j] = T(convert.widen(*(*uint16)(unsafe.Add(at[i], 2*j))))
			} else {
				array[j] = *item[T](at[i], j)
			}
		}
	}
	return arrays
}

// sample returns a value for an array. Floats are such that the order of sums and products does not matter.
func sample[T number](random *rand.Rand, e *listed, array int) T {
	switch isFloat := T(1)/2 != 0; {
	case !isFloat && random.IntN(2) == 0:
		return T(random.Uint64() | 1)
	case !isFloat:
		return T(2*random.Int64N(9) - 9)
	case e.pass == &Prod || e.pass == &SplitProd || e.pass == &MergeSplitProd:
		return T([]float64{1, -1, 1, -1, 2, 0.5}[random.IntN(6)])
	case array == src && e.pass != &FastMax && random.IntN(150) == 0:
		return T(math.NaN())
	case array == src:
		return T(random.IntN(33)-24) / 4
	}
	return T(8 + random.IntN(8))
}

// The tolerance of a half type is half an ulp, and a little.
var tolerances = map[tensor.DType]float64{tensor.F16: 0x1.01p-11, tensor.BF16: 0x1.01p-8, tensor.F32: 2e-6, tensor.F64: 1e-14}

func compare[T number](t *testing.T, tr *trial, e *listed, tier isa.Tier, dt tensor.DType) {
	t.Helper()
	lane := dt
	if _, isHalf := halves[dt]; isHalf {
		lane = tensor.F32
	}
	want, got := run[T](tr, e, isa.Generic, lane), run[T](tr, e, tier, dt)
	for array := range want {
		tolerance := tolerances[lane]
		if e.holdsHalves(array) {
			tolerance = tolerances[dt]
		}
		for i, w := range want[array] {
			g, scale := got[array][i], math.Abs(float64(w))
			if e.pass == &StandardizeBiased || e.pass == &StandardizeEvenly {
				scale = max(scale, 16)
			}
			near := tolerance > 0 && math.Abs(float64(g)-float64(w)) <= tolerance*scale
			if g != w && !near && (!isNaN(g) || !isNaN(w)) {
				t.Fatalf("%s of %v on %v, %d lines of %d, across %v, resume %d: element %d of array %d is %v, want %v",
					e.name, dt, tier, tr.lines, tr.length, tr.across, tr.resume, i, array, g, w)
			}
		}
	}
}

func TestRoutinesMatchFallbacks(t *testing.T) {
	if len(isa.Usable()) == 1 {
		t.Skip("no tier with assembly is usable")
	}
	var tr trial
	for i := range tr.pages {
		tr.pages[i] = guard.Pages(t, 128<<10)
	}
	comparisons := map[tensor.DType]func(*testing.T, *trial, *listed, isa.Tier, tensor.DType){
		tensor.I8: compare[int8], tensor.U8: compare[uint8], tensor.F16: compare[float32],
		tensor.I16: compare[int16], tensor.U16: compare[uint16], tensor.BF16: compare[float32],
		tensor.I32: compare[int32], tensor.U32: compare[uint32], tensor.F32: compare[float32],
		tensor.I64: compare[int64], tensor.U64: compare[uint64], tensor.F64: compare[float64],
	}
	random, stride := rand.New(rand.NewPCG(1, 1)), 1
	if testing.Short() {
		stride = 7
	}
	for _, e := range catalog {
		for dt, compare := range comparisons {
			for n := 1; n < 300 && e.pass[dt].across != nil; n += stride + n/20*random.IntN(6) {
				for _, across := range []bool{false, true} {
					tr.across, tr.atEnd, tr.gap, tr.seed = across, random.IntN(4) > 0, random.IntN(3), random.Uint64()
					if tr.lines, tr.length, tr.resume = 1+random.IntN(4), n, 0; tr.across {
						tr.lines, tr.length, tr.resume = n, tr.lines, random.IntN(2)
					}
					if !tr.across && random.IntN(4) == 0 {
						tr.lines += 14 + random.IntN(24) // enough for a batch
					}
					if e.pass[dt].along == nil { // it merges
						tr.across, tr.lines, tr.length, tr.resume = true, n, 1, 1
					}
					for _, tier := range isa.Usable()[1:] {
						compare(t, &tr, &e, tier, dt)
					}
				}
			}
		}
	}
}
