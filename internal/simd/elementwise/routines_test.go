package elementwise_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/kernels/table"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/testkit/guard"
	_ "github.com/tenon/tenon/ops/opdef" // fills the table
	"github.com/tenon/tenon/tensor"
)

// A subject is a row of the table for one dtype.
type subject struct {
	*simd.Kernel
	*table.Row
	in, out tensor.DType
}

// subjects returns each routine of real numbers once, however many dtypes share it.
func subjects() []subject {
	var all []subject
	seen := map[simd.Kernel]bool{}
	for row := range table.Rows {
		for _, in := range (row.Types &^ tensor.ComplexTypes).List() {
			if k := &simd.Find(row.Name, row.Result)[in]; !seen[*k] {
				seen[*k], all = true, append(all, subject{k, row, in, cmp.Or(row.Result, in)})
			}
		}
	}
	return all
}

func eachAssemblyTier(t *testing.T, test func(t *testing.T, tier isa.Tier)) {
	if len(isa.Usable()) == 1 {
		t.Skip("no tier with assembly is usable")
	}
	for _, tier := range isa.Usable()[1:] {
		t.Run(tier.String(), func(t *testing.T) { test(t, tier) })
	}
}

var specialFloats = []float64{
	0, 0.5, 1, 1.5, 2, 2.5, 3, 127.5, 128, 255.5, 256, 32768, 65504, 65520, 65536, 1 << 31, 1<<31 - 1, 1 << 32, 1 << 63,
	88.7, 89, 90, 104, 709.5, 745, 0x1p-24, 0x1p-25, 0x1p-126, 0x1p-149, 5e-324, math.MaxFloat32, math.MaxFloat64,
	math.Inf(1), math.NaN(),
}

