package elementwise

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/guard"
	"github.com/tenon/tenon/tensor"
)

func TestComplexArithmetic(t *testing.T) {
	t.Run("complex64", testComplex[complex64])
	t.Run("complex128", testComplex[complex128])
}

func testComplex[T complex64 | complex128](t *testing.T) {
	const size, longest = 64 << 10, 70
	var all [3][]T // each ends at a guard page
	for k := range all {
		all[k] = elements[T](unsafe.Pointer(&guard.Pages(t, size)[0]), size/tensor.DTypeOf[T]().Size())
		for i := range all[k] {
			all[k][i] = T(complex(float64(rand.IntN(999)-499), float64(rand.IntN(999)-499))) // so that products are exact
		}
	}
	for op, exact := range map[*Op]func(a, b T) T{
		&Add: func(a, b T) T { return a + b }, &Sub: func(a, b T) T { return a - b }, &Mul: func(a, b T) T { return a * b },
	} {
		for _, tier := range isa.Usable() {
			for n := 1; n <= longest; n++ {
				first := len(all[0]) - n
				clear(all[0])
				want := slices.Clone(all[0])
				for i := first; i < len(want); i++ {
					want[i] = exact(all[1][i], all[2][i])
				}
				at := func(k int) unsafe.Pointer { return unsafe.Pointer(&all[k][first]) }
				if op[tensor.DTypeOf[T]()].Routine(tier)(at(0), at(1), at(2), nil, n, false); !slices.Equal(all[0], want) {
					t.Fatalf("%v, %d elements: got %v, want %v", tier, n, all[0][first-1:], want[first-1:])
				}
			}
		}
	}
}

func TestComplexDivisionIsGos(t *testing.T) {
	t.Run("complex64", testComplexDivision[complex64])
	t.Run("complex128", testComplexDivision[complex128])
}

func testComplexDivision[T complex64 | complex128](t *testing.T) {
	parts := []float64{0, math.Copysign(0, -1), 1, -0.3, 7, 1e-30, -1e30, 5e-324, 1e308, math.Inf(1), math.Inf(-1), math.NaN()}
	var values, as, bs []T
	for _, re := range parts {
		for _, im := range parts {
			values = append(values, T(complex(re, im)))
		}
	}
	for _, a := range values {
		as, bs = append(as, slices.Repeat([]T{a}, len(values))...), append(bs, values...)
	}
	near := func(got, want float64) bool { // Go may fuse a product and a sum
		return got == want && math.Signbit(got) == math.Signbit(want) || math.IsNaN(got) && math.IsNaN(want) ||
			math.Abs(got/want-1) < 1e-15
	}
	for _, tier := range isa.Usable() {
		got := slices.Clone(as[1:]) // an odd length, in place
		Div[tensor.DTypeOf[T]()].Routine(tier)(unsafe.Pointer(&got[0]), unsafe.Pointer(&got[0]), unsafe.Pointer(&bs[1]), nil, len(got), false)
		for i, q := range got {
			if g, w := complex128(q), complex128(as[i+1]/bs[i+1]); !near(real(g), real(w)) || !near(imag(g), imag(w)) {
				t.Fatalf("%v: %v / %v = %v, want %v", tier, as[i+1], bs[i+1], g, w)
			}
		}
	}
}
