package elementwise

import (
	"fmt"
	"slices"
	"strconv"
)

// A language writes the statements of a chain's kernel, in OpenCL C or in PTX. Every value is a word of 32 bits:
// a number, a variable v0, v1 and so on that is set once, a word w0, w1 and so on of the parameters, group or item.
// An element is a list of words. One of under 4 bytes is at the low end of its word, and the other bits are arbitrary.
type language interface {
	groupSize() string
	compute(op operation, result string, args [3]string)
	evaluate(formula int, result []string, args [][]string)

	// These move so many bytes at once, at an offset in elements from an operand's origin.
	load(words []string, f form, offset string, size int)
	store(words []string, f form, offset string, size int)

	// endLoads keeps the loads so far ahead of what follows, if the language can.
	endLoads()

	// finishIfLess writes a branch that runs block and ends the work-item, if a < b.
	finishIfLess(a, b string, block func())
}

// An operation is a function of three words, as a format for each language. The first argument is the result.
type operation struct{ openCL, ptx string }

var (
	multiplyAdd = operation{"%s = %s * %s + %s;", "mad.lo.u32 %s, %s, %s, %s;"}
	permute     = operation{"%s = permute_bytes(%s, %s, %s);", "prmt.b32 %s, %s, %s, %s;"}
	shiftRight  = operation{"%[1]s = %[2]s >> %[3]s;", "shr.u32 %[1]s, %[2]s, %[3]s;"}

	// divide takes a number, and the magic and shift of a gpu.Divisor.
	divide = operation{
		"%[1]s = (mul_hi_u32(%[2]s, %[3]s) + %[2]s) >> %[4]s;",
		"mad.hi.u32 %[1]s, %[2]s, %[3]s, %[2]s; shr.u32 %[1]s, %[1]s, %[4]s;",
	}
)

// A program writes the kernel for a structure. It is the same for both languages, so a device of either kind tests it.
type program struct {
	*structure
	language
	variables int

	// known holds the results of what the current branch has done, so that nothing is written twice.
	// That is how the lanes of a pack share a division, a broadcast input and the steps that depend only on such inputs.
	known map[string][]string
}

// write writes the statements of the kernel, and returns how many variables they use.
func (s *structure) write(l language) (variables int) {
	p := program{structure: s, language: l, known: map[string][]string{}}
	if s.depth > 0 {
		l.finishIfLess("group", word(bodyGroupsWord), func() {
			pack := p.mad(p.mad("group", number(s.depth), "0"), l.groupSize(), "item")
			var firsts []string
			for i := range s.depth {
				firsts = append(firsts, p.mad(p.mad(l.groupSize(), number(i), pack), number(s.lanes), "0"))
			}
			p.packs(firsts, s.lanes)
		})
		clear(p.known)
	}
	position := p.mad(p.mad("group", l.groupSize(), "item"), "1", word(skewWord))
	l.finishIfLess(position, word(countWord), func() { p.packs([]string{position}, 1) })
	return p.variables
}

func number(n int) string { return strconv.Itoa(n) }
func word(n int) string   { return "w" + number(n) }

// once returns the variables that write sets. It calls write only the first time that it is given a key.
func (p *program) once(key string, words int, write func(result []string)) []string {
	if p.known[key] == nil {
		for range words {
			p.known[key] = append(p.known[key], "v"+number(p.variables))
			p.variables++
		}
		write(p.known[key])
	}
	return p.known[key]
}

func (p *program) apply(op operation, args ...string) string {
	var padded [3]string
	copy(padded[:], args)
	return p.once(fmt.Sprint(op.ptx, args), 1, func(result []string) { p.compute(op, result[0], padded) })[0]
}

// mad returns a·b + c.
func (p *program) mad(a, b, c string) string {
	switch {
	case a == "0" || b == "0":
		return c
	case b == "1" && c == "0":
		return a
	}
	return p.apply(multiplyAdd, a, b, c)
}

// packs computes the packs that start at some positions. Every load comes before the first store,
// which keeps them in flight together and lets an input be an output.
func (p *program) packs(firsts []string, lanes int) {
	inputs := len(p.operands) - len(p.outputs)
	values := make([][][][]string, len(firsts)) // by pack, value, lane and word
	for i, first := range firsts {
		for _, f := range p.operands[:inputs] {
			values[i] = append(values[i], p.read(f, first, lanes))
		}
	}
	p.endLoads()
	for i, first := range firsts {
		for _, step := range p.steps {
			values[i] = append(values[i], p.step(step, values[i], lanes))
		}
		for k, value := range p.outputs {
			p.writePack(p.operands[inputs+k], first, values[i][value])
		}
	}
}

func (p *program) step(s chainStep, values [][][]string, lanes int) (elements [][]string) {
	for lane := range lanes {
		var args [][]string
		for _, value := range s.args {
			args = append(args, values[value][lane])
		}
		elements = append(elements, p.once(fmt.Sprint("formula", s.formula, args), wordsOf(allFormulas[s.formula].output.width),
			func(result []string) { p.evaluate(s.formula, result, args) }))
	}
	return elements
}

// offset returns where an operand has one lane of a pack.
func (p *program) offset(f form, first string, lane int) string {
	position, offset := p.mad(number(lane), "1", first), "0"
	dividend := position
	if f.inRow {
		dividend = first
	}
	for i := range p.carries {
		if divisor := divisorWords + wordsInDivisor*i; f.jumps>>i&1 != 0 {
			offset = p.mad(p.apply(divide, dividend, word(divisor+1), word(divisor+2)), word(f.word+1+i), offset)
		}
	}
	if f.step == anyStep {
		return p.mad(position, word(f.word), offset)
	}
	return p.mad(position, number(f.step), offset)
}

func (p *program) loadOnce(f form, offset string, size int) []string {
	return p.once(fmt.Sprint("load", f.pointer, " ", offset), wordsOf(size), func(words []string) { p.load(words, f, offset, size) })
}

// read returns the elements of an input's pack.
func (p *program) read(f form, first string, lanes int) [][]string {
	elements := make([][]string, lanes)
	for lane := range elements {
		switch at := lane * f.width; {
		case f.byValue:
			for i := range wordsOf(f.width) {
				elements[lane] = append(elements[lane], word(f.word+i))
			}
		case !f.vector:
			elements[lane] = p.loadOnce(f, p.offset(f, first, lane), f.width)
		case at%4 == 0:
			elements[lane] = p.loadOnce(f, p.offset(f, first, 0), lanes*f.width)[at/4:][:wordsOf(f.width)]
		default:
			elements[lane] = []string{p.apply(shiftRight, elements[lane-at%4/f.width][0], number(8*(at%4)))}
		}
	}
	return elements
}

// writePack stores the elements of an output's pack. If there are several, the output is a vector.
func (p *program) writePack(f form, first string, elements [][]string) {
	var words []string
	for lane, element := range elements {
		if at := lane * f.width % 4; at == 0 {
			words = slices.Concat(words, element)
		} else {
			picks := [...]string{1: "0x6540", 2: "0x5410", 3: "0x4210"}[at] // as in put_bits
			words[len(words)-1] = p.apply(permute, words[len(words)-1], element[0], picks)
		}
	}
	p.store(words, f, p.offset(f, first, 0), len(elements)*f.width)
}
