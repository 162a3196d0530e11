package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/tensor"
)

// FormatDefines returns the given macros and those that include/quant.h takes from the table of formats.
// Each float and packed dtype has a macro for its number: DTYPE_F16, F8E4M3, Q4_K and so on.
func FormatDefines(others ...string) []string {
	defines := append(slices.Clone(others),
		Define("DTYPE_F16", int(tensor.F16)), Define("DTYPE_BF16", int(tensor.BF16)),
		Define("DTYPE_F32", int(tensor.F32)), Define("DTYPE_F64", int(tensor.F64)),
		Define("F8E4M3", int(tensor.F8E4M3)), Define("F8E5M2", int(tensor.F8E5M2)),
		"IQ4_NL_VALUES="+asWords(&quant.IQ4Values), "MXFP4_VALUES="+asWords(&quant.MXFP4Values))
	each := "EACH_BLOCK_FORMAT(X)="
	for _, dt := range tensor.BlockTypes.List() {
		name := strings.ToUpper(dt.String())
		defines = append(defines, Define(name, int(dt)))
		each += fmt.Sprintf(" X(%s, %d, %d)", name, dt.BlockLen(), dt.Size())
	}
	return append(defines, each)
}

// asWords spells a table of bytes as four little-endian words.
func asWords(table *[16]int8) string {
	var words [4]uint32
	for i, v := range table {
		words[i/4] |= uint32(uint8(v)) << (i % 4 * 8)
	}
	return fmt.Sprintf("%#xu, %#xu, %#xu, %#xu", words[0], words[1], words[2], words[3])
}
