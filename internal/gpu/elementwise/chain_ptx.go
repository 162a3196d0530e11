package elementwise

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// The driver compiles only PTX. So every formula is compiled ahead of time, from kernels/chain.cl,
// and a chain's kernel gets a copy of that code for each use. Calls would leave inlining to the driver's choice.
const (
	formulaModule     = "chain_formulas"
	formulaModuleSM80 = formulaModule + "-sm80"
)

func declareFormulas() {
	var formulas strings.Builder
	for serial := range allFormulas {
		formulas.WriteString(allFormulas[serial].source(serial) + " ")
	}
	m := gpu.Module{
		Name: formulaModule, Files: sources, Source: "kernels/chain.cl", Defines: []string{"FORMULAS=" + formulas.String()}, NoContraction: true,
	}
	gpu.Declare(m)
	m.Name, m.Capability = formulaModuleSM80, 80
	gpu.Declare(m)
}

// compiledFormulas is the PTX of one of those modules, cut into its parts.
type compiledFormulas struct {
	header  string // the version and the target
	symbols []symbol
	bodies  map[string]string // by the name of the kernel
}

// A symbol is a table or a function of the maths library, with the text that declares or defines it.
type symbol struct{ name, text string }

var parsedModules sync.Map // of *compiledFormulas, by name

func loadFormulas(info *driver.Info, embedded func(module string) (string, error)) (*compiledFormulas, error) {
	name := formulaModule
	if slices.Contains(info.Features, "sm_80") {
		name = formulaModuleSM80
	}
	parsed, ok := parsedModules.Load(name)
	if !ok {
		text, err := embedded(name)
		if err != nil {
			return nil, err
		}
		parsed, _ = parsedModules.LoadOrStore(name, parseFormulas(text))
	}
	return parsed.(*compiledFormulas), nil
}

// parseFormulas relies on how NVRTC lays out a module: only its outermost statements start a line with a dot.
func parseFormulas(text string) *compiledFormulas {
	var statements [][]string
	for line := range strings.Lines(text) {
		if code := strings.TrimSpace(line); line[0] == '.' {
			statements = append(statements, []string{line})
		} else if code != "" && !strings.HasPrefix(code, "//") {
			statements[len(statements)-1] = append(statements[len(statements)-1], line)
		}
	}
	c := &compiledFormulas{bodies: map[string]string{}}
	symbolName := regexp.MustCompile(`(\w+)(\[\d+\] =.*|\(\)?)?\s*$`)
	for _, lines := range statements {
		switch directive, _, _ := strings.Cut(lines[0], " "); directive {
		case ".version", ".target", ".address_size":
			c.header += lines[0]
		case ".visible": // inside its braces, without the registers that the chain's kernel declares
			inside := slices.DeleteFunc(lines[2:len(lines)-1], func(line string) bool { return strings.Contains(line, "out_<4>") })
			c.bodies[symbolName.FindStringSubmatch(lines[0])[1]] = strings.ReplaceAll(strings.Join(inside, ""), "\tret;", "\tbra done;")
		default:
			c.symbols = append(c.symbols, symbol{symbolName.FindStringSubmatch(lines[0])[1], strings.Join(lines, "")})
		}
	}
	return c
}

// symbolsFor returns the text of the symbols that code uses, and of those that they use.
func (c *compiledFormulas) symbolsFor(code string) string {
	for known := ""; ; {
		var used strings.Builder
		for _, s := range c.symbols {
			if strings.Contains(code, s.name) || strings.Contains(known, s.name) {
				used.WriteString(s.text)
			}
		}
		if used.Len() == len(known) {
			return known
		}
		known = used.String()
	}
}

// ptxWriter is a [language].
type ptxWriter struct {
	strings.Builder
	formulas *compiledFormulas
	locals   []string // declarations of local memory, which all the copies of a formula share
	branches int
}

