// Command attention generates the assembly of package attention.
package main

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// These are the types Product, Soften and Mask of package attention.
const (
	productSignature = "(dst, cache, panel, factors unsafe.Pointer, keys, depth, stride, rows, pitch, ahead int)"
	softenSignature  = "(scores, peaks, sums, factors unsafe.Pointer, keys, rows, pitch int)"
	maskSignature    = "(scores, mask unsafe.Pointer, n int)"
)

const cacheLine = 64

var (
	lanesOnly = []vec.Type{vec.F32, vec.F64}
	floats    = []vec.Type{vec.F16, vec.BF16, vec.F32, vec.F64}
)

var families = []struct {
	name, signature string
	types           []vec.Type
	body            func(emitter)
}{
	{"scoreWide", productSignature, lanesOnly, emitter.scoreWide},
	{"mixWide", productSignature, lanesOnly, emitter.mixWide},
	{"softenWide", softenSignature, lanesOnly, emitter.softenWide},
	{"scoreNarrow", productSignature, floats, emitter.scoreNarrow},
	{"mixNarrow", productSignature, floats, emitter.mixNarrow},
	{"softenNarrow", softenSignature, lanesOnly, emitter.softenNarrow},
	{"add", maskSignature, floats, emitter.add},
	{"hide", maskSignature, lanesOnly, emitter.hide},
}

func main() {
	group := vec.Group{Name: "attention"}
	for _, family := range families {
		for _, stored := range family.types {
			lane, twin := vec.F32, "nil"
			switch stored {
			case vec.F32:
				twin = family.name + "Twin[float32]"
			case vec.F64:
				lane, twin = vec.F64, family.name+"Twin[float64]"
			}
			group.Routines = append(group.Routines, vec.Routine{
				Name: fmt.Sprint(family.name, stored), Signature: family.signature, Fallback: twin,
				Body: func(f *vec.Func) { family.body(emitter{f, lane, stored}) },
			})
		}
	}
	out := vec.Package{Dir: "../../../attention", Generator: "internal/simd/gen/cmd/attention"}
	if err := out.Write(group); err != nil {
		log.Fatal(err)
	}
}
