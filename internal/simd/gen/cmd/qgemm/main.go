// Command qgemm generates the assembly of package qgemm: the inner loops of products with quantized weights.
package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// A catalog collects the routines, and the Go tables that describe them.
type catalog struct {
	dequantizers, dots, quantizers, microkernels []vec.Routine
	index                                        strings.Builder
}

// add returns the name of the routine's table. No routine has a Go fallback: other tiers take another way.
func add(to *[]vec.Routine, name, signature string, only vec.Tier, body func(*vec.Func)) string {
	*to = append(*to, vec.Routine{Name: name, Signature: signature, Fallback: "nil", Only: only, Body: body})
	return name
}

func (c *catalog) printf(format string, args ...any) { fmt.Fprintf(&c.index, format, args...) }

func (c *catalog) addFormats() {
	c.printf("var formats = [...]Format{\n")
	for _, name := range []string{"F8E4M3", "F8E5M2"} {
		c.printf("tensor.%s: {step: %d, dequantize: &%s},\n", name, float8Step,
			add(&c.dequantizers, "dequantize"+name, dequantizeSignature, "", widenFloat8(name == "F8E4M3")))
	}
	for _, format := range formats {
		c.printf("tensor.%s: {\nstep: %d, group: %d, dequantize: &%s, quantize: &quantize%[3]d,\ndots: []*[isa.Count]dotsRoutine{", format.name, format.stepLen(), format.group,
			add(&c.dequantizers, "dequantize"+format.name, dequantizeSignature, "", format.dequantize))
		for rows := 1; rows == 1 || format.hot && rows <= 4; rows *= 2 {
			c.printf("&%s, ", add(&c.dots, fmt.Sprintf("dots%d%s", rows, format.name), dotsSignature, "", func(f *vec.Func) { format.dots(f, rows) }))
		}
		if c.printf("},\n"); format.hot {
			c.printf("floatDots: &%s,\n", add(&c.dequantizers, "floatDots"+format.name, floatDotsSignature, "", format.floatDots))
		}
		c.printf("layouts: [isa.Count]layout{\n")
		for _, tier := range []vec.Tier{vec.NEON, vec.AVX2, vec.AVX512} {
			var order []int
			for _, b := range format.bundles(tier) {
				order = append(order, slices.Concat(format.pieces(b)...)...)
			}
			c.printf("isa.%s: {%d, %#v},\n", tier, format.sumFactor(tier), order)
		}
		c.printf("},\n},\n")
	}
	c.printf("}\n\n")
	for _, length := range []int{16, 32} {
		add(&c.quantizers, fmt.Sprint("quantize", length), quantizeSignature, "", quantizer{length: length, code: vec.I8, sums: true}.emit)
	}
}

func (c *catalog) addUnits() {
	for length := groupLen / 4; length <= groupLen; length *= 2 {
		add(&c.quantizers, fmt.Sprint("quantizeI8x", length), quantizeSignature, "", quantizer{length: length, code: vec.I8, rotates: true}.emit)
		add(&c.quantizers, fmt.Sprint("quantizeI16x", length), quantizeSignature, vec.AVX2, quantizer{length: length, code: vec.I16}.emit)
	}
	c.printf("var units = [isa.UnitCount]Kernels{\n")
	for _, u := range units {
		routine := func(stem, signature string, body func(*vec.Func)) string {
			return fmt.Sprintf("%s: %s[isa.%s],\n", stem, add(&c.microkernels, stem+u.name, signature, u.tier, body), u.tier)
		}
		scaled, exact := func(f *vec.Func) { u.microkernel(f, true) }, func(f *vec.Func) { u.microkernel(f, false) }
		if u.name == "AMXInt8" {
			scaled, exact = u.scaledTiles, exactTiles
		}
		c.printf("isa.%s: {\nTier: isa.%s, MR: %d, NR: %d, Code: tensor.%v, Word: %d, Unsigned: %t,\n", u.name, u.tier, u.rows, u.cols, u.code, u.word, u.unsigned)
		c.printf("quantize: [...]*[isa.Count]quantizeRoutine{&quantize%vx64, &quantize%[1]vx128, &quantize%[1]vx256},\n", u.code)
		c.printf("%s%s%s", routine("scaled", microkernelSignature, scaled), routine("exact", microkernelSignature, exact),
			routine("interleave", "(dst, src unsafe.Pointer, rows, srcRow int)", u.interleave))
		if u.unsigned {
			c.printf("%s", routine("starts", "(factors, b unsafe.Pointer, depth int)", u.starts))
		}
		c.printf("},\n")
	}
	c.printf("}\n")
}

func main() {
	var c catalog
	c.printf("import (\n\"github.com/tenon/tenon/internal/core/isa\"\n\"github.com/tenon/tenon/tensor\"\n)\n\n")
	c.addFormats()
	c.addUnits()
	out := vec.Package{Dir: "../../../gemm/qgemm", Generator: "internal/simd/gen/cmd/qgemm"}
	groups := []vec.Group{
		{Name: "dequantize", Routines: c.dequantizers}, {Name: "dots", Routines: c.dots},
		{Name: "quantize", Routines: c.quantizers}, {Name: "microkernel", Routines: c.microkernels},
	}
	if err := errors.Join(out.Write(groups...), out.WriteGo("routines.go", "", c.index.String())); err != nil {
		log.Fatal(err)
	}
}
