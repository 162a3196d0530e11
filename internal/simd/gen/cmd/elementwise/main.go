// Command elementwise generates package elementwise: for every elementwise op and dtype, a loop in Go and the same in assembly.
// ops.go has the formulas of each row of internal/kernels/table.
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

const module = "github.com/tenon/tenon"

const imports = `import (
"math"
"unsafe"

"` + module + `/internal/core/numeric"
)
`

func main() {
	out := vec.Package{Dir: "../../../elementwise", Generator: "internal/simd/gen/cmd/elementwise"}
	var index, fallbacks strings.Builder
	fmt.Fprintf(&index, "import (\n%q\n%q\n)\n", module+"/internal/core/numeric", module+"/tensor")
	fallbacks.WriteString(imports)

	var groups []vec.Group
	written := map[string]bool{}
	for _, fam := range slices.Concat(families, []family{casts()}) {
		group := vec.Group{Name: fam.name}
		for _, o := range fam.ops {
			fmt.Fprintf(&index, "\n// %s %s.\nvar %[1]s = Op{\n", o.name, o.doc)
			for _, l := range o.loops() {
				fmt.Fprintf(&index, "tensor.%s: %s,\n", l.key.name, l.entry())
				if written[l.name] {
					continue
				}
				written[l.name] = true
				if fallbacks.WriteString(l.fallback()); l.vector != nil {
					group.Routines = append(group.Routines, vec.Routine{Name: l.name, Signature: signature, Body: l.emit, X86Only: l.x86Only})
				}
			}
			index.WriteString("}\n")
		}
		groups = append(groups, group)
	}
	index.WriteString(castIndex() + finder())
	groups = append(groups, interpreters(), vec.Group{Name: "ramp", Routines: []vec.Routine{ramp}},
		vec.Group{Name: "fence", Routines: []vec.Routine{{Name: "fence", Signature: "()", Body: (*vec.Func).Fence}}})

	err := errors.Join(
		out.Write(groups...), out.WriteGo("ops.go", "", index.String()), out.WriteGo("fallback.go", "", fallbacks.String()),
	)
	if err != nil {
		log.Fatal(err)
	}
}

// finder returns the function Find. A switch costs nothing at start-up, as a map would.
func finder() string {
	var text strings.Builder
	text.WriteString(`
// Find returns the op for a row of internal/kernels/table, given its name and result, or nil.
func Find(name string, result tensor.DType) *Op {
switch name {
case "Cast":
return Cast[result]
`)
	for _, fam := range families {
		for _, o := range fam.ops {
			fmt.Fprintf(&text, "case %q:\nreturn &%[1]s\n", o.name)
		}
	}
	return text.String() + "}\nreturn nil\n}\n"
}