// ptx is a gpu.Module's Assemble.
func (s *structure) ptx(info *driver.Info, embedded func(module string) (string, error)) (string, error) {
	formulas, err := loadFormulas(info, embedded)
	if err != nil {
		return "", err
	}
	statements := ptxWriter{formulas: formulas}
	variables := s.write(&statements)
	pointers, words := s.countArguments()

	var w ptxWriter
	w.WriteString(formulas.header + formulas.symbolsFor(statements.String()) + "\n.visible .entry chain(\n")
	for i := range pointers {
		w.printf(".param .u64 pointer%d,", i)
	}
	w.printf(".param .align 8 .b8 params[%d]\n)\n.maxntid %d, 1, 1\n{", 8*pointers+4*words, chainGroupSize)
	w.WriteString(strings.Join(statements.locals, ""))
	w.printf(".reg .pred skip;")
	w.printf(".reg .b32 group, item, v<%d>, w<%d>, in0_<4>, in1_<4>, in2_<4>, out_<4>;", variables, words)
	w.printf(".reg .b64 address, data<%d>;\n", pointers)
	w.printf("mov.u32 group, %%ctaid.x;")
	w.printf("mov.u32 item, %%tid.x;")
	for i := range pointers {
		w.printf("ld.param.u64 data%d, [pointer%[1]d];", i)
		w.printf("cvta.to.global.u64 data%d, data%[1]d;", i)
		w.printf("ld.param.u64 address, [params+%d];", 8*i)
		w.printf("add.s64 data%d, data%[1]d, address;", i)
	}
	for i := range words {
		w.printf("ld.param.u32 w%d, [params+%d];", i, 8*pointers+4*i)
	}
	return w.String() + statements.String() + "\tret;\n\n}\n", nil
}

func (w *ptxWriter) printf(format string, args ...any) { fmt.Fprintf(w, "\t"+format+"\n", args...) }

func (w *ptxWriter) groupSize() string { return number(chainGroupSize) }

func (w *ptxWriter) compute(op operation, result string, args [3]string) {
	w.printf(op.ptx, result, args[0], args[1], args[2])
}

// evaluate copies a formula into a block, to which its registers and labels are private.
func (w *ptxWriter) evaluate(formula int, result []string, args [][]string) {
	for k, words := range args {
		for i, word := range words {
			w.printf("mov.b32 in%d_%d, %s;", k, i, word)
		}
	}
	w.printf("{")
	for line := range strings.Lines(w.formulas.bodies["formula_"+number(formula)]) {
		if !strings.HasPrefix(line, "\t.local") {
			w.WriteString(line)
		} else if !slices.Contains(w.locals, line) {
			w.locals = append(w.locals, line)
		}
	}
	w.printf("done:\n\t}")
	for i, word := range result {
		w.printf("mov.b32 %s, out_%d;", word, i)
	}
}

// access sets the register address, and returns the type and the registers of a load or store.
func (w *ptxWriter) access(words []string, f form, offset string, size int) (kind, registers string) {
	w.printf("mul.wide.s32 address, %s, %d;", offset, f.width)
	w.printf("add.s64 address, address, data%d;", f.pointer)
	if len(words) == 1 {
		return "u" + number(8*size), words[0]
	}
	return "v" + number(len(words)) + ".u32", "{" + strings.Join(words, ", ") + "}"
}

func (w *ptxWriter) load(words []string, f form, offset string, size int) {
	kind, registers := w.access(words, f, offset, size)
	w.printf("ld.global.%s %s, [address];", kind, registers)
}

func (w *ptxWriter) store(words []string, f form, offset string, size int) {
	kind, registers := w.access(words, f, offset, size)
	w.printf("st.global.%s [address], %s;", kind, registers)
}

// endLoads writes a trap that is never taken. The driver moves no load past it, whereas it would
// otherwise save registers by delaying each until its use, even across a barrier.
func (w *ptxWriter) endLoads() {
	w.printf("setp.eq.u32 skip, %s, 0;", word(countWord))
	w.printf("@skip trap;")
}

func (w *ptxWriter) finishIfLess(a, b string, block func()) {
	w.branches++
	label := "after" + number(w.branches)
	w.printf("setp.ge.u32 skip, %s, %s;", a, b)
	w.printf("@skip bra %s;", label)
	block()
	w.printf("ret;\n%s:", label)
}
