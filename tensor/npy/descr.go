package npy

import (
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/tensor"
)

// errOtherDType ends the refusal of a sound array that no tensor can hold.
var errOtherDType = errors.New("not a tensor dtype")

// typeCodes are NumPy's, without the byte order.
var typeCodes = [...]string{
	tensor.Bool: "b1",
	tensor.I8:   "i1", tensor.I16: "i2", tensor.I32: "i4", tensor.I64: "i8",
	tensor.U8: "u1", tensor.U16: "u2", tensor.U32: "u4", tensor.U64: "u8",
	tensor.F16: "f2", tensor.F32: "f4", tensor.F64: "f8",
	tensor.C64: "c8", tensor.C128: "c16",
}

// synonyms gives the type code for NumPy's other names and its single letters.
// As in NumPy, the sizes of a pointer and of C's long are those of the machine that reads.
var synonyms = func() map[string]string {
	pointer := strconv.Itoa(strconv.IntSize / 8)
	long := pointer
	if runtime.GOOS == "windows" {
		long = "4"
	}
	codes := map[string]string{}
	for _, row := range []string{
		"b1 ? bool bool_", "i1 b int8 byte", "u1 B uint8 ubyte", "i2 h int16 short", "u2 H uint16 ushort",
		"i4 i int32 intc", "u4 I uint32 uintc", "i8 q int64 longlong", "u8 Q uint64 ulonglong",
		"i" + long + " l long", "u" + long + " L ulong", "i" + pointer + " n p int int_ intp", "u" + pointer + " N P uint uintp",
		"f2 e float16 half", "f4 f float32 single", "f8 d float64 double float", "c8 F complex64 csingle", "c16 D complex128 cdouble complex",
	} {
		names := strings.Fields(row)
		for _, name := range names[1:] {
			codes[name] = names[0]
		}
	}
	return codes
}()

var (
	orderPrefix = regexp.MustCompile(`^[<>|=]?(\(\) *[<>|=]?)?`) // "()" is the shape of a scalar
	sizePadding = regexp.MustCompile(`^([a-z]) *\+?0*(\d+)$`)
)

// setType takes what numpy.dtype does, such as "<f4", "f" or "float32".
func (h *header) setType(description string) error {
	order := orderPrefix.FindString(description)
	code := sizePadding.ReplaceAllString(description[len(order):], "$1$2")
	if usual, found := synonyms[code]; found {
		code = usual
	}
	if dt := slices.Index(typeCodes[:], code); dt >= 0 && code != "" {
		h.dtype, h.bigEndian = tensor.DType(dt), strings.Contains(order, ">")
		return nil
	}
	if strings.HasPrefix(code, "O") {
		return errs.Argumentf("it holds pickled Python objects, which are %w", errOtherDType)
	}
	for prefix, content := range map[string]string{
		"U": "strings", "S": "strings", "V": "raw bytes (as NumPy saves bfloat16 and float8)", "M": "dates", "m": "time spans",
	} {
		if strings.HasPrefix(code, prefix) {
			return errs.Argumentf("its dtype is %.40q, and %s are %w", description, content, errOtherDType)
		}
	}
	return errs.Argumentf("its dtype %.40q is %w", description, errOtherDType)
}
