package opstest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"github.com/tenon/tenon/tensor"
)

// A family says how to make calls of some ops, and how close their results must be.
type family struct {
	generate func(*generator) call
	tolerance
}

// families has every built-in op, by name. Each cases_*.go adds its own.
var families = map[string]family{}

func define(generate func(*generator) call, t tolerance, ops ...string) {
	for _, op := range ops {
		families[op] = family{generate, t}
	}
}

// dataTypes returns the dtypes of a built-in op's data: its input's, or if it makes values from none, its output's.
func dataTypes(types map[string]tensor.TypeSet) tensor.TypeSet {
	return cmp.Or(types["T"], types["to"])
}

type attrs = map[string]any

// A call is the arguments of an op, whatever their layout.
type call struct {
	inputs     []*array // nil where omitted
	attrs      attrs
	badData    bool  // the op's guard may refuse it
	mostlyLast bool  // its operands of rank 4 mostly have their channels last
	err        error // it could not be made
}

func callOf(a attrs, inputs ...*array) call { return call{inputs: inputs, attrs: a} }

// A generator makes all the choices for one case.
type generator struct {
	*rand.Rand
	dtype  tensor.DType
	second tensor.DType // of the op's [pairing], in a suite of that
	number int
	large  bool // shape has returned a large one
}

func newGenerator(s *suite, number int) *generator {
	hash := fnv.New64a()
	hash.Write([]byte(s.caseName(number)))
	return &generator{Rand: rand.New(rand.NewPCG(hash.Sum64(), uint64(number))), dtype: s.dtype, second: s.second, number: number}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// between includes both bounds.
func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// signedAxis returns an axis as a caller might give it: sometimes counted from the end.
func (g *generator) signedAxis(axis, rank int) int { return axis - pick(g, 0, 0, rank) }

func (s Sample) family() family {
	t := tolerance{ulps: s.ULPs, absolute: s.Absolute}
	return family{tolerance: t, generate: func(*generator) call {
		c := call{attrs: s.Attrs, badData: s.BadData, inputs: make([]*array, len(s.Inputs))}
		for i, input := range s.Inputs {
			if input == nil {
				continue
			}
			var err error
			if c.inputs[i], err = arrayOf(input); err != nil {
				return call{err: fmt.Errorf("input %d of the sample: %w", i, err)}
			}
			c.inputs[i].fixed = true
		}
		return c
	}}
}
