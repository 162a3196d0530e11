// Command attention generates the assembly of package attention.
package main

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// These are the types Product, OnlineSoftmax and Mask of package attention.
const (
	productSignature = "(dst, cache, panel, factors unsafe.Pointer, keys, depth, stride, rows, pitch, ahead int)"
	softmaxSignature = "(scores, maxima, sums, factors unsafe.Pointer, keys, rows, pitch int)"
	maskSignature    = "(scores, mask unsafe.Pointer, n int)"
)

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
	{"pvWide", productSignature, lanesOnly, emitter.pvWide},
	{"softmaxWide", softmaxSignature, lanesOnly, emitter.softmaxWide},
	{"scoreNarrow", productSignature, floats, emitter.scoreNarrow},
	{"pvNarrow", productSignature, floats, emitter.pvNarrow},
	{"softmaxNarrow", softmaxSignature, lanesOnly, emitter.softmaxNarrow},
	{"add", maskSignature, floats, emitter.add},
	{"boolMask", maskSignature, lanesOnly, emitter.boolMask},
}

func main() {
	group := vec.Group{Name: "attention"}
	for _, family := range families {
		for _, stored := range family.types {
			lane, fallback := vec.F32, "nil"
			switch stored {
			case vec.F32:
				fallback = family.name + "Fallback[float32]"
			case vec.F64:
				lane, fallback = vec.F64, family.name+"Fallback[float64]"
			}
			group.Routines = append(group.Routines, vec.Routine{
				Name: fmt.Sprint(family.name, stored), Signature: family.signature, Fallback: fallback,
				Body: func(f *vec.Func) { family.body(emitter{f, lane, stored}) },
			})
		}
	}
	out := vec.Package{Dir: "../../../attention", Generator: "internal/simd/gen/cmd/attention"}
	if err := out.Write(group, vec.Group{Name: "pairs", Routines: pairRoutines()}); err != nil {
		log.Fatal(err)
	}
}
