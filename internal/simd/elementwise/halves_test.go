package elementwise

import (
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

func TestLongCallsOfHalvesMatchShortOnes(t *testing.T) {
	const n = 1<<16 + 5
	for _, tier := range isa.Usable() {
		for _, dt := range []tensor.DType{tensor.F16, tensor.BF16} {
			for i, op := range []*Op{&Exp, &Log, &Sin, &GELU} {
				routine, long, short := op[dt].Routine(tier), make([]uint16, n), make([]uint16, n)
				for k := range long {
					long[k] = uint16(k * 40503)
				}
				for k := 0; k < n; k += TabulateFrom - 1 {
					x := unsafe.Pointer(&long[k])
					routine(unsafe.Pointer(&short[k]), x, x, x, min(TabulateFrom-1, n-k), false)
				}
				x := unsafe.Pointer(&long[0])
				routine(x, x, x, x, n, false)
				for k := range long {
					if long[k] != short[k] {
						t.Fatalf("op %d of %v %#x on %v: got %#x, want %#x", i, dt, uint16(k*40503), tier, long[k], short[k])
					}
				}
			}
		}
	}
}
