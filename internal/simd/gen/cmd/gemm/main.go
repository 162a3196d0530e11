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

// shapes leave registers for one row of B and an element of A. The tall one of AVX-512 halves the reads of B,
// which come from the second-level cache.
var shapes = map[vec.Tier]shape{vec.AVX2: {6, 2}, vec.AVX512: {12, 2}, vec.NEON: {6, 4}}

// formats lists each type that B can be stored in, with the type that it is summed in.
var formats = []struct {
	stored, lane vec.Type
	twinTypes    string
}{
	{vec.F16, vec.F32, "float32, float16"},
	{vec.BF16, vec.F32, "float32, bfloat16"},
	{vec.F32, vec.F32, "float32, single"},
	{vec.F64, vec.F64, "float64, double"},
}

func main() {
	strips, dots, packs := vec.Group{Name: "strip"}, vec.Group{Name: "dots"}, vec.Group{Name: "pack"}
	var index strings.Builder
	index.WriteString("import (\n\"github.com/tenon/tenon/internal/core/isa\"\n\"github.com/tenon/tenon/tensor\"\n)\n\n")
	index.WriteString("var shapes = [isa.Count]shape{isa.Generic: twinShape")
	for _, tier := range []vec.Tier{vec.NEON, vec.AVX2, vec.AVX512} {
		fmt.Fprintf(&index, ", isa.%s: {%d, %d, %d, %d}", tier, shapes[tier].rows, shapes[tier].vectors, tier.Bytes(), dotRows[tier])
	}
	index.WriteString("}\n\nvar routines = [...]family{\n")
	for _, format := range formats {
		add := func(g *vec.Group, stem string, body func(emitter)) {
			g.Routines = append(g.Routines, vec.Routine{
				Name: fmt.Sprint(stem, format.stored), Signature: "(tile unsafe.Pointer)",
				Twin: fmt.Sprintf("%sTwin[%s]", stem, format.twinTypes),
				Body: func(f *vec.Func) { body(emitter{f, shapes[f.Tier()], format.stored, format.lane, f.Arg("tile")}) },
			})
		}
		add(&dots, "dots", emitter.dots)
		add(&packs, "pack", emitter.pack)
		add(&packs, "turn", emitter.turn)
		if format.stored == format.lane {
			add(&strips, "strip", emitter.strip)
			add(&strips, "spin", emitter.spin)
		}
		fmt.Fprintf(&index, "tensor.%v: {&strip%[2]v, &dots%[1]v, &pack%[1]v, &turn%[1]v, &spin%[2]v},\n", format.stored, format.lane)
	}
	index.WriteString("}\n")
	out := vec.Package{Dir: "../../../gemm", Generator: "internal/simd/gen/cmd/gemm"}
	if err := errors.Join(out.Write(strips, dots, packs), out.WriteGo("routines.go", "", index.String())); err != nil {
		log.Fatal(err)
	}
}
