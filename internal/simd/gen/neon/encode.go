package neon

import (
	"fmt"
	"regexp"
	"strconv"
)

// A form is one instruction with fixed kinds of operand. Its syntax has a % for each number:
// "fadd v%.4s, v%.4s, v%.4s". The numbers fill its fields in order.
type form struct {
	base   uint32
	fields []field
}

// A field turns a number into its bits of the instruction, given the number before it.
type field func(n, previous int) (bits uint32, ok bool)

// number matches the digits of a register, an immediate or a lane, and what introduces them.
var number = regexp.MustCompile(`([ {\[][vqdshbxw]|#|\[)(-?\d+)`)

// Encode assembles one instruction. Operands are separated by ", ", immediates are decimal,
// and register lists are written out: "ld2 {v0.4s, v1.4s}, [x0]". The forms it knows are listed in forms.go.
func Encode(inst string) (uint32, error) {
	syntax := number.ReplaceAllString(inst, "$1%")
	f, known := forms[syntax]
	if !known {
		return 0, fmt.Errorf("neon: no form %q for %q", syntax, inst)
	}
	word, previous := f.base, 0
	for i, match := range number.FindAllStringSubmatch(inst, -1) {
		n, err := strconv.Atoi(match[2])
		bits, ok := f.fields[i](n, previous)
		if err != nil || !ok {
			return 0, fmt.Errorf("neon: %s is out of range in %q", match[0], inst)
		}
		word, previous = word|bits, n
	}
	return word, nil
}

// The register fields: destination, first and second source, and the second register of a pair.
var rd, rn, rm, rt2 = unsigned(0, 5, 1), unsigned(5, 5, 1), unsigned(16, 5, 1), unsigned(10, 5, 1)

// unsigned holds n/scale in width bits, starting at bit low.
func unsigned(low, width, scale int) field {
	return func(n, _ int) (uint32, bool) {
		return uint32(n/scale) << low, n >= 0 && n%scale == 0 && n/scale < 1<<width
	}
}

func signed(low, width, scale int) field {
	return func(n, _ int) (uint32, bool) {
		limit := scale << (width - 1)
		return uint32(n/scale) & (1<<width - 1) << low, n >= -limit && n < limit && n%scale == 0
	}
}

// exactly is a number that the form implies.
func exactly(want int) field {
	return func(n, _ int) (uint32, bool) { return 0, n == want }
}

// next is a later register of a list.
func next(n, previous int) (uint32, bool) { return 0, n == (previous+1)%32 }

func rightShift(bits int) field {
	return func(n, _ int) (uint32, bool) { return uint32(2*bits-n) << 16, n >= 1 && n <= bits }
}

// scattered holds a number's bits at the given positions, lowest first.
func scattered(positions ...int) field {
	return func(n, _ int) (bits uint32, ok bool) {
		for i, position := range positions {
			bits |= uint32(n>>i&1) << position
		}
		return bits, n >= 0 && n < 1<<len(positions)
	}
}

// bothSources is the one source of an alias such as mov, which is an orr of a register with itself.
func bothSources(n, _ int) (uint32, bool) { return uint32(n<<5 | n<<16), n >= 0 && n < 32 }
