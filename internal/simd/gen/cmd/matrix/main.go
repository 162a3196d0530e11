// Command matrix generates the assembly of package matrix: the microkernels of the CPU's matrix units.
package main

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// A unit is a row of the table. Its microkernel keeps a block of sums in registers.
type unit struct {
	name     string // in package isa
	tier     vec.Tier
	rows     int // a block has a multiple of so many, up to mostRows
	mostRows int
	panels   int // the most in a block
	words    int // a row of A has a multiple of so many
	step     int // the words of a row of A in one iteration
	block    func(e emitter, rows, panels int)
	spin     func(e emitter)
}

var units = []unit{
	// With 8 rows of A, those that are a power of two apart still fit one set of the first-level cache.
	{"AVX512BF16", vec.AVX512, 8, 8, 3, 8, 8, emitter.dotBlock, emitter.dotSpin},
	{"ArmBF16", vec.NEON, 8, 8, 3, 4, 4, emitter.mmlaBlock, emitter.mmlaSpin},
	{"AMXBF16", vec.AVX512, tileSide, 2 * tileSide, 2, tileSide, tileSide, emitter.tileBlock, emitter.tileSpin},
}

// plainTiers are rows whose words are float32, for a tier's own multiply-adds.
var plainTiers = []unit{
	{"AVX512", vec.AVX512, 8, 8, 3, 1, 4, emitter.floatBlock, nil},
	{"AVX2", vec.AVX2, 4, 4, 3, 1, 4, emitter.floatBlock, nil},
	{"NEON", vec.NEON, 8, 8, 2, 1, 4, emitter.floatBlock, nil},
}

func main() {
	group := vec.Group{Name: "matrix"}
	var index strings.Builder
	index.WriteString("import \"github.com/tenon/tenon/internal/core/isa\"\n")
	list := func(variable, length string, rows []unit) {
		fmt.Fprintf(&index, "\nvar %s = [isa.%s]shape{\n", variable, length)
		for _, u := range rows {
			add := func(stem string, body func(emitter)) string {
				if body == nil {
					return "nil"
				}
				group.Routines = append(group.Routines, vec.Routine{
					Name: stem + u.name, Signature: "(tile unsafe.Pointer)", Fallback: "nil", Only: u.tier,
					Body: func(f *vec.Func) { body(emitter{f, u, f.Arg("tile")}) },
				})
				return fmt.Sprintf("%s%s[isa.%s]", stem, u.name, u.tier)
			}
			fmt.Fprintf(&index, "isa.%s: {%d, %d, %d, %d, %d, %d, %s, %s},\n",
				u.name, u.rows, u.tier.Bytes()/wordBytes, u.words, u.step, u.mostRows, u.panels, add("microkernel", emitter.microkernel), add("spin", u.spin))
		}
		index.WriteString("}\n")
	}
	list("unitShapes", "UnitCount", units)
	list("tierShapes", "Count", plainTiers)
	group.Routines = append(group.Routines, packingRoutines...)
	out := vec.Package{Dir: "../../../matrix", Generator: "internal/simd/gen/cmd/matrix"}
	if err := errors.Join(out.Write(group), out.WriteGo("shapes.go", "", index.String())); err != nil {
		log.Fatal(err)
	}
}
