package elementwise

import (
	"fmt"
	"strings"
)

// openCLWriter is a [language]. It writes one line, which becomes the macro CHAIN of kernels/chain.cl.
type openCLWriter struct{ strings.Builder }

// openCL returns the macros of kernels/chain.cl.
func (s *structure) openCL() []string {
	var formulas, kernel, statements openCLWriter
	defined := map[int]bool{}
	for _, step := range s.steps {
		if !defined[step.formula] {
			defined[step.formula] = true
			formulas.printf("%s", allFormulas[step.formula].source(step.formula))
		}
	}
	pointers, words := s.countArguments()
	kernel.printf("typedef struct { i64 origin[%d]; u32 word[%d]; } ChainParams; KERNEL void chain(", pointers, words)
	for i := range pointers {
		kernel.printf("GLOBAL u8* data%d,", i)
	}
	kernel.printf("ChainParams p) { u32 group = group_id(), item = local_id();")
	for i := range pointers {
		kernel.printf("data%d += p.origin[%[1]d];", i)
	}
	for i := range words {
		kernel.printf("u32 w%d = p.word[%[1]d];", i)
	}
	for i := range s.write(&statements) {
		kernel.printf("u32 v%d;", i)
	}
	return []string{"FORMULAS=" + formulas.String(), "CHAIN=" + kernel.String() + "Pack in[INPUTS] = {{{0}}}, t; " + statements.String() + "}"}
}

func (w *openCLWriter) printf(format string, args ...any) { fmt.Fprintf(w, format+" ", args...) }

func (w *openCLWriter) groupSize() string { return "GROUP_SIZE" }

func (w *openCLWriter) compute(op operation, result string, args [3]string) {
	w.printf(op.openCL, result, args[0], args[1], args[2])
}

func (w *openCLWriter) setPack(name string, words []string) {
	w.printf("%s = empty_pack();", name)
	for i, word := range words {
		w.printf("%s.word[%d] = %s;", name, i, word)
	}
}

func (w *openCLWriter) getPack(words []string, expression string) {
	w.printf("t = %s;", expression)
	for i, word := range words {
		w.printf("%s = t.word[%d];", word, i)
	}
}

func (w *openCLWriter) evaluate(formula int, result []string, args [][]string) {
	for k, words := range args {
		w.setPack(fmt.Sprintf("in[%d]", k), words)
	}
	call := fmt.Sprintf("formula_%d(in)", formula)
	if output := allFormulas[formula].output; output.name == "float32" || output.name == "float64" {
		call = fmt.Sprintf("rounded(%s, %d)", call, output.width)
	}
	w.getPack(result, call)
}

func address(f form, offset string) string {
	return fmt.Sprintf("data%d + (i64)(i32)%s * %d", f.pointer, offset, f.width)
}

func (w *openCLWriter) load(words []string, f form, offset string, size int) {
	w.getPack(words, fmt.Sprintf("load_bytes(%s, %d)", address(f, offset), size))
}

func (w *openCLWriter) store(words []string, f form, offset string, size int) {
	w.setPack("t", words)
	w.printf("store_bytes(%s, %d, t);", address(f, offset), size)
}

func (w *openCLWriter) endLoads() {}

func (w *openCLWriter) finishIfLess(a, b string, block func()) {
	w.printf("if (%s < %s) {", a, b)
	block()
	w.printf("return; }")
}
