package matrix

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// Model returns the kernels of a unit with a microkernel in Go, so that a CPU without the unit can test its callers.
// It reads and writes the same bytes as the unit, and panics on a tile that breaks the rules. Its other routines are of the best tier,
// which must not be the generic one.
func Model(unit isa.Unit) *Kernels {
	k := *For(unit)
	k.Tier, k.microkernel, k.store, k.storeTransposed, k.spin = isa.Best(), k.model, storeModel, storeTransposedModel, nil
	return &k
}

func (k *Kernels) model(tile unsafe.Pointer) {
	t := (*Tile)(tile)
	if min(t.Rows, t.Cols, t.Depth) <= 0 || t.Rows%k.MR != 0 || t.Cols%k.NR != 0 || t.Depth%k.KR != 0 || t.runs*t.Depth > k.PassWords {
		panic(fmt.Sprintf("matrix: a tile of %d×%d with %d runs of %d words", t.Rows, t.Cols, t.runs, t.Depth))
	}
	continues := k.PassWords == k.TotalWords
	for at := range t.Rows * t.Cols {
		i, j := at/t.Cols, at%t.Cols
		c, b := (*float32)(unsafe.Add(t.C, i*t.CRow+j*Word)), j/k.NR*t.BNext+j%k.NR*Word
		var sum, earlier float32
		if t.adds != 0 && continues {
			sum = *c
		} else if t.adds != 0 {
			earlier = *c
		}
		for _, offset := range unsafe.Slice(t.offsets, t.runs) {
			for row := unsafe.Slice((*uint32)(unsafe.Add(t.A, i*t.ARow+offset)), t.Depth); len(row) > 0; row = row[k.KR:] {
				var even, odd float32
				for _, x := range row[:k.KR] {
					y := *(*uint32)(unsafe.Add(t.B, b))
					even, odd, b = even+normal(x<<16)*normal(y<<16), odd+normal(x&^0xffff)*normal(y&^0xffff), b+t.BStep
				}
				sum += even + odd
			}
		}
		*c = sum + earlier
	}
}

func storeModel(dst, sums, bias unsafe.Pointer, rows, cols, dstRow, sumsRow int, relu bool) {
	for at := range rows * cols {
		i, j := at/cols, at%cols
		sum := *(*float32)(unsafe.Add(sums, i*sumsRow+j*Word))
		if bias != nil {
			sum += *(*float32)(unsafe.Add(bias, j*Word))
		}
		if relu {
			sum = max(sum, 0)
		}
		*(*tensor.BFloat16)(unsafe.Add(dst, i*dstRow+j*Half)) = tensor.NewBFloat16(float64(sum))
	}
}

func storeTransposedModel(dst, sums, bias unsafe.Pointer, rows, cols, dstRow, sumsRow int, relu bool) {
	for j := range cols {
		own := bias
		if bias != nil {
			own = unsafe.Add(bias, j*Word)
		}
		storeModel(unsafe.Add(dst, j*dstRow), unsafe.Add(sums, j*Word), own, rows, 1, Half, sumsRow, relu)
	}
}

// normal returns the float32 with some bits, or 0 if it is subnormal.
func normal(bits uint32) float32 {
	const exponent = 0xff << 23
	if bits&exponent == 0 {
		return 0
	}
	return math.Float32frombits(bits)
}

// All returns the kernels of every unit for bfloat16, by name. Those that this CPU cannot run are models.
func All() map[string]*Kernels {
	all := map[string]*Kernels{}
	for i, k := range ofUnits {
		if unit := isa.Unit(i); k != nil && unit.Usable() {
			all[unit.String()] = k
		} else if k != nil && isa.Best() != isa.Generic {
			all[unit.String()+" model"] = Model(unit)
		}
	}
	return all
}
