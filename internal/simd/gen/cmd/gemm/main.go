// Command gemm generates the assembly of package gemm: the inner loops of a matrix product.
package main

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// A shape is the part of a product that stays in registers: rows by vectors accumulators.
type shape struct{ rows, vectors int }

var tallShape = shape{12, 2}

// shapeOf leaves registers for one row of B and an element of A. The tall shape of AVX-512 halves the reads of B,
// which come from the second-level cache. Integer products are too slow to need that, and need more temporaries.
func shapeOf(tier vec.Tier, lane vec.Type) shape {
	switch {
	case tier == vec.NEON:
		return shape{6, 4}
	case tier == vec.AVX512 && lane.Float():
		return tallShape
	case tier == vec.AVX2 && lane == vec.I64:
		return shape{4, 2}
	}
	return shape{6, 2}
}

// wideRows returns the rows of a block of two panels that has as many sums as the tall shape, and fewer loads. Other shapes have none.
func (s shape) wideRows() int {
	if s == tallShape {
		return s.rows / 2
	}
	return 0
}

// formats lists each type that B can be stored in, with the type that it is summed in.
var formats = []struct {
	stored, lane vec.Type
	goTypes      string
}{
	{vec.F16, vec.F32, "float32, float16"},
	{vec.BF16, vec.F32, "float32, bfloat16"},
	{vec.F32, vec.F32, "float32, single"},
	{vec.F64, vec.F64, "float64, double"},
	{vec.I32, vec.I32, "int32, word"},
	{vec.I64, vec.I64, "int64, long"},
}

func main() {
	microkernels, dots, packs := vec.Group{Name: "microkernel"}, vec.Group{Name: "dots"}, vec.Group{Name: "pack"}
	var index strings.Builder
	index.WriteString("import (\n\"github.com/tenon/tenon/internal/core/isa\"\n\"github.com/tenon/tenon/tensor\"\n)\n\n")
	index.WriteString("var routines = [...]family{\n")
	for _, format := range formats {
		stored, lane := format.stored, format.lane
		add := func(g *vec.Group, stem string, body func(emitter)) {
			g.Routines = append(g.Routines, vec.Routine{
				Name: fmt.Sprint(stem, stored), Signature: "(tile unsafe.Pointer)",
				Fallback: fmt.Sprintf("%sFallback[%s]", stem, format.goTypes), X86Only: lane == vec.I64, // NEON cannot multiply these
				Body: func(f *vec.Func) { body(emitter{f, shapeOf(f.Tier(), lane), stored, lane, f.Arg("tile")}) },
			})
		}
		if add(&dots, "dots", emitter.dots); stored == lane {
			add(&microkernels, "microkernel", emitter.microkernel)
			add(&microkernels, "spin", emitter.spin)
		}
		moved := stored
		if stored.Float() {
			add(&packs, "pack", emitter.pack)
			add(&packs, "transpose", emitter.transpose)
		} else { // integers move as the floats of their size do
			moved = map[vec.Type]vec.Type{vec.I32: vec.F32, vec.I64: vec.F64}[stored]
		}
		fmt.Fprintf(&index, "tensor.%v: {&microkernel%[2]v, &dots%[1]v, &pack%[3]v, &transpose%[3]v, &spin%[2]v,\n[isa.Count]shape{isa.Generic: fallbackShape", stored, lane, moved)
		for _, tier := range []vec.Tier{vec.NEON, vec.AVX2, vec.AVX512} {
			s := shapeOf(tier, lane)
			fmt.Fprintf(&index, ", isa.%s: {%d, %d, %d, %d, %d}", tier, s.rows, s.vectors, tier.Bytes(), dotRows(tier, lane), s.wideRows())
		}
		index.WriteString("}},\n")
	}
	index.WriteString("}\n")
	out := vec.Package{Dir: "../../../gemm", Generator: "internal/simd/gen/cmd/gemm"}
	if err := errors.Join(out.Write(microkernels, dots, packs), out.WriteGo("routines.go", "", index.String())); err != nil {
		log.Fatal(err)
	}
}
