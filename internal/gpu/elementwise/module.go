package elementwise

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// An Op is a function of one element of each input.
type Op struct {
	DTypes     tensor.TypeSet // of the last input
	FP64DTypes tensor.TypeSet // those for which the device needs the feature "fp64"

	routines [dtypeCount]routine
}

// A routine is one formula of a module's kernel.
type routine struct {
	*module
	number uint32
}

// A signature is what the formulas of a module have in common.
type signature struct {
	family family
	widths [loop.MaxOperands]int // the output's first
	dtype  tensor.DType          // if the family goes by dtype
}

type module struct {
	signature
	lanes, depth int
	serials      []int // of its formulas, in allFormulas
	kernel       *gpu.Kernel
}

var (
	modules     = map[signature]*module{}
	allFormulas []formula
)

// define returns the op that has the given formulas, and adds them to their modules.
func define(formulas ...[]formula) *Op {
	op := new(Op)
	for _, f := range slices.Concat(formulas...) {
		dtype := tensor.SetOf(f.dtype)
		op.DTypes |= dtype
		if f.needsFP64() {
			op.FP64DTypes |= dtype
		}
		op.routines[f.dtype] = moduleFor(&f).add(f)
	}
	return op
}

func moduleFor(f *formula) *module {
	s := signature{family: f.family, widths: [...]int{f.output.width, f.first.width, f.others.width, f.others.width}}
	clear(s.widths[1+f.family.inputs:])
	if f.family.perDType {
		s.dtype = f.dtype
	}
	if modules[s] == nil {
		modules[s] = newModule(s)
	}
	return modules[s]
}

func newModule(s signature) *module {
	const bytesInFlight = 64 // for each work-item: enough to hide the memory's latency
	lanes := gpu.VectorBytes / slices.Max(s.widths[:])
	read := lanes * (s.widths[1] + s.widths[2] + s.widths[3])
	return &module{signature: s, lanes: lanes, depth: min(max(bytesInFlight/read, 2), 4)}
}

func (m *module) add(f formula) routine {
	f.dtype = 0 // so that dtypes with the same code share it
	number := slices.IndexFunc(m.serials, func(serial int) bool { return allFormulas[serial] == f })
	if number < 0 {
		number, m.serials = len(m.serials), append(m.serials, len(allFormulas))
		allFormulas = append(allFormulas, f)
	}
	return routine{m, uint32(number)}
}

// A module can be declared only when every op has been defined.
func init() {
	for _, m := range modules {
		m.declare()
	}
	declareFormulas()
}

func (m *module) declare() {
	var formulas strings.Builder
	for number, serial := range m.serials {
		formulas.WriteString(allFormulas[serial].source(number) + " ")
	}
	w := m.widths
	m.kernel = gpu.Declare(gpu.Module{
		Name: m.name(), Files: sources, Source: "kernels/map.cl", NoContraction: true,
		Defines: []string{
			fmt.Sprint("INPUTS=", m.family.inputs), fmt.Sprint("LANES=", m.lanes), fmt.Sprint("DEPTH=", m.depth),
			gpu.DefineFlag("ROLLED", m.family.rolled),
			fmt.Sprintf("WIDTH(k)=((k) == 0 ? %d : (k) == 1 ? %d : %d)", w[0], w[1], w[m.family.inputs]),
			"FORMULAS=" + formulas.String(),
		},
	}).Kernel("map")
}

// name returns a name such as map_trig-float32, or map_binary-4-4-to-1 by widths.
func (s *signature) name() string {
	name := "map_" + s.family.name
	if s.family.perDType {
		return name + "-" + s.dtype.String()
	}
	for _, width := range s.widths[1 : 1+s.family.inputs] {
		name += fmt.Sprint("-", width)
	}
	return name + fmt.Sprint("-to-", s.widths[0])
}
