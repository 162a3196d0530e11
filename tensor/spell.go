package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/internal/core/view"
)

const maxDecimals = 8

// spellElements returns the elements of a dense host view as text, all of one width.
func spellElements(v *view.View, spell func(any) string) []string {
	dt := DType(v.DType)
	elements := boxers[dt](v)
	cells := make([]string, len(elements))
	switch {
	case spell != nil:
		for i, e := range elements {
			cells[i] = spell(e)
		}
	case FloatTypes.Has(dt):
		cells = spellFloats(components(elements, func(c complex128) float64 { return real(c) }), dt, "")
	case ComplexTypes.Has(dt):
		part := map[DType]DType{C64: F32, C128: F64}[dt]
		cells = spellFloats(components(elements, func(c complex128) float64 { return real(c) }), part, "")
		for i, text := range spellFloats(components(elements, func(c complex128) float64 { return imag(c) }), part, "+") {
			digits := strings.TrimRight(text, " ")
			cells[i] += digits + "j" + text[len(digits):]
		}
	default:
		for i, e := range elements {
			cells[i] = fmt.Sprint(e)
		}
	}
	return padLeft(cells)
}

var boxers = [...]func(*view.View) []any{
	Bool: box[bool],
	I8:   box[int8], I16: box[int16], I32: box[int32], I64: box[int64],
	U8: box[uint8], U16: box[uint16], U32: box[uint32], U64: box[uint64],
	F16: box[Float16], BF16: box[BFloat16], F32: box[float32], F64: box[float64],
	C64: box[complex64], C128: box[complex128],
}

// box returns the elements as values that package fmt prints as numbers.
func box[T Element](v *view.View) []any {
	boxed := make([]any, v.Len)
	for i, e := range unsafe.Slice((*T)(v.Data), v.Len) {
		boxed[i] = e
		if narrow, ok := boxed[i].(interface{ Float32() float32 }); ok {
			boxed[i] = narrow.Float32()
		}
	}
	return boxed
}

func components(elements []any, pick func(complex128) float64) []float64 {
	values := make([]float64, len(elements))
	for i, e := range elements {
		switch e := e.(type) {
		case float32:
			values[i] = float64(e)
		case float64:
			values[i] = e
		case complex64:
			values[i] = pick(complex128(e))
		case complex128:
			values[i] = pick(e)
		}
	}
	return values
}

// spellFloats lines values up on their decimal points. If their range is wide, all get an exponent.
func spellFloats(values []float64, dt DType, plus string) []string {
	notation := byte('f')
	least, greatest := math.Inf(1), 0.0
	for _, v := range values {
		if v = math.Abs(v); v > 0 && !math.IsInf(v, 0) {
			least, greatest = min(least, v), max(greatest, v)
		}
	}
	if greatest >= 1e8 || least < 1e-4 || greatest/least > 1000 {
		notation = 'e'
	}

	type number struct{ whole, fraction, exponent string }
	numbers := make([]number, len(values))
	decimals, exponentDigits := 0, 0
	for i, v := range values {
		n := &numbers[i]
		var mantissa string
		mantissa, n.exponent, _ = strings.Cut(shortest(v, dt, notation), "e")
		n.whole, n.fraction, _ = strings.Cut(mantissa, ".")
		n.fraction = strings.TrimRight(n.fraction, "0")
		if n.whole[0] != '-' {
			n.whole = plus + n.whole
		}
		decimals, exponentDigits = max(decimals, len(n.fraction)), max(exponentDigits, len(n.exponent))
	}

	cells := make([]string, len(values))
	for i, n := range numbers {
		switch missing := decimals - len(n.fraction); {
		case math.IsNaN(values[i]) || math.IsInf(values[i], 0):
			cells[i] = n.whole
		case notation == 'e':
			cells[i] = fmt.Sprintf("%s.%s%se%c%0*s", n.whole, n.fraction, strings.Repeat("0", missing),
				n.exponent[0], exponentDigits-1, n.exponent[1:])
		default:
			cells[i] = n.whole + "." + n.fraction + strings.Repeat(" ", missing)
		}
	}
	return padLeft(cells)
}

// shortest returns the fewest digits that identify v among the values of dt, or else maxDecimals of them.
func shortest(v float64, dt DType, notation byte) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
	}
	for decimals := 0; ; decimals++ {
		text := strconv.FormatFloat(v, notation, decimals, 64)
		parsed, _ := strconv.ParseFloat(text, 64) // out of range, it differs from v
		switch dt {
		case F16:
			parsed = float64(NewFloat16(parsed).Float32())
		case BF16:
			parsed = float64(NewBFloat16(parsed).Float32())
		case F32:
			parsed = float64(float32(parsed))
		}
		if parsed == v || decimals == maxDecimals {
			return text
		}
	}
}

func padLeft(cells []string) []string {
	width := 0
	for _, cell := range cells {
		width = max(width, len(cell))
	}
	for i, cell := range cells {
		cells[i] = strings.Repeat(" ", width-len(cell)) + cell
	}
	return cells
}
