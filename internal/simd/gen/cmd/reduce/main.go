// Command reduce generates the assembly of package reduce: every pass of passes.go, for each of its types,
// once for lines that run along memory and once for lines that run across it.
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

var goTypes = map[vec.Type]string{
	vec.I8: "int8", vec.I16: "int16", vec.I32: "int32", vec.I64: "int64",
	vec.U8: "uint8", vec.U16: "uint16", vec.U32: "uint32", vec.U64: "uint64",
	vec.F32: "float32", vec.F64: "float64",
}

// catalogFormat lists the passes for the tests, so that a new one is tested from the start.
const catalogFormat = "type listed struct{name string; pass *Pass}\n\nvar catalog = []listed{\n%s}\n"

func main() {
	out := vec.Package{Dir: "../../../reduce", Generator: "internal/simd/gen/cmd/reduce"}
	var index, catalog strings.Builder
	index.WriteString("import \"github.com/tenon/tenon/tensor\"\n")
	var groups []vec.Group
	for _, fam := range families {
		group := vec.Group{Name: fam.name}
		for _, p := range fam.passes {
			fmt.Fprintf(&index, "\n// %s %s.\nvar %[1]s = Pass{\n", p.name, p.doc)
			fmt.Fprintf(&catalog, "{%q, &%[1]s},\n", p.name)
			for _, t := range p.types {
				entry, routines := p.instantiate(t)
				fmt.Fprintf(&index, "tensor.%v: {%s},\n", t, entry)
				group.Routines = append(group.Routines, routines...)
			}
			index.WriteString("}\n")
		}
		groups = append(groups, group)
	}
	groups = append(groups, vec.Group{Name: "compress", Routines: []vec.Routine{compress}}, vec.Group{Name: "network", Routines: []vec.Routine{runNetwork}})
	err := errors.Join(
		out.Write(groups...), out.WriteGo("passes.go", "", index.String()),
		out.WriteGo("catalog_test.go", "", fmt.Sprintf(catalogFormat, &catalog)),
	)
	if err != nil {
		log.Fatal(err)
	}
}

// instantiate returns p's entry for a type in the index, and the routines that no other type has provided.
func (p pass) instantiate(t vec.Type) (entry string, routines []vec.Routine) {
	stored, stem := t, strings.ToLower(p.name[:1])+p.name[1:]
	if p.widens && t == vec.U64 {
		stored = vec.I64 // which has the same bits
	}
	prototype := emitter{pass: p, lane: stored, src: stored, dst: stored}
	fallback := fmt.Sprintf("%sFallback[%s]", stem, goTypes[stored])
	if slices.Contains(halves, t) {
		prototype.lane, fallback = vec.F32, "nil"
	} else if p.widens && !t.Float() && t.Size() < 8 {
		prototype.lane, fallback = vec.I64, fmt.Sprintf("%sAs[int64, %s]", stem, goTypes[t])
	}
	if p.readsLanes {
		prototype.src = prototype.lane
	}
	if p.writesLanes {
		prototype.dst = prototype.lane
	}
	x86Only := p.monoid == product && stored == vec.I64 // NEON cannot multiply these
	table := func(direction string, body func(*emitter)) string {
		name := fmt.Sprint(stem, direction, stored)
		if stored == t {
			routines = append(routines, vec.Routine{Name: name, Signature: "(tile unsafe.Pointer)", Fallback: fallback, X86Only: x86Only, Body: func(f *vec.Func) {
				e := prototype
				e.Func, e.tile = f, f.Arg("tile")
				body(&e)
			}})
		}
		return "&" + name
	}
	along := "nil"
	if !p.merges {
		along = table("Along", (*emitter).along)
	}
	entry = along + ", " + table("Across", (*emitter).across)
	return entry, routines
}
