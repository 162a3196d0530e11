package tensor

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/internal/core/view"
)

// formatElements returns the elements of a dense host view as text, all of one width.
// Each is as custom gives it or, if that is nil, as NumPy prints it.
func formatElements(v *view.View, custom func(any) string) []string {
	dt := DType(v.DType)
	elements := boxers[dt](v)
	cells := make([]string, len(elements))
	if custom == nil && !(FloatTypes | ComplexTypes).Has(dt) {
		custom = func(e any) string { return fmt.Sprint(e) }
	}
	if custom != nil {
		for i, e := range elements {
			cells[i] = custom(e)
		}
		return padLeft(cells)
	}
	f, reals, imags := floatFormats[dt], make([]float64, len(cells)), make([]float64, len(cells))
	for i, e := range elements {
		if number := reflect.ValueOf(e); number.CanFloat() {
			reals[i] = number.Float()
		} else {
			reals[i], imags[i] = real(number.Complex()), imag(number.Complex())
		}
	}
	switch {
	case v.Rank == 0 && FloatTypes.Has(dt):
		return []string{f.scalar(reals[0], "", ".0")}
	case v.Rank == 0 && math.Float64bits(reals[0]) == 0:
		return []string{f.scalar(imags[0], "", "") + "j"}
	case v.Rank == 0:
		return []string{"(" + f.scalar(reals[0], "", "") + f.scalar(imags[0], "+", "") + "j)"}
	}
	if cells = f.column(reals, ""); ComplexTypes.Has(dt) {
		for i, text := range f.column(imags, "+") {
			digits := strings.TrimRight(text, " ")
			cells[i] += digits + "j" + text[len(digits):]
		}
	}
	return cells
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

// A floatFormat prints the floats of one precision.
type floatFormat struct {
	round                   func(float64) float64
	arrayLimit, scalarLimit float64 // the least magnitudes that get an exponent
}

var (
	singleFormat = floatFormat{func(v float64) float64 { return float64(float32(v)) }, 1e6, 1e6}
	doubleFormat = floatFormat{func(v float64) float64 { return v }, 1e8, 1e16}
	floatFormats = map[DType]floatFormat{
		F16:  {func(v float64) float64 { return float64(NewFloat16(v).Float32()) }, 1e3, 1e3},
		BF16: {func(v float64) float64 { return float64(NewBFloat16(v).Float32()) }, 1e6, 1e6}, // NumPy has none, so it follows float32
		F32:  singleFormat, C64: singleFormat, F64: doubleFormat, C128: doubleFormat,
	}
)

// Magnitudes below this get an exponent.
const leastPositional = 1e-4

// scalar prints a tensor of rank 0, with all its digits. A whole number gets the suffix.
func (f floatFormat) scalar(v float64, plus, suffix string) string {
	if size := math.Abs(v); size != 0 && !(leastPositional <= size && size < f.scalarLimit) {
		return signed(f.shortest(v, 'e', math.MaxInt), plus)
	}
	text := signed(f.shortest(v, 'f', math.MaxInt), plus)
	if !strings.Contains(text, ".") {
		text += suffix
	}
	return text
}

// column lines values up on their decimal points. If their range is wide, all get an exponent.
func (f floatFormat) column(values []float64, plus string) []string {
	const maxDecimals = 8
	notation := byte('f')
	least, greatest := math.Inf(1), 0.0
	for _, v := range values {
		if v = math.Abs(v); v > 0 && isFinite(v) {
			least, greatest = min(least, v), max(greatest, v)
		}
	}
	if greatest >= f.arrayLimit || least < f.round(leastPositional) || f.round(greatest/least) > 1000 {
		notation = 'e'
	}

	type number struct{ whole, fraction, exponent string }
	split := func(text string) (n number) {
		text, n.exponent, _ = strings.Cut(signed(text, plus), "e")
		n.whole, n.fraction, _ = strings.Cut(text, ".")
		return n
	}
	numbers := make([]number, len(values))
	decimals, exponentWidth := 0, 0
	for i, v := range values {
		n := split(f.shortest(v, notation, maxDecimals))
		n.fraction = strings.TrimRight(n.fraction, "0")
		numbers[i], decimals, exponentWidth = n, max(decimals, len(n.fraction)), max(exponentWidth, len(n.exponent))
	}

	cells := make([]string, len(values))
	for i, n := range numbers {
		switch {
		case !isFinite(values[i]):
			cells[i] = n.whole
		case notation == 'e':
			if len(n.fraction) < decimals { // the further digits are the value's own, not zeros
				n = split(strconv.FormatFloat(values[i], 'e', decimals, 64))
			}
			cells[i] = fmt.Sprintf("%s.%se%c%0*s", n.whole, n.fraction, n.exponent[0], exponentWidth-1, n.exponent[1:])
		default:
			cells[i] = fmt.Sprintf("%s.%-*s", n.whole, decimals, n.fraction)
		}
	}
	return padLeft(cells)
}

// shortest returns the fewest decimals that identify v in its precision, or else maxDecimals of them.
func (f floatFormat) shortest(v float64, notation byte, maxDecimals int) string {
	if !isFinite(v) {
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
	}
	parse := func(text string) float64 {
		parsed, _ := strconv.ParseFloat(text, 64) // out of range, it differs from v
		return parsed
	}
	for decimals := 0; ; decimals++ {
		text := strconv.FormatFloat(v, notation, decimals, 64)
		if f.round(parse(text)) == v || decimals == maxDecimals {
			return text
		}
		// Floats are twice as far apart above a power of two, so the next decimal up can identify one though the nearest does not.
		mantissa, _, _ := strings.Cut(text, "e")
		if last := len(mantissa) - 1; mantissa[last] != '9' {
			above := mantissa[:last] + string(mantissa[last]+1) + text[len(mantissa):]
			if f.round(parse(above)) == v {
				return above
			}
		}
	}
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func signed(text, plus string) string {
	if text[0] == '-' {
		return text
	}
	return plus + text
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
