package elementwise

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// An estimate of a quotient is most easily wrong beside a multiple of the divisor. The operands of a call
// are of one size, so that the short way for small ones is taken too.
func TestLongDivisionBesideMultiples(t *testing.T) {
	t.Run("int64", testLongDivision[int64])
	t.Run("uint64", testLongDivision[uint64])
}

func testLongDivision[T int64 | uint64](t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var as, bs, got [999]T
	for bits := 1; bits <= 64; bits++ {
		for i := range as {
			a := random.Uint64() >> (64 - bits)
			b := max(a>>random.IntN(bits), 1)
			as[i], bs[i] = T(a/b*b+uint64(i%3-1)), T(b)
			if T(0)-1 < 0 {
				as[i], bs[i] = as[i]*T(1-i/3%2*2), bs[i]*T(1-i/6%2*2)
			}
		}
		for op, exact := range map[*Op]func(a, b T) T{&Div: func(a, b T) T { return a / b }, &Mod: func(a, b T) T { return a % b }} {
			for _, tier := range isa.Usable() {
				op[tensor.DTypeOf[T]()].Routine(tier)(unsafe.Pointer(&got), unsafe.Pointer(&as), unsafe.Pointer(&bs), nil, len(got), false)
				for i := range got {
					if want := exact(as[i], bs[i]); got[i] != want {
						t.Fatalf("%v: %d by %d gives %d, want %d", tier, as[i], bs[i], got[i], want)
					}
				}
			}
		}
	}
}
