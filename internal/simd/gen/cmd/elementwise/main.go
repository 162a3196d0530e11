// Command elementwise generates package elementwise: for every elementwise op and dtype, a loop in Go and the same in assembly.
// The ops are the rows of ops.go.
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
	var index, twins strings.Builder
	fmt.Fprintf(&index, "import (\n%q\n%q\n)\n", module+"/internal/core/numeric", module+"/tensor")
	twins.WriteString(imports)

	var groups []vec.Group
	written := map[string]bool{}
	all := slices.Concat(families, []family{casts()})
	for _, fam := range all {
		group := vec.Group{Name: fam.name}
		for _, o := range fam.ops {
			fmt.Fprintf(&index, "\n// %s %s.\nvar %[1]s = Op{\n", o.name, o.doc)
			for _, l := range o.loops() {
				fmt.Fprintf(&index, "tensor.%s: %s,\n", l.key.name, l.entry())
				if written[l.name] {
					continue
				}
				written[l.name] = true
				if twins.WriteString(l.twin()); l.vector != nil {
					group.Routines = append(group.Routines, vec.Routine{Name: l.name, Signature: signature, Body: l.emit, X86Only: l.x86Only})
				}
			}
			index.WriteString("}\n")
		}
		groups = append(groups, group)
	}
	index.WriteString(castIndex())
	groups = append(groups, vec.Group{Name: "fence", Routines: []vec.Routine{{Name: "fence", Signature: "()", Body: (*vec.Func).Fence}}})

	err := errors.Join(
		out.Write(groups...), out.WriteGo("ops.go", "", index.String()), out.WriteGo("fallback.go", "", twins.String()),
		out.WriteGo("catalog_test.go", "", catalog(all)),
	)
	if err != nil {
		log.Fatal(err)
	}
}

// catalog lists the ops for the tests, so that a new one is tested from the start.
func catalog(all []family) string {
	var text strings.Builder
	fmt.Fprintf(&text, "import %q\n\nvar catalog = []struct{name string; op *Op; result tensor.DType // 0 for the input's\n}{\n", module+"/tensor")
	for _, fam := range all {
		for _, o := range fam.ops {
			result := "0"
			if to, isCast := strings.CutPrefix(o.name, "castTo"); isCast {
				result = "tensor." + to
			} else if o.operands[0] == 'B' {
				result = "tensor.Bool"
			}
			fmt.Fprintf(&text, "{%q, &%[1]s, %s},\n", o.name, result)
		}
	}
	return text.String() + "}\n"
}