func floatBits(dt tensor.DType, v float64) uint64 {
	switch dt {
	case tensor.F16:
		return uint64(numeric.F16From64(v))
	case tensor.BF16:
		return uint64(numeric.BF16From64(v))
	case tensor.F32:
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

func floatOf(dt tensor.DType, bits uint64) float64 {
	switch dt {
	case tensor.F16:
		return float64(numeric.F16To32(uint16(bits)))
	case tensor.BF16:
		return float64(numeric.BF16To32(uint16(bits)))
	case tensor.F32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// randomBits returns any bits, an ordinary value or a special one.
func randomBits(random *rand.Rand, dt tensor.DType) uint64 {
	kind, sign := random.IntN(5), 1-2*random.IntN(2)
	switch float := tensor.FloatTypes.Has(dt); {
	case kind == 0:
		return random.Uint64()
	case kind == 4: // a few leading bits and almost nothing after them, which is often all but a tie
		shift := random.IntN(8 * dt.Size())
		bits := random.Uint64() >> random.IntN(64) << shift
		if float {
			bits = floatBits(dt, math.Ldexp(random.NormFloat64(), random.IntN(220)-150)) >> shift << shift
		}
		return bits + uint64(random.IntN(3)-1)
	case float && kind == 1:
		return floatBits(dt, float64(sign)*specialFloats[random.IntN(len(specialFloats))])
	case float:
		return floatBits(dt, 4*random.NormFloat64())
	case kind == 1:
		return 1<<(8*dt.Size()-1) - uint64(random.IntN(2))
	}
	return uint64(sign * random.IntN(4))
}

func get(data []byte, width, i int) uint64 {
	var word [8]byte
	copy(word[:], data[i*width:][:width])
	return binary.LittleEndian.Uint64(word[:])
}

func put(data []byte, width, i int, bits uint64) {
	copy(data[i*width:][:width], binary.LittleEndian.AppendUint64(nil, bits))
}

// operands is the memory of a routine's arguments, the destination first.
type operands [4][]byte

func (s subject) randomOperands(random *rand.Rand, n int) (o operands) {
	divides := s.Op.Guarded && tensor.IntTypes.Has(s.in)
	for k, w := range s.Widths {
		width := int(w)
		o[k] = make([]byte, n*width)
		for i := 0; i < n && k > 0 && width > 0; i++ {
			dt := s.in
			if width != dt.Size() {
				dt = tensor.Bool
			}
			if put(o[k], width, i, randomBits(random, dt)); divides && k == 2 && get(o[k], width, i) == 0 {
				put(o[k], width, i, 7)
			}
		}
	}
	return o
}

func (s subject) run(tier isa.Tier, o operands, n int, stream bool) {
	at := func(k int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(o[k])) }
	s.Routine(tier)(at(0), at(1), at(2), at(3), n, stream)
	simd.Fence(tier)
}

// agree reports whether a result is as near to the Go fallback's as the op promises.
func (s subject) agree(got, want uint64) bool {
	if got == want || !tensor.FloatTypes.Has(s.out) {
		return got == want
	}
	a, b := floatOf(s.out, got), floatOf(s.out, want)
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return math.IsNaN(a) && math.IsNaN(b)
	case a == b:
		return s.EitherZero
	}
	limit := uint64(limit(s.Row))
	switch {
	case s.Name == "Pow":
		limit = 1
	case s.out.Size() == 2:
		limit = min(limit, 1)
	}
	return max(got, want)-min(got, want) <= limit
}

func (s subject) String() string { return fmt.Sprintf("%s of %v", s.Name, s.in) }

func TestAssemblyMatchesFallbacks(t *testing.T) {
	eachAssemblyTier(t, func(t *testing.T, tier isa.Tier) {
		random, n := rand.New(rand.NewPCG(1, 2)), 20000
		if testing.Short() {
			n = 2000
		}
		for _, s := range subjects() {
			got := s.randomOperands(random, n)
			want := got
			want[0] = slices.Clone(got[0])
			s.run(tier, got, n, false)
			s.run(isa.Generic, want, n, false)
			for i := range n {
				at := func(o operands, k int) uint64 { return get(o[k], int(s.Widths[k]), i) }
				if !s.agree(at(got, 0), at(want, 0)) {
					t.Errorf("%v (%#x, %#x, %#x) = %#x, want %#x", s, at(got, 1), at(got, 2), at(got, 3), at(got, 0), at(want, 0))
					break
				}
			}
		}
	})
}

// Every length must give the bits that a long call does, wherever the operands lie, and touch nothing else.
func TestLengthsAndAlignments(t *testing.T) {
	const longest, size, filler = 270, 64 << 10, 0xa5
	var pages operands
	for k := range pages {
		pages[k] = guard.Pages(t, size)
	}
	eachAssemblyTier(t, func(t *testing.T, tier isa.Tier) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, s := range subjects() {
			long := s.randomOperands(random, 2*longest)
			s.run(tier, long, 2*longest, false)
			for trial := range 3 * longest {
				n, placement, first := trial/3, trial%3, random.IntN(longest)
				if testing.Short() && random.IntN(8) > 0 {
					continue
				}
				var o operands
				var start int
				for k, w := range slices.Backward(s.Widths[:]) {
					width := int(w)
					start = []int{0, size - n*width, 128 + random.IntN(64)*width}[placement]
					o[k] = pages[k][start : start+n*width]
					copy(o[k], long[k][first*width:])
				}
				around := pages[0][max(start-128, 0):min(start+len(o[0])+128, size)]
				want := bytes.Repeat([]byte{filler}, len(around))
				copy(around, want)
				copy(want[min(start, 128):], long[0][first*int(s.Widths[0]):][:len(o[0])])
				if s.Widths[1] == s.Widths[0] && random.IntN(2) == 0 {
					o[1] = o[0][:copy(o[0], o[1])]
				}
				s.run(tier, o, n, start%simd.StreamAlignment == 0 && random.IntN(2) == 0)
				if !s.sameBits(around, want) {
					t.Fatalf("%v, %d elements at byte %d:\n got %x\nwant %x", s, n, start, around, want)
				}
			}
		}
	})
}

// sameBits is bytes.Equal, except that which of two NaN inputs gives its payload to the result is left open.
func (s subject) sameBits(got, want []byte) bool {
	if bytes.Equal(got, want) {
		return true
	}
	width := s.out.Size()
	for i := range len(got) / width {
		a, b := get(got, width, i), get(want, width, i)
		if a != b && (!tensor.FloatTypes.Has(s.out) || !math.IsNaN(floatOf(s.out, a)) || !math.IsNaN(floatOf(s.out, b))) {
			return false
		}
	}
	return true
}

func TestOneNaNAtEachPosition(t *testing.T) {
	const longest = 70
	for row := range table.Rows {
		for _, dt := range (row.Types & tensor.FloatTypes).List() {
			if row.Result != 0 || row.Name == "Where" || testing.Short() && dt != tensor.F32 {
				continue
			}
			s, width := subject{&simd.Find(row.Name, 0)[dt], row, dt, dt}, dt.Size()
			var memory operands
			for k, w := range s.Widths {
				memory[k] = bytes.Repeat(binary.LittleEndian.AppendUint64(nil, floatBits(dt, 0.75))[:w], longest)
			}
			for k := 1; k < len(memory) && s.Widths[k] > 0; k++ {
				for position := range longest {
					put(memory[k], width, position, floatBits(dt, math.NaN()))
					for n := position + 1; n <= longest; n++ {
						s.checkOnlyNaN(t, memory, n, position)
					}
					put(memory[k], width, position, floatBits(dt, 0.75))
				}
			}
		}
	}
}

func (s subject) checkOnlyNaN(t *testing.T, memory operands, n, position int) {
	for _, tier := range usable {
		clear(memory[0])
		s.run(tier, memory, n, false)
		for i := range n {
			if got := floatOf(s.out, get(memory[0], s.out.Size(), i)); math.IsNaN(got) != (i == position) {
				t.Fatalf("%v on %v, %d elements with a NaN at %d: element %d is %v", s, tier, n, position, i, got)
			}
		}
	}
}

var usable = isa.Usable()
